//! Waiting: spin briefly, then yield, then sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::sleep::{LONGEST_SLEEP, Sleeper};
use super::yielding;
use crate::request::SlotRef;
use crate::sync::thread_mark;
use crate::watch::{Awaited, Stalled};

/// A yield costs a fraction of a microsecond, which a wait as long as this can bear.
const SPIN_TIME: Duration = Duration::from_micros(30);
/// Waking takes tens of microseconds, and again the wait must be long enough to bear that.
const YIELD_TIME: Duration = Duration::from_millis(2);
/// A yield that takes longer has let another thread run, so spinning would keep that one waiting.
const CONTENDED_YIELD: Duration = Duration::from_nanos(1200);
/// The clock and other channels get one look in this many spins.
const SPINS_PER_LOOK: u32 = 32;
const EARLY_YIELDS: u32 = 3;
/// A wait on plain memory sleeps for a share of the time that it has lasted, up to this.
const LONGEST_NAP: Duration = Duration::from_millis(10);
const SHORTEST_NAP: Duration = Duration::from_micros(10);
/// A wait that has been idle for this long shows in reports.
const STALL_TIME: Duration = Duration::from_millis(100);
/// How long a wait may keep the lock from a thread that wants it.
const STEPS_PER_LOCK: u32 = 128;
/// The most packets that one test takes in, so that a flood cannot keep it from returning.
const STEPS_PER_TEST: usize = 256;
/// Tests never sleep, so one in this many does the sleeper's round of attended channels.
const TESTS_PER_ROUND: u32 = 4096;

/// What a waiter finds when it looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Done,
    /// It waits for something that will wake it.
    Pending,
    /// It waits for plain memory.
    Watching,
}

/// How long a waiter has seen nothing move.
struct Idleness<'a> {
    spins: u32,
    since: Option<Instant>,
    memory_events: u32,
    awaited: Awaited<'a>,
    stalled: Option<Stalled>,
}

impl Channel {
    /// Makes progress until `done` says so. It is not asked again after that.
    #[inline(always)]
    pub fn wait_until(&self, awaited: Awaited<'_>, mut done: impl FnMut() -> bool) {
        self.wait(awaited, || if done() { Look::Done } else { Look::Pending });
    }

    /// Makes progress until `slot` is done, and takes in up to `more` packets that are there
    /// already. A short wait takes the lock once.
    #[inline(never)]
    pub fn wait_for(&self, slot: SlotRef, more: usize) {
        if !self.spin_for(slot, more) {
            self.wait_long_for(slot);
        }
    }

    /// The start of [`Channel::wait_for`], up to a few microseconds. `true` means that it is over.
    #[inline(always)]
    pub fn spin_for(&self, slot: SlotRef, mut more: usize) -> bool {
        self.attendant.store(thread_mark(), Relaxed);
        if !self.tasks.any_ready()
            && let Some(mut state) = self.lock_if_favoured()
            && state.sleepers.is_empty()
            && !slot.is_done()
        {
            for _ in 0..STEPS_PER_LOCK {
                if state.step() {
                    if slot.is_done() {
                        let Some(fewer) = more.checked_sub(1).filter(|_| state.expects_more())
                        else {
                            return true;
                        };
                        more = fewer;
                    } else if self.tasks.any_ready() {
                        // The task that it has woken comes before a poll for nothing.
                        drop(state);
                        self.run_tasks_eagerly();
                        break;
                    }
                } else if slot.is_done() {
                    return true;
                } else if self.hub.crowded || self.is_contended() || self.tasks.any_ready() {
                    break;
                } else {
                    std::hint::spin_loop();
                }
            }
        }
        false
    }

    #[inline(never)]
    fn wait_long_for(&self, slot: SlotRef) {
        self.wait_until(Awaited::Slot(slot), || slot.is_done());
    }

    /// Makes progress for as long as that takes no waiting, or until `done` says so.
    #[inline]
    pub fn test(&self, mut done: impl FnMut() -> bool) -> bool {
        for _ in 0..STEPS_PER_TEST {
            if done() {
                return true;
            }
            if !self.progress() {
                self.after_failed_test();
                break;
            }
        }
        done()
    }

