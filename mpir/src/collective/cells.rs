//! Where things lie in a board's memory: a row of cells for each member, a shared line, a ring
//! for each member, and trays if there are two.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use mpid_api::extension::Region;
use rustix::mm::{Advice, madvise};

use super::span::Span;

/// The cells in a row: how many steps a member may run ahead of the slowest.
pub(super) const STEPS: usize = 256;
/// The bytes of a piece that fit in a cell.
pub(super) const INLINE: usize = CELL - size_of::<Head>();
/// Larger than L2, so that a line has left the reader's cache before it is written again.
pub(super) const RING: usize = 2 << 20;
/// The bytes of trays that each of two members starts with.
pub(super) const TRAYS: usize = 512 << 10;
/// Two cache lines, because CPUs fetch them in pairs.
const CELL: usize = 128;
const LARGEST_PAGE: usize = 64 << 10;

pub(super) struct Cells {
    region: Region,
    members: usize,
}

/// The start of a cell, or a quarter of the shared line.
#[repr(C)]
pub(super) struct Head {
    /// Says which step it is for. It is stored last.
    pub stamp: AtomicU64,
    pub word: AtomicU64,
}

impl Cells {
    /// The bytes of a board for this many members.
    pub fn size(members: usize) -> usize {
        let trays = usize::from(members == 2) * 2 * TRAYS;
        rings_start(members) + members * RING + trays
    }

    /// `region` must be zeroed.
    pub fn new(region: Region, members: usize) -> Self {
        assert!(region.size() >= Self::size(members));
        Self { region, members }
    }

    #[inline]
    pub fn members(&self) -> usize {
        self.members
    }

    #[inline]
    pub fn head(&self, member: usize, step: u64) -> &Head {
        self.head_at(self.cell(member, step as usize % STEPS))
    }

    /// Two members each have two heads in one line, for even and for odd steps.
    #[inline]
    pub fn shared_head(&self, member: usize, step: u64) -> &Head {
        self.head_at((member % 2 * 2 + step as usize % 2) * size_of::<Head>())
    }

    /// A number of steps that `member` has finished.
    #[inline]
    pub fn finished(&self, member: usize) -> &AtomicU64 {
        &self.head_at(self.cell(member, STEPS)).stamp
    }

    /// The rest of a cell.
    #[inline]
    pub fn inline(&self, member: usize, step: u64) -> Span {
        self.span(
            self.cell(member, step as usize % STEPS) + size_of::<Head>(),
            INLINE,
        )
    }

    #[inline]
    pub fn ring(&self, member: usize) -> Span {
        assert!(member < self.members);
        self.span(rings_start(self.members) + member * RING, RING)
    }

    #[inline]
    pub fn trays(&self) -> Span {
        assert!(self.members == 2);
        self.span(rings_start(2) + 2 * RING, 2 * TRAYS)
    }

    /// Maps the first `len` bytes of these members' rings, far faster than a fault for each would.
    #[cold]
    pub fn populate(&self, members: Range<usize>, len: usize) {
        for ring in members.map(|member| self.ring(member).part(0..len)) {
            // SAFETY: it only reads. Where the kernel lacks it, the pages are faulted in as usual.
            let _ = unsafe { madvise(ring.start().cast(), ring.len(), Advice::LinuxPopulateRead) };
        }
    }

    /// A member's cells lie in a row, with its count of finished steps after them.
    #[inline]
    fn cell(&self, member: usize, index: usize) -> usize {
        assert!(member < self.members);
        (1 + member * (STEPS + 1) + index) * CELL
    }

    #[inline]
    fn head_at(&self, offset: usize) -> &Head {
        // SAFETY: callers give aligned offsets within the region, and a head is all atomics.
        unsafe { &*self.region.base().add(offset).cast() }
    }

    #[inline]
    fn span(&self, offset: usize, len: usize) -> Span {
        // SAFETY: callers give ranges within the region, which outlives the collective.
        unsafe { Span::new(self.region.base().add(offset), len) }
    }
}

#[inline]
fn rings_start(members: usize) -> usize {
    ((1 + members * (STEPS + 1)) * CELL).next_multiple_of(LARGEST_PAGE)
}
