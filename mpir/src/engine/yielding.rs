//! Giving up the CPU for a moment, and noticing when that has stopped being cheap.
//!
//! A waiting rank hands the CPU back within microseconds. A program that computes keeps it for its
//! whole time slice, so beside one a yield costs milliseconds, while a sleeper is woken at once.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// About the shortest time slice that Linux gives.
const SLICE: Duration = Duration::from_micros(700);
/// Finding out again costs a slice, which must be a small share of the longest abstention. The
/// first is short, since ranks that are busy for a moment look just like a program that computes.
const ABSTENTIONS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(150));
const GROWTH: u32 = 4;
/// Reading the clock twice adds a tenth to a yield. So after this many quick ones in a row, only
/// one in `SAMPLED` is timed.
const TRUSTED: u32 = 256;
const SAMPLED: u32 = 8;

/// So many ranks on a CPU may well fill a slice with short turns.
const RANKS_PER_SLICE: usize = 4;

/// How many slices a yield must last to be slow.
static SLOW_SLICES: AtomicU32 = AtomicU32::new(1);

thread_local! {
    static HISTORY: Cell<History> = const { Cell::new(History::NONE) };
    static QUICK_YIELDS: Cell<u32> = const { Cell::new(0) };
}

pub fn expect_rivals(ranks_per_cpu: usize) {
    SLOW_SLICES.fetch_max((ranks_per_cpu / RANKS_PER_SLICE) as u32, Relaxed);
}

/// Whether this thread should yield rather than sleep.
pub fn is_cheap(now: Instant) -> bool {
    HISTORY.get().is_cheap(now)
}

/// Yields if that is cheap, and answers whether it did.
pub fn yield_if_cheap() -> bool {
    let quick = QUICK_YIELDS.get();
    if quick > TRUSTED && !quick.is_multiple_of(SAMPLED) {
        QUICK_YIELDS.set(quick.wrapping_add(1));
        std::thread::yield_now();
        return true;
    }
    let now = Instant::now();
    is_cheap(now).then(|| timed(now)).is_some()
}

/// Yields, and answers how long it has been since `start`.
pub fn timed(start: Instant) -> Duration {
    std::thread::yield_now();
    let end = Instant::now();
    QUICK_YIELDS.set(QUICK_YIELDS.get().wrapping_add(1));
    if end - start >= SLICE * SLOW_SLICES.load(Relaxed) {
        QUICK_YIELDS.set(0);
        HISTORY.set(HISTORY.get().after_slow_yield(start, end));
    }
    end - start
}

#[derive(Clone, Copy)]
struct History {
    last_slow_end: Option<Instant>,
    costly_until: Option<Instant>,
    abstention: Duration,
}

impl History {
    const NONE: Self = Self {
        last_slow_end: None,
        costly_until: None,
        abstention: Duration::ZERO,
    };

    fn is_cheap(self, now: Instant) -> bool {
        self.costly_until.is_none_or(|until| now >= until)
    }

    /// Ranks that take turns at long work also have slow yields, but they work in between.
    fn after_slow_yield(self, start: Instant, end: Instant) -> Self {
        let is_starved = (self.last_slow_end).is_some_and(|last| 8 * (start - last) < end - start);
        let last_slow_end = Some(end);
        let is_relapse = (self.costly_until).is_some_and(|until| start < until + 2 * (end - start));
        if !is_starved && !is_relapse {
            return Self {
                last_slow_end,
                ..Self::NONE
            };
        }
        let abstention = (self.abstention * GROWTH).clamp(ABSTENTIONS.0, ABSTENTIONS.1);
        Self {
            last_slow_end,
            costly_until: Some(end + abstention),
            abstention,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slow_yields_with_no_work_between_them_stop_the_yielding_and_not_for_ever() {
        let zero = Instant::now();
        let at = |micros| zero + Duration::from_micros(micros);
        let once = History::NONE.after_slow_yield(at(0), at(3000));
        assert!(once.is_cheap(at(3000)));
        assert!(once.after_slow_yield(at(5000), at(8000)).is_cheap(at(8000)));
        let starved = once.after_slow_yield(at(3010), at(6000));
        assert!(!starved.is_cheap(at(6000)));
        assert!(starved.is_cheap(at(7000)));
        let again = starved.after_slow_yield(at(7000), at(10_000));
        assert!(!again.is_cheap(at(13_000)) && again.is_cheap(at(14_000)));
        assert!(
            again
                .after_slow_yield(at(50_000), at(53_000))
                .is_cheap(at(53_000))
        );
    }
}
