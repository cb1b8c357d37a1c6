//! Gathers the ranks' profiles as they finalize, and writes their timelines straight to a file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use mpir_watch::profile::{Event, Profile, Summary, Track};

use super::Job;
use super::ending::{Cause, Verdict};
use crate::message::ProcessId;

pub struct Profiler {
    summary: Summary,
    /// When the job began, in nanoseconds since 1970.
    zero: u64,
    tracks: HashMap<ProcessId, Track>,
    /// The timeline, or its first failure.
    file: Option<io::Result<File>>,
}

impl Profiler {
    pub fn new(timeline: Option<&Path>) -> Result<Self> {
        let create = |path| File::create(path).with_context(|| cannot_write(path));
        let mut profiler = Self {
            summary: Summary::default(),
            zero: SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64,
            tracks: HashMap::new(),
            file: timeline.map(create).transpose()?.map(Ok),
        };
        profiler.write(Track::OPENING);
        Ok(profiler)
    }

    pub fn add(&mut self, id: ProcessId, rank: &str, profile: &Profile) {
        self.summary.add(id, rank, profile);
        if self.file.is_some() {
            let (track, text) = Track::new(id, rank, profile, self.zero);
            self.tracks.insert(id, track);
            self.write(&text);
        }
    }

    pub fn add_events(&mut self, id: ProcessId, events: &[Event]) {
        if let Some(text) = self.tracks.get(&id).map(|track| track.text(events)) {
            self.write(&text);
        }
    }

    fn write(&mut self, text: &str) {
        if let Some(Ok(file)) = &mut self.file
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Some(Err(error));
        }
    }
}

impl Job<'_> {
    /// Prints the summary and ends the timeline, once the ranks have ended.
    pub(super) fn report_profile(&mut self) {
        let summary = &self.profiler.summary;
        if let ranks @ 1.. = summary.ranks() {
            let all = self.nodes_of.len();
            let text = format!("mpiexec: profile of {ranks} of {all} ranks{summary}");
            self.console.announce(&text);
        }
        self.profiler.write(Track::CLOSING);
        if let (Some(Err(error)), Some(path)) = (&self.profiler.file, &self.options.timeline) {
            self.ending.note(Verdict {
                status: 1,
                report: Some(format!("{}: {error}", cannot_write(path))),
                cause: Cause::Other,
            });
        }
    }
}

fn cannot_write(timeline: &Path) -> String {
    format!("cannot write the timeline {}", timeline.display())
}
