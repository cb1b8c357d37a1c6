//! Which packets to one peer wait for company.
//!
//! Holding a packet saves a system call if more follow or the program soon polls. If the program
//! goes off to compute instead, the peer waits for nothing. So a link learns how its bursts end.

use std::time::{Duration, Instant};

/// A packet is part of a burst if it follows another this soon, with no poll between them.
const GAP: Duration = Duration::from_micros(10);
/// A burst is abandoned if nothing follows it for this long.
const ABANDONED_AFTER: Duration = Duration::from_micros(30);
/// A longer burst saves more than its last packets can lose.
const LONG: u32 = 128;

#[derive(Default)]
pub struct Burst {
    len: u32,
    last_at: Option<Instant>,
    /// A bit for each of the last bursts, set if it was abandoned.
    abandoned: u8,
    /// The longest of those.
    abandoned_len: u32,
}

impl Burst {
    /// Counts a packet, and answers whether it should wait.
    #[inline]
    pub fn holds_next(&mut self, now: impl Fn() -> Instant) -> bool {
        if let Some(last_at) = self.last_at {
            let now = now();
            match now - last_at < GAP {
                true => self.last_at = Some(now),
                false => self.end(|| now),
            }
        }
        self.len = self.len.saturating_add(1);
        // Once may have been an interrupt.
        let is_habit = self.abandoned.count_ones() >= 2;
        self.len > if is_habit { self.abandoned_len } else { 1 }
    }

    /// The packet was written, which took time that is no gap.
    #[inline]
    pub fn resume(&mut self, now: Instant) {
        self.last_at = Some(now);
    }

    #[inline]
    pub fn end(&mut self, now: impl Fn() -> Instant) {
        if let (len @ 2.., Some(last_at)) = (std::mem::take(&mut self.len), self.last_at.take()) {
            let is_abandoned = len <= LONG && now() - last_at > ABANDONED_AFTER;
            self.abandoned <<= 1;
            if self.abandoned == 0 {
                self.abandoned_len = 0;
            }
            if is_abandoned {
                self.abandoned |= 1;
                self.abandoned_len = self.abandoned_len.max(len);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many packets are held of each burst: so many packets, then so many microseconds.
    fn held(bursts: &[(u32, u64)], polls: bool) -> Vec<usize> {
        let (mut burst, mut now) = (Burst::default(), Instant::now());
        let mut run = |&(len, pause)| {
            let send = |_: &u32| {
                now += Duration::from_micros(1);
                burst.holds_next(|| now) || (burst.resume(now), false).1
            };
            let held = (0..len).filter(send).count();
            now += Duration::from_micros(pause);
            if polls {
                burst.end(|| now);
            }
            held
        };
        bursts.iter().map(&mut run).collect()
    }

    #[test]
    fn all_but_the_first_packet_wait_while_the_program_polls_soon() {
        assert_eq!(held(&[(1, 1), (5, 1), (5, 99), (5, 1)], true), [0, 4, 4, 4]);
    }

    #[test]
    fn a_program_that_sends_a_few_and_computes_soon_has_none_held() {
        for polls in [false, true] {
            let bursts = [(3, 99), (3, 99), (3, 99), (2, 99), (1, 99), (10, 99)];
            assert_eq!(held(&bursts, polls), [2, 2, 0, 0, 0, 7]);
        }
    }

    #[test]
    fn holding_starts_again_when_the_habit_ends_and_never_stops_for_long_bursts() {
        let bursts = [[(3, 99); 2].as_slice(), &[(3, 1); 8]].concat();
        assert_eq!(held(&bursts, true), [2, 2, 0, 0, 0, 0, 0, 0, 0, 2]);
        assert_eq!(held(&[(200, 99); 3], true), [199; 3]);
    }
}
