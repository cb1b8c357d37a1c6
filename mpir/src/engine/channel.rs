//! Channels: a lane with its protocol state, its lock and its tasks. The hub lists an engine's.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mpid_api::{Device, LaneId};
use parking_lot::{Mutex, RwLock};

use super::Engine;
use super::helper::Demand;
use super::sleep::Alarm;
use super::task::Tasks;
use crate::Result;
use crate::p2p::Protocol;
use crate::request::Slots;
use crate::sync::{BiasedGuard, BiasedLock, thread_mark};
use crate::watch::Watch;

/// How long a closing lane may take to push out what it has accepted.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Everything that one lane needs. Threads on different channels share nothing.
pub struct Channel {
    state: BiasedLock<State>,
    /// The thread that last waited here for its own sake, or 0 if none has lately. Others keep
    /// away from an attended channel, so as not to take its lock's favour.
    pub(super) attendant: AtomicUsize,
    /// Counts progress that the lane does not see: of waits on plain memory, and of tasks.
    pub(super) memory_events: AtomicU32,
    /// Not 0 if another thread has run during one of a waiter's last yields.
    pub(super) contention: AtomicU8,
    pub(super) failed_tests: AtomicU32,
    pub(super) tasks: Tasks,
    pub(super) hub: Arc<Hub>,
    pub(crate) lane: LaneId,
    itself: Weak<Self>,
}

/// What a channel's lock guards.
pub struct State {
    protocol: Protocol,
    /// Threads that sleep until something changes here.
    pub(super) sleepers: Vec<Alarm>,
}

/// What an engine's channels share.
pub struct Hub {
    pub crowded: bool,
    pub(crate) watch: Arc<Watch>,
    pub(super) several: AtomicBool,
    pub(super) demand: Demand,
    channels: RwLock<Arc<[Arc<Channel>]>>,
    pub(super) spare_alarms: Mutex<Vec<Alarm>>,
}

impl Channel {
    /// For looking, and for changes that no sleeper waits for.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, State> {
        self.state.lock()
    }

    /// The way into the paths for the commonest cases. Each has a general one to fall back on.
    #[inline(always)]
    pub fn lock_if_favoured(&self) -> Option<BiasedGuard<'_, State>> {
        self.state.lock_if_favoured()
    }

    /// For changes that may end another thread's wait.
    #[inline(always)]
    pub fn change<R>(&self, change: impl FnOnce(&mut Protocol) -> R) -> R {
        let mut state = self.lock();
        let result = change(&mut state);
        state.rouse_sleepers();
        result
    }

    pub(super) fn shared(&self) -> Arc<Self> {
        (self.itself.upgrade()).expect("a channel in use has an owner")
    }

    /// One step for the calling thread's own sake. Answers whether anything moved.
    #[inline(always)]
    pub(super) fn progress(&self) -> bool {
        self.attendant.store(thread_mark(), Relaxed);
        self.step() | self.run_tasks_eagerly()
    }

    #[inline(never)]
    pub(super) fn step(&self) -> bool {
        let mut state = self.lock();
        let asides = state.asides();
        let moved = state.step();
        if moved {
            state.steps += u64::from(state.asides() == asides);
            state.rouse_sleepers();
        }
        moved
    }

    #[inline(always)]
    pub(super) fn count_memory_event(&self) {
        let events = self.memory_events.load(Relaxed);
        self.memory_events.store(events.wrapping_add(1), Relaxed);
    }

    /// Whether a thread other than the caller has waited here lately.
    pub(super) fn is_attended(&self) -> bool {
        ![0, thread_mark()].contains(&self.attendant.load(Relaxed))
    }

    fn close(self: &Arc<Self>) {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        // Receives that were freed unfinished still get what has arrived for them.
        while (self.progress() || !self.lock().flush()) && Instant::now() < deadline {
            std::thread::yield_now();
        }
        self.change(Protocol::close);
        while self.run_tasks() {}
        if !self.lock().slots().retire() {
            // Requests that were never finished point here.
            std::mem::forget(Arc::clone(self));
        }
    }
}

impl State {
    #[inline(always)]
    pub fn rouse_sleepers(&mut self) {
        if !self.sleepers.is_empty() {
            Alarm::ring_all(&mut self.sleepers);
        }
    }
}

impl Deref for State {
    type Target = Protocol;

    #[inline(always)]
    fn deref(&self) -> &Protocol {
        &self.protocol
    }
}

impl DerefMut for State {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Protocol {
        &mut self.protocol
    }
}

impl Hub {
    pub fn new(crowded: bool) -> Self {
        Self {
            crowded,
            watch: Arc::default(),
            several: AtomicBool::new(false),
            demand: Demand::default(),
            channels: RwLock::new(Arc::new([])),
            spare_alarms: Mutex::new(Vec::new()),
        }
    }

    /// The open channels.
    pub fn channels(&self) -> Arc<[Arc<Channel>]> {
        Arc::clone(&self.channels.read())
    }

    /// A number that grows with all that an idle wait or the helper does; `None` while a transfer
    /// needs only time to end.
    pub(crate) fn moves(&self) -> Option<u64> {
        self.channels().iter().try_fold(0_u64, |sum, channel| {
            let sum = sum.wrapping_add(channel.lock().moves()?);
            Some(sum.wrapping_add(channel.memory_events.load(Relaxed).into()))
        })
    }

    /// A number that changes with each test that fails.
    pub(crate) fn failed_tests(&self) -> u32 {
        let channels = self.channels();
        let counts = channels.iter().map(|it| it.failed_tests.load(Relaxed));
        counts.fold(0, u32::wrapping_add)
    }

    /// The channel over a lane, opened on first use.
    pub fn channel(self: &Arc<Self>, lane: LaneId, engine: &Engine) -> Result<Arc<Channel>> {
        let mut channels = self.channels.write();
        if let Some(channel) = channels.iter().find(|channel| channel.lane == lane) {
            return Ok(Arc::clone(channel));
        }
        let opened = engine.devices().open_lane(lane)?;
        let channel = Arc::new_cyclic(|channel| {
            let protocol = Protocol::new(engine, opened, Slots::new(channel.as_ptr()));
            Channel {
                state: BiasedLock::new(State {
                    protocol,
                    sleepers: Vec::new(),
                }),
                attendant: AtomicUsize::new(thread_mark()),
                memory_events: AtomicU32::new(0),
                contention: AtomicU8::new(0),
                failed_tests: AtomicU32::new(0),
                tasks: Tasks::default(),
                hub: Arc::clone(self),
                lane,
                itself: channel.clone(),
            }
        });
        *channels = channels.iter().chain([&channel]).cloned().collect();
        self.several.store(channels.len() > 1, Relaxed);
        Ok(channel)
    }

    pub fn close(&self) {
        let channels = std::mem::replace(&mut *self.channels.write(), Arc::new([]));
        channels.iter().for_each(Channel::close);
    }
}
