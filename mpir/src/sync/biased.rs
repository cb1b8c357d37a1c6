//! A lock that costs its usual thread two plain stores, and any other thread a system call.
//!
//! The favoured thread marks its seat busy and checks that it is still favoured. Another thread
//! withdraws the favour, has the kernel run a memory barrier on every thread of the process, and
//! waits for the seat to be idle. From then on all threads use a mutex, until one of them has taken
//! it often enough in a row to be favoured again.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, compiler_fence};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::thread::{MembarrierCommand, membarrier};

/// Enough turns to pay for the barrier that ends the favour.
const TURNS_TO_BE_FAVOURED: u32 = 512;

/// A mutual-exclusion lock that is not re-entrant.
pub struct BiasedLock<T> {
    favoured: AtomicPtr<Seat>,
    contest: Mutex<Contest>,
    value: UnsafeCell<T>,
}

/// Access to a [`BiasedLock`]'s value.
pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// `None` if the mutex is held instead.
    seat: Option<&'a Seat>,
    same_thread: PhantomData<*mut T>,
}

// SAFETY: the lock gives the value to one thread at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// Registers for the barriers that these locks need, and answers whether the kernel has them.
/// That is quickest before the process has a second thread.
pub fn prepare_biased_locks() -> bool {
    static AVAILABLE: OnceLock<bool> = OnceLock::new();
    *AVAILABLE.get_or_init(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok())
}

/// A number, never 0, that no other live thread has. It costs one instruction, where a
/// thread-local in a shared library costs a call.
#[inline(always)]
pub fn thread_mark() -> usize {
    let mark;
    // SAFETY: the ELF TLS ABI keeps the thread pointer here, and it is only read.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) mark, options(nostack, pure, nomem, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) mark, options(nostack, pure, nomem, preserves_flags));
    }
    mark
}

impl<T> BiasedLock<T> {
    /// A lock that favours nobody yet.
    pub const fn new(value: T) -> Self {
        Self {
            favoured: AtomicPtr::new(ptr::from_ref(&NOBODY).cast_mut()),
            contest: Mutex::new(Contest {
                seats: Vec::new(),
                last: 0,
                turns: 0,
            }),
            value: UnsafeCell::new(value),
        }
    }

    /// Waits for the value.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        let seat = self.take_seat();
        if seat.is_none() {
            self.take_mutex();
        }
        BiasedGuard {
            lock: self,
            seat,
            same_thread: PhantomData,
        }
    }

    /// The value, if the calling thread can have it at no cost.
    #[inline(always)]
    pub fn lock_if_favoured(&self) -> Option<BiasedGuard<'_, T>> {
        let seat = Some(self.take_seat()?);
        Some(BiasedGuard {
            lock: self,
            seat,
            same_thread: PhantomData,
        })
    }

    #[inline(always)]
    fn take_seat(&self) -> Option<&Seat> {
        let favoured = self.favoured.load(Acquire);
        // SAFETY: seats live as long as the lock.
        let seat = unsafe { &*favoured };
        // Entering twice goes the slow way and waits for itself, as on any mutex.
        if seat.thread != thread_mark() || seat.busy.load(Relaxed) {
            return None;
        }
        seat.busy.store(true, Relaxed);
        // The barrier in `take_mutex` makes this a full fence whenever that matters.
        compiler_fence(SeqCst);
        if self.favoured.load(Acquire) == favoured {
            return Some(seat);
        }
        seat.busy.store(false, Release);
        None
    }

    #[cold]
    fn take_mutex(&self) {
        let mut contest = self.contest.lock();
        let favoured = self.favoured.load(Relaxed);
        if !ptr::eq(favoured, &NOBODY) {
            self.favoured
                .store(ptr::from_ref(&NOBODY).cast_mut(), SeqCst);
            membarrier(MembarrierCommand::PrivateExpedited).expect("registered before any favour");
            // SAFETY: seats live as long as the lock. Pairs with the guard's release.
            while unsafe { &*favoured }.busy.load(Acquire) {
                std::thread::yield_now();
            }
        }
        let thread = thread_mark();
        contest.turns = if contest.last == thread {
            contest.turns.saturating_add(1)
        } else {
            0
        };
        contest.last = thread;
        parking_lot::MutexGuard::leak(contest);
    }

    #[cold]
    fn release_mutex(&self) {
        // SAFETY: `take_mutex` leaked this thread's guard.
        let mut contest = unsafe { self.contest.make_guard_unchecked() };
        // The paths that need the favour leave out what `--check` does.
        let is_due = contest.turns >= TURNS_TO_BE_FAVOURED && !crate::watch::is_checking();
        if is_due && prepare_biased_locks() {
            self.favoured.store(contest.own_seat(), Release);
        }
    }
}

impl<T: Default> Default for BiasedLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard stands for exclusive access.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard stands for exclusive access.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.seat {
            Some(seat) => seat.busy.store(false, Release),
            None => self.lock.release_mutex(),
        }
    }
}

/// Each thread has its own, so that one that lost the favour a moment ago cannot clear the mark
/// of the thread that has it now.
#[repr(align(64))]
struct Seat {
    thread: usize,
    busy: AtomicBool,
}

static NOBODY: Seat = Seat {
    thread: 0,
    busy: AtomicBool::new(false),
};

struct Contest {
    seats: Vec<Arc<Seat>>,
    last: usize,
    turns: u32,
}

impl Contest {
    fn own_seat(&mut self) -> *mut Seat {
        let thread = self.last;
        let known = self.seats.iter().position(|seat| seat.thread == thread);
        let index = known.unwrap_or_else(|| {
            let busy = AtomicBool::new(false);
            self.seats.push(Arc::new(Seat { thread, busy }));
            self.seats.len() - 1
        });
        Arc::as_ptr(&self.seats[index]).cast_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_thread_comes_to_be_favoured() {
        let lock = BiasedLock::new(());
        for _ in 0..=TURNS_TO_BE_FAVOURED {
            assert!(lock.lock().seat.is_none());
        }
        assert_eq!(lock.lock().seat.is_some(), prepare_biased_locks());
    }

    #[test]
    fn no_update_is_lost_as_the_favour_changes_hands() {
        let lock = BiasedLock::new(0_u64);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for _ in 0..200 {
                        for _ in 0..5000 {
                            let mut count = lock.lock();
                            *count = std::hint::black_box(*count) + 1;
                        }
                        std::thread::yield_now();
                    }
                });
            }
        });
        assert_eq!(*lock.lock(), 3_000_000);
    }
}
