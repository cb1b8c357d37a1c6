//! Typed memory in another address space, and the ranges that a process lets others reach.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::Range;

use crate::datatype::{Buffer, Datatype};
use crate::{Result, ensure, error};

/// Items in the memory of a rank, at an address of that rank's.
#[derive(Clone, Copy, Debug)]
pub struct Remote<'t> {
    /// Whose memory it is.
    pub rank: usize,
    /// Where the datatype's displacements count from.
    pub address: usize,
    /// The number of items.
    pub count: usize,
    /// The type of each.
    pub datatype: &'t Datatype,
}

/// Ranges of addresses that do not overlap, each as its start and its end.
#[derive(Default)]
pub(super) struct Ranges {
    all: BTreeSet<(usize, usize)>,
    /// The one that was last looked up.
    recent: Cell<(usize, usize)>,
}

impl<'t> Remote<'t> {
    /// The items, for a process in which the address is valid.
    ///
    /// # Safety
    /// As for [`Buffer::new`], if the buffer is used for more than its shape.
    #[inline(always)]
    pub(super) unsafe fn buffer(self) -> Buffer<'t> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::new(self.address as *const u8, self.count, self.datatype) }
    }

    /// The address of the data, if it is one run of bytes.
    #[inline(always)]
    pub(super) fn contiguous(self) -> Option<usize> {
        // SAFETY: only its shape is used.
        unsafe { self.buffer() }.contiguous().map(|at| at as usize)
    }
}

/// The offsets from its base between which the data of `count` items lies, unless they overflow.
#[inline(always)]
pub(super) fn footprint(count: usize, datatype: &Datatype) -> Option<Range<isize>> {
    let last = (count as isize - 1).checked_mul(datatype.extent())?;
    let low = datatype.true_lb().checked_add(last.min(0))?;
    let high = (datatype.true_lb() + datatype.true_extent()).checked_add(last.max(0))?;
    Some(low..high)
}

impl Ranges {
    pub fn add(&mut self, start: usize, len: usize) -> Result<()> {
        let end = start.saturating_add(len);
        let before = self.last_before(end).filter(|_| len > 0);
        if let Some((other, other_end)) = before.filter(|&(_, other_end)| other_end > start) {
            return Err(error!(
                RmaAttach,
                "{len} bytes at {start:#x} overlap the {} attached at {other:#x}",
                other_end - other
            ));
        }
        self.all.insert((start, end));
        Ok(())
    }

    pub fn remove(&mut self, start: usize) -> Result<()> {
        let found = self
            .all
            .range((start, 0)..=(start, usize::MAX))
            .next()
            .copied();
        let removed = found.is_some_and(|range| self.all.remove(&range));
        self.recent.take();
        ensure!(
            removed,
            RmaAttach,
            "base is {start:#x}, where nothing is attached"
        );
        Ok(())
    }

    /// An error unless all the data of `items`, of which there is some, lies in the ranges.
    pub fn check(&self, items: Remote<'_>) -> Result<()> {
        let Remote {
            rank,
            address,
            count,
            datatype,
        } = items;
        let covers = |offset, len| self.covers(address.wrapping_add_signed(offset), len);
        let whole = footprint(count, datatype);
        let mut is_covered = whole.clone().is_some_and(|it| covers(it.start, it.len()));
        let len = count * datatype.size();
        if !is_covered && whole.is_some() {
            is_covered = true;
            datatype.segments(0..len, |offset, len| is_covered &= covers(offset, len));
        }
        ensure!(
            is_covered,
            RmaRange,
            "{len} bytes at {address:#x} are not all in memory that rank {rank} has attached"
        );
        Ok(())
    }

    #[inline]
    pub fn covers(&self, start: usize, len: usize) -> bool {
        let (from, to) = self.recent.get();
        (start.checked_add(len))
            .is_some_and(|end| (from <= start && end <= to) || self.search(start, end))
    }

    fn search(&self, start: usize, mut end: usize) -> bool {
        while end > start {
            match self.last_before(end) {
                Some((from, to)) if to >= end => {
                    self.recent.set((from, to));
                    end = from;
                }
                _ => return false,
            }
        }
        true
    }

    /// The last range that has bytes and starts before `end`.
    fn last_before(&self, end: usize) -> Option<(usize, usize)> {
        let mut before = self.all.range(..(end, 0)).copied();
        before.rfind(|(from, to)| from < to)
    }
}
