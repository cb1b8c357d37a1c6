//! Threads that make progress while the program does something else.
//!
//! Every engine has one, the helper. It looks at the channels now and then, and serves those that
//! no thread has attended since its last look. So a peer gets its answers, to a cancel for one,
//! while this process computes or sleeps, and the message path pays nothing for it.
//! While peers depend on a service of this process, such as a window's server, it looks far more often.
//! It also speaks for the process to whoever looks for deadlocks: see [`watch`](crate::watch).

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::Engine;
use super::channel::Hub;
use super::sleep::{Alarm, LONGEST_SLEEP, Sleeper};
use crate::watch::Pending;
use crate::{Result, error};

/// How soon a thread that the program asked for, or a service needs, takes over a channel.
/// A look costs up to ten microseconds, so this keeps the thread under 1% of a CPU.
const EAGER_NAP: Duration = Duration::from_micros(1250);

/// A thread that makes progress until this is dropped.
pub struct ProgressThread {
    hub: Arc<Hub>,
    alarm: Alarm,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    /// A thread that runs tasks may be in one of the program's functions.
    _pending: Option<Pending>,
}

/// What the helper is needed for.
#[derive(Default)]
pub(super) struct Demand {
    services: AtomicUsize,
    /// The helper's alarm, while it takes long naps.
    dozing: Mutex<Option<Alarm>>,
}

impl ProgressThread {
    /// A thread that the program has asked for. It advances nonblocking collectives too.
    pub fn start(engine: &Engine) -> Result<Self> {
        Self::spawn(&engine.hub, true)
    }

    pub(super) fn helper(hub: &Arc<Hub>) -> Result<Self> {
        Self::spawn(hub, false)
    }

    /// The calling thread is leaving the channels: serve them from now on.
    pub(super) fn take_over(&self) {
        self.hub
            .channels()
            .iter()
            .for_each(|channel| channel.attendant.store(0, Relaxed));
        self.alarm.ring();
    }

    fn spawn(hub: &Arc<Hub>, runs_tasks: bool) -> Result<Self> {
        let refused = |cause| error!(Other, "cannot start a progress thread: {cause}");
        let (alarm, stop) = (
            Alarm::new().map_err(refused)?,
            Arc::new(AtomicBool::new(false)),
        );
        let pending = runs_tasks.then(|| hub.watch.pending());
        let shared = (Arc::clone(hub), alarm.clone(), Arc::clone(&stop));
        let serve = move || {
            let (hub, alarm, stop) = shared;
            while !stop.load(Acquire) {
                let is_eager = runs_tasks || !hub.demand.lets_doze(&alarm);
                let sleeper = Sleeper {
                    hub: &hub,
                    own: None,
                    nap: if is_eager { EAGER_NAP } else { LONGEST_SLEEP },
                    runs_tasks,
                };
                for channel in hub.channels().iter() {
                    while !channel.is_attended() && sleeper.advance(channel) {}
                }
                if !runs_tasks {
                    hub.watch.tend(&hub);
                }
                sleeper.sleep_with(&alarm, LONGEST_SLEEP, || stop.load(Acquire));
            }
        };
        let thread = mpid_api::spawn_without_signals("mpir-progress", serve).map_err(refused)?;
        Ok(Self {
            hub: Arc::clone(hub),
            alarm,
            stop,
            thread: Some(thread),
            _pending: pending,
        })
    }
}

impl Demand {
    pub fn add_service(&self) {
        self.services.fetch_add(1, SeqCst);
        if let Some(alarm) = self.dozing.lock().take() {
            alarm.ring();
        }
    }

    pub fn remove_service(&self) {
        self.services.fetch_sub(1, SeqCst);
    }

    /// Whether there is no service. The first one will then ring `alarm`.
    fn lets_doze(&self, alarm: &Alarm) -> bool {
        let mut dozing = self.dozing.lock();
        *dozing = (self.services.load(SeqCst) == 0).then(|| alarm.clone());
        dozing.is_some()
    }
}

impl Drop for ProgressThread {
    fn drop(&mut self) {
        self.stop.store(true, Release);
        self.alarm.ring();
        // Its panic has been printed, and the owner can do nothing about it.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
