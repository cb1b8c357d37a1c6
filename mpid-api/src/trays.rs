//! Shared memory that two processes pass back and forth.

use std::ops::Range;

const LINE: u32 = 64;

/// The stretches of some shared memory that one of its two users may write: its *trays*.
///
/// A tray changes hands with the data in it. Its lines are then in the reader's cache already, so
/// a reply written there crosses between CPUs once, where one written elsewhere crosses twice.
/// Nobody gives a tray back except by using it, so a writer must have somewhere else to turn.
#[derive(Default)]
pub struct Trays(Vec<Range<u32>>);

impl Trays {
    /// Gains the `len` bytes at `start`, which are the first to be used again.
    #[inline]
    pub fn gain(&mut self, start: u32, len: usize) {
        let mut gained = start..start + whole_lines(len);
        self.0.retain(|held| {
            let adjoins = held.end == gained.start || held.start == gained.end;
            if adjoins {
                gained = gained.start.min(held.start)..gained.end.max(held.end);
            }
            !adjoins
        });
        self.0.push(gained);
    }

    /// Gives up `len` bytes, and says where they start. The pieces of a long message follow each
    /// other, which keeps the reader's prefetcher going.
    #[inline]
    pub fn spend(&mut self, len: usize) -> Option<u32> {
        let len = whole_lines(len);
        let at = self
            .0
            .iter()
            .rposition(|held| held.end - held.start >= len)?;
        let start = self.0[at].start;
        self.0[at].start += len;
        if self.0[at].is_empty() {
            self.0.remove(at);
        }
        Some(start)
    }
}

#[inline]
fn whole_lines(len: usize) -> u32 {
    (len as u32).next_multiple_of(LINE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_goes_where_the_message_was() {
        let mut trays = Trays::default();
        trays.gain(4096, 4096);
        [0, 1024]
            .into_iter()
            .for_each(|start| trays.gain(start, 1000));
        let spent = [1000, 1000, 1000, 4096].map(|len| trays.spend(len));
        assert_eq!(spent, [Some(0), Some(1024), Some(4096), None]);
    }

    #[test]
    fn no_byte_is_held_twice_or_lost_whatever_the_traffic() {
        const HALF: u32 = 1 << 15;
        let mut sides = [Trays::default(), Trays::default()];
        (0..)
            .zip(&mut sides)
            .for_each(|(side, it)| it.gain(side * HALF, HALF as usize));
        for turn in 0..5000_usize {
            let hash = turn.wrapping_mul(0x9e37_79b9) >> 7;
            let (from, len) = (hash % 2, 1 + hash / 2 % 9000);
            if let Some(start) = sides[from].spend(len) {
                sides[1 - from].gain(start, len);
            }
            let mut all: Vec<_> = sides.iter().flat_map(|side| &side.0).collect();
            all.sort_by_key(|held| held.start);
            let end = (all.iter()).try_fold(0, |end, held| (held.start == end).then_some(held.end));
            assert_eq!(end, Some(2 * HALF));
        }
    }
}
