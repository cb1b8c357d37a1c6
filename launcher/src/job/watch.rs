//! Carries the words between the ranks and their judge, and acts on its reports.

use std::os::unix::net::UnixStream;
use std::time::Instant;

use mpir_pmi::WATCH_COMMAND;
use mpir_pmi::wire::Line;
use mpir_watch::{FAULT_STATUS, Judge, Notice, Report};

use super::Job;
use super::ending::{Cause, Verdict};
use super::status::{self, Desk};
use crate::message::ProcessId;
use crate::sys::poll::Poller;

/// The status that `timeout` gives.
const TIMED_OUT: u8 = 124;

/// The judge, and those who wait for its next report.
pub struct Watcher {
    pub judge: Judge,
    desk: Option<Desk>,
    enquirers: Vec<UnixStream>,
    has_timed_out: bool,
}

impl Watcher {
    pub fn new() -> Self {
        Self {
            judge: Judge::default(),
            // A job that cannot be asked is still worth running.
            desk: Desk::open().ok(),
            enquirers: Vec::new(),
            has_timed_out: false,
        }
    }

    pub fn register<'w, E>(&'w self, poller: &mut Poller<'w, E>, event: E) {
        if let Some(desk) = &self.desk {
            desk.register(poller, event);
        }
    }
}

impl Job<'_> {
    pub(super) fn take_notice(&mut self, id: ProcessId, notice: Notice) {
        match notice {
            Notice::Profile(profile) => (self.profiler).add(id, &self.server.rank_of(id), &profile),
            Notice::Events(events) => self.profiler.add_events(id, &events),
            notice => (self.watcher.judge).hear(self.server.global_id(id), notice, Instant::now()),
        }
    }

    pub(super) fn take_enquiries(&mut self) {
        let watcher = &mut self.watcher;
        match watcher.desk.as_ref().map(Desk::next_enquirer) {
            Some(Ok(enquirer)) => watcher.enquirers.extend(enquirer),
            // It would stay readable, and keep the job from ever sleeping.
            _ => watcher.desk = None,
        }
        if !watcher.enquirers.is_empty() && watcher.judge.deadline().is_none() {
            watcher.judge.survey(Instant::now());
        }
    }

    /// The job ends once its ranks have told what they are doing.
    pub(super) fn time_out(&mut self) {
        self.watcher.has_timed_out = true;
        self.watcher.judge.survey(Instant::now());
    }

    /// Asks the judge's questions and takes its report. Returns when that is due, if one is.
    pub(super) fn tend_watch(&mut self) -> Option<Instant> {
        while let Some((to, question)) = self.watcher.judge.questions.pop_front() {
            let data = hex::encode(mpir_watch::encode(&question));
            if let Some(id) = self.server.process(to) {
                self.reply(id, &Line::new(WATCH_COMMAND).with("data", data));
            }
        }
        if let Some(report) = self.watcher.judge.take_report(Instant::now()) {
            self.act_on(report);
        }
        self.watcher.judge.deadline()
    }

    fn act_on(&mut self, Report { deadlock, picture }: Report) {
        let headline = deadlock.as_deref().unwrap_or("the job is running");
        for enquirer in self.watcher.enquirers.drain(..) {
            status::answer(enquirer, &format!("{headline}{picture}\n"));
        }
        let verdict = |status, headline: &str| Verdict {
            status,
            report: Some(format!("{headline}{picture}")),
            cause: Cause::Other,
        };
        if std::mem::take(&mut self.watcher.has_timed_out) {
            let limit = self.options.timeout.unwrap_or_default();
            let headline = format!("the job passed its time limit of {limit:?}");
            let verdict = verdict(TIMED_OUT, &headline);
            (self.ending).request(verdict, libc::SIGTERM, self.options.grace);
        } else if let Some(headline) = deadlock.filter(|_| !self.ending.has_begun()) {
            self.ending.fail(verdict(FAULT_STATUS, &headline));
        }
    }
}