    #[inline(always)]
    pub(super) fn wait(&self, awaited: Awaited<'_>, mut look: impl FnMut() -> Look) {
        let mut found = look();
        if found == Look::Done {
            return;
        }
        let mut idleness = Idleness {
            spins: 0,
            since: None,
            memory_events: 0,
            awaited,
            stalled: None,
        };
        let may_spin = !self.hub.crowded;
        while found != Look::Done {
            if self.progress() {
                (idleness.spins, idleness.since) = (0, None);
            } else if may_spin && idleness.spins < SPINS_PER_LOOK && !self.is_contended() {
                idleness.spins += 1;
                std::hint::spin_loop();
            } else if (may_spin || !self.yield_early(&mut idleness))
                && self.idle(&mut idleness, found, &mut look)
            {
                return;
            }
            found = look();
        }
    }

    /// Crowded ranks mostly need a turn or two, which is not worth a look at the clock.
    #[inline(always)]
    fn yield_early(&self, idleness: &mut Idleness<'_>) -> bool {
        idleness.spins = idleness.spins.saturating_add(1);
        idleness.spins <= EARLY_YIELDS
            && !self.hub.several.load(Relaxed)
            && yielding::yield_if_cheap()
    }

    /// Answers whether the wait is over.
    #[inline(never)]
    fn idle(
        &self,
        idleness: &mut Idleness<'_>,
        found: Look,
        look: &mut dyn FnMut() -> Look,
    ) -> bool {
        let now = Instant::now();
        let memory_events = self.memory_events.load(Relaxed);
        if std::mem::replace(&mut idleness.memory_events, memory_events) != memory_events {
            idleness.since = None;
        }
        if self.help_others(false) {
            idleness.since = None;
            return false;
        }
        let waited = now - *idleness.since.get_or_insert(now);
        if !self.hub.crowded && waited < SPIN_TIME && !self.is_contended() {
            idleness.spins = 0;
        } else if waited < YIELD_TIME && yielding::is_cheap(now) {
            let contention = match yielding::timed(now) > CONTENDED_YIELD {
                true => u8::MAX,
                false => self.contention.load(Relaxed).saturating_sub(1),
            };
            self.contention.store(contention, Relaxed);
        } else {
            match &idleness.stalled {
                Some(stalled) => stalled.look(),
                None if waited < STALL_TIME => {}
                None => idleness.stalled = Some(Stalled::new(&self.hub.watch, idleness.awaited)),
            }
            let nap = (waited / 16).clamp(SHORTEST_NAP, LONGEST_NAP);
            let timeout = if found == Look::Watching {
                nap
            } else {
                LONGEST_SLEEP
            };
            return Sleeper::waiter(self, nap).sleep(timeout, || look() == Look::Done);
        }
        false
    }

    #[inline(always)]
    fn is_contended(&self) -> bool {
        self.contention.load(Relaxed) > 0
    }

    fn after_failed_test(&self) {
        let failed = self.failed_tests.load(Relaxed).wrapping_add(1);
        self.failed_tests.store(failed, Relaxed);
        let round = failed.is_multiple_of(TESTS_PER_ROUND);
        // A loop of tests is a wait, and must not keep the CPU from the rank that it waits for.
        if !self.help_others(round) && (self.hub.crowded || round) {
            std::thread::yield_now();
        }
    }

    /// The standard has every wait advance all operations, on whichever channel they are. With
    /// `doubt`, attended channels count as unattended next time, unless they are used meanwhile.
    fn help_others(&self, doubt: bool) -> bool {
        if !self.hub.several.load(Relaxed) {
            return false;
        }
        let mut moved = false;
        for other in self
            .hub
            .channels()
            .iter()
            .filter(|other| !std::ptr::eq(self, &***other))
        {
            if !other.is_attended() {
                moved |= other.step() | other.run_tasks();
            } else if doubt {
                other.attendant.store(0, Relaxed);
            }
        }
        moved
    }
}
