//! What the ranks' calls have cost: a summary, and a timeline in the Trace Event format.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

/// A summary of more ranks shows those that spent the least and the most time in MPI.
const MOST_RANKS: usize = 32;

/// One rank's calls, from joining its job to leaving it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// When it joined, in nanoseconds since 1970.
    pub start: u64,
    /// For how long it stayed.
    pub nanos: u64,
    /// Each function that it called.
    pub calls: Vec<(String, Cost)>,
    /// How many calls came too late for its timeline.
    pub dropped: u64,
}

/// A total over some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub count: u64,
    pub nanos: u64,
    pub bytes: u64,
}

/// One call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// An index into [`Profile::calls`].
    pub call: u32,
    /// Threads are numbered in the order of their first calls.
    pub thread: u32,
    /// In nanoseconds since [`Profile::start`].
    pub start: u64,
    pub nanos: u64,
    pub bytes: u64,
}

/// The totals by call and by rank. It displays as two tables.
#[derive(Default)]
pub struct Summary {
    calls: BTreeMap<String, Cost>,
    /// Each rank's name, its time in the job and its calls, by the order in which ranks are shown.
    ranks: BTreeMap<usize, (String, u64, Cost)>,
    dropped: u64,
}

/// One rank's part of a timeline. A timeline is [`Track::OPENING`], its parts, and [`Track::CLOSING`].
pub struct Track {
    process: usize,
    /// From the timeline's zero to the rank's start, in nanoseconds.
    offset: u64,
    calls: Vec<String>,
}

impl Cost {
    /// Adds `other` to this.
    pub fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.nanos = self.nanos.saturating_add(other.nanos);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Summary {
    /// Adds a profile of the process numbered `process`, whose rank is shown as `rank`.
    pub fn add(&mut self, process: usize, rank: &str, profile: &Profile) {
        let (name, nanos, total) = self.ranks.entry(process).or_default();
        (*name, *nanos) = (rank.into(), nanos.saturating_add(profile.nanos));
        for (call, cost) in &profile.calls {
            total.add(*cost);
            self.calls.entry(call.clone()).or_default().add(*cost);
        }
        self.dropped = self.dropped.saturating_add(profile.dropped);
    }

    /// How many ranks it covers.
    pub fn ranks(&self) -> usize {
        self.ranks.len()
    }

    /// Each rank's row, or those of the extremes.
    fn rank_rows(&self) -> Vec<Option<Row<'_>>> {
        let rows = (self.ranks.values()).map(|(rank, nanos, cost)| Row(rank, *cost, *nanos));
        let mut rows: Vec<_> = rows.map(Some).collect();
        if rows.len() > MOST_RANKS {
            rows.sort_by_key(|row| row.as_ref().map(|row| row.1.nanos));
            rows.splice(MOST_RANKS / 2..rows.len() - MOST_RANKS / 2, [None]);
        }
        rows
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = (self.ranks.values()).fold(0, |sum, rank| rank.1.saturating_add(sum));
        let width = self.calls.keys().map(String::len).fold(4, usize::max);
        let heading = |first: &str| {
            let [seconds, share, calls, bytes] = ["seconds", "of run", "calls", "bytes"];
            format!("\n  {first:width$} {seconds:>12} {share:>7} {calls:>12} {bytes:>16}")
        };
        let mut calls: Vec<_> = self.calls.iter().collect();
        calls.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.nanos));
        f.write_str(&heading("call"))?;
        for (call, cost) in calls {
            Row(call, *cost, whole).write(f, width)?;
        }
        write!(f, "\n{}", heading("rank"))?;
        for row in self.rank_rows() {
            match row {
                Some(row) => row.write(f, width)?,
                None => write!(f, "\n  ({} ranks between)", self.ranks() - MOST_RANKS)?,
            }
        }
        match self.dropped {
            0 => Ok(()),
            dropped => write!(
                f,
                "\n\n  The timeline was full before the last {dropped} calls."
            ),
        }
    }
}

/// A name, its cost, and the time of which that is a share.
struct Row<'a>(&'a str, Cost, u64);

impl Row<'_> {
    fn write(&self, f: &mut fmt::Formatter<'_>, width: usize) -> fmt::Result {
        let Self(
            name,
            Cost {
                count,
                nanos,
                bytes,
            },
            whole,
        ) = *self;
        let (seconds, share) = (
            nanos as f64 / 1e9,
            100.0 * nanos as f64 / whole.max(1) as f64,
        );
        write!(
            f,
            "\n  {name:width$} {seconds:12.6} {share:6.1}% {count:12} {bytes:16}"
        )
    }
}

impl Track {
    /// The start of a timeline, after which every event begins with a comma.
    pub const OPENING: &str = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n\
         {\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"args\":{\"sort_index\":0}}";
    /// The end of a timeline.
    pub const CLOSING: &str = "\n]}\n";

    /// The track of a process in a timeline that starts at `zero`, and the text that names it.
    pub fn new(process: usize, rank: &str, profile: &Profile, zero: u64) -> (Self, String) {
        let is_plain = |letter: &char| letter.is_ascii_graphic() && !"\"\\".contains(*letter);
        let calls = profile
            .calls
            .iter()
            .map(|(call, _)| call.chars().filter(is_plain).collect());
        let track = Self {
            // Viewers keep 0 for the kernel's idle task.
            process: process + 1,
            offset: profile.start.saturating_sub(zero),
            calls: calls.collect(),
        };
        let (pid, name) = (track.process, format!("{{\"name\":\"rank {rank}\"}}"));
        let text =
            format!(",\n{{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":{pid},\"args\":{name}}}");
        (track, text)
    }

    /// The text of some events.
    pub fn text(&self, events: &[Event]) -> String {
        let micros = |nanos: u64| format!("{}.{:03}", nanos / 1000, nanos % 1000);
        let mut text = String::new();
        for event in events {
            let name = self
                .calls
                .get(event.call as usize)
                .map_or("?", String::as_str);
            let (ts, dur) = (
                micros(self.offset.saturating_add(event.start)),
                micros(event.nanos),
            );
            // Viewers want a thread's number to be unique among all processes.
            let (pid, bytes) = (self.process, event.bytes);
            let tid = pid + (event.thread as usize % THREADS) * PROCESSES;
            let _ = write!(
                text,
                ",\n{{\"ph\":\"X\",\"name\":\"{name}\",\"pid\":{pid},\"tid\":{tid},\
                 \"ts\":{ts},\"dur\":{dur},\"args\":{{\"bytes\":{bytes}}}}}"
            );
        }
        text
    }
}

/// A thread's number in a timeline has 32 bits, which these share.
const PROCESSES: usize = 1_000_000;
const THREADS: usize = 4000;
