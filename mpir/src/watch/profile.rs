//! Records what the program's calls cost, and hands that over as the process leaves its job.

use std::cell::Cell;
use std::time::{Instant, SystemTime};

use mpir_watch::profile::{Cost, Event, Profile, Summary};
use mpir_watch::{Notice, encode};
use rustc_hash::FxHashMap;

use super::post::own_launcher;
use crate::engine::Directory;
use crate::sync::BiasedLock;

/// The calls that a job's timeline holds in all, and the least and the most of one rank's.
const JOB_EVENTS: usize = 4_000_000;
const RANK_EVENTS: (usize, usize) = (1000, 250_000);
/// This many fit a line to the launcher.
const EVENTS_PER_NOTICE: usize = 8192;

static RECORDER: BiasedLock<Option<Recorder>> = BiasedLock::new(None);

struct Recorder {
    start: Instant,
    profile: Profile,
    /// Each function's place in the profile, by the address of its name.
    places: FxHashMap<(usize, usize), usize>,
    threads: u32,
    /// `None` without a timeline.
    room: Option<usize>,
    events: Vec<Event>,
}

/// Starts to record; with the size of the job, a timeline too.
pub fn begin(timeline: Option<usize>) {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    *RECORDER.lock() = Some(Recorder {
        start: Instant::now(),
        profile: Profile {
            start: since_1970.as_nanos() as u64,
            ..Profile::default()
        },
        places: FxHashMap::default(),
        threads: 0,
        room: timeline.map(|size| (JOB_EVENTS / size).clamp(RANK_EVENTS.0, RANK_EVENTS.1)),
        events: Vec::new(),
    });
}

/// A call that `began` has ended.
#[cold]
#[inline(never)]
pub fn record(name: &'static str, began: Instant, bytes: usize) {
    let cost = Cost {
        count: 1,
        nanos: began.elapsed().as_nanos() as u64,
        bytes: bytes as u64,
    };
    if let Some(recorder) = &mut *RECORDER.lock() {
        recorder.add(name, began, cost);
    }
}

/// Hands the profile to our `mpiexec`. Under another launcher each rank prints its own.
pub fn end(directory: &Directory) {
    let Some(mut recorder) = RECORDER.lock().take() else {
        return;
    };
    recorder.profile.nanos = recorder.start.elapsed().as_nanos() as u64;
    let Some(launcher) = own_launcher() else {
        let (mut summary, rank) = (Summary::default(), directory.rank());
        summary.add(rank, &rank.to_string(), &recorder.profile);
        return super::say(&format!("profile of rank {rank}{summary}"));
    };
    let events = recorder.events.chunks(EVENTS_PER_NOTICE);
    let events = events.map(|events| Notice::Events(events.into()));
    for notice in [Notice::Profile(recorder.profile)]
        .into_iter()
        .chain(events)
    {
        // A launcher that cannot be reached has ended the job already.
        let _ = launcher.tell_watcher(&encode(&notice));
    }
}

impl Recorder {
    fn add(&mut self, name: &'static str, began: Instant, cost: Cost) {
        thread_local!(static THREAD: Cell<Option<u32>> = const { Cell::new(None) });
        let calls = &mut self.profile.calls;
        let key = (name.as_ptr().addr(), name.len());
        let call = *self.places.entry(key).or_insert_with(|| {
            calls.push((name.into(), Cost::default()));
            calls.len() - 1
        });
        calls[call].1.add(cost);
        match self.room {
            None => {}
            Some(room) if self.events.len() == room => self.profile.dropped += 1,
            Some(_) => {
                let thread = THREAD.get().unwrap_or(self.threads);
                THREAD.set(Some(thread));
                self.threads = self.threads.max(thread + 1);
                self.events.push(Event {
                    call: call as u32,
                    thread,
                    start: (began - self.start).as_nanos() as u64,
                    nanos: cost.nanos,
                    bytes: cost.bytes,
                });
            }
        }
    }
}
