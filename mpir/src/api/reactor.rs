//! Wakes the executor's tasks. A thread for each lane waits in the engine while a request there is
//! awaited, and is parked otherwise.
//!
//! The engine wakes under its lock, where an executor's code must not run. So it wakes a relay, and
//! the thread passes that on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};

use mpid_api::LaneId;
use parking_lot::{Condvar, Mutex};

use super::life::joined;
use crate::engine::Channel;
use crate::request::Request;
use crate::watch::{Awaited, Call};
use crate::{Result, error};

/// One request's place with its lane's thread, until this is dropped.
pub(super) struct Watch(Arc<Relay>);

struct Relay {
    reactor: Arc<Reactor>,
    /// Present while it counts as awaited.
    task: Mutex<Option<Waker>>,
}

struct Reactor {
    channel: Arc<Channel>,
    /// Changes under the lock of `due`.
    awaited: AtomicUsize,
    due: Mutex<Vec<Waker>>,
    has_work: Condvar,
}

impl Watch {
    /// `None` for a request that runs on no lane, and so is done.
    pub fn new(request: &Request) -> Result<Option<Self>> {
        let Some(channel) = request.channel() else {
            return Ok(None);
        };
        let (reactor, task) = (Reactor::of(channel.lane)?, Mutex::new(None));
        Ok(Some(Self(Arc::new(Relay { reactor, task }))))
    }

    /// Has `task` woken when the request is done. Answers `false` if it is done already.
    pub fn arm(&self, request: &Request, task: &Waker) -> bool {
        let (task, reactor) = (task.clone(), &self.0.reactor);
        let mut held = self.0.task.lock();
        let former = held.replace(task);
        if former.is_none() {
            let _due = reactor.due.lock();
            reactor.awaited.fetch_add(1, Relaxed);
            reactor.has_work.notify_one();
        }
        drop(held);
        request.wake_when_done(&Arc::clone(&self.0).into())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let (task, reactor) = (self.0.task.lock().take(), &self.0.reactor);
        if task.is_some() {
            let due = reactor.due.lock();
            reactor.awaited.fetch_sub(1, Relaxed);
            drop(due);
            reactor.channel.change(|_| ());
        }
    }
}

impl Wake for Relay {
    /// Whoever holds the engine's lock rouses the thread afterwards.
    fn wake(self: Arc<Self>) {
        let mut task = self.task.lock();
        if let Some(task) = task.take() {
            let mut due = self.reactor.due.lock();
            due.push(task);
            self.reactor.awaited.fetch_sub(1, Relaxed);
        }
    }
}

impl Reactor {
    fn of(lane: LaneId) -> Result<Arc<Self>> {
        static ALL: Mutex<BTreeMap<LaneId, Arc<Reactor>>> = Mutex::new(BTreeMap::new());
        let mut all = ALL.lock();
        if let Some(reactor) = all.get(&lane) {
            return Ok(Arc::clone(reactor));
        }
        let reactor = Arc::new(Self {
            channel: joined()?.engine().channel(lane)?,
            awaited: AtomicUsize::new(0),
            due: Mutex::default(),
            has_work: Condvar::new(),
        });
        let served = Arc::clone(&reactor);
        mpid_api::spawn_without_signals("mpir-await", move || served.serve())
            .map_err(|cause| error!(Other, "cannot start a thread to await on: {cause}"))?;
        all.insert(lane, Arc::clone(&reactor));
        Ok(reactor)
    }

    fn serve(&self) {
        let is_idle = || self.awaited.load(Relaxed) == 0;
        loop {
            let mut due = self.due.lock();
            (self.has_work).wait_while(&mut due, |due| due.is_empty() && is_idle());
            drop(due);
            let call = Call::enter("Request::poll");
            let is_over = || is_idle() || !self.due.lock().is_empty();
            self.channel.wait_until(Awaited::Any, is_over);
            drop(call);
            let due = std::mem::take(&mut *self.due.lock());
            due.into_iter().for_each(Waker::wake);
        }
    }
}
