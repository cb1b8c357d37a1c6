//! Buffers as collectives hold them: owning their datatype, and one for each rank.

use smallvec::SmallVec;

use super::span::Span;
use crate::datatype::{Buffer, Datatype};
use crate::{Result, ensure};

const FEW: usize = 4;

/// A buffer for each rank or neighbour.
#[derive(Clone, Debug)]
pub struct Blocks(Layout);

/// Gives the buffer for each member of a team.
pub type Table<'a> = &'a (dyn Fn(usize) -> Buffer<'a> + Sync);

#[derive(Clone, Debug)]
enum Layout {
    Even(Data),
    /// The base, and each block's count and displacement in extents.
    Varying(Data, SmallVec<[(usize, isize); FEW]>),
    Typed(SmallVec<[Data; 2]>),
}

impl Blocks {
    /// Blocks like `first`, end to end.
    ///
    /// # Safety
    /// As for [`Buffer::new`], for as many blocks as the collective uses.
    #[inline(always)]
    pub unsafe fn even(first: Buffer<'_>) -> Self {
        Self(Layout::Even(first.into()))
    }

    /// Blocks of one type, each given by its count and its displacement in extents from `base`.
    ///
    /// # Safety
    /// As for [`Buffer::new`], for each block.
    #[inline(always)]
    pub unsafe fn varying(
        base: *const u8,
        datatype: &Datatype,
        blocks: impl IntoIterator<Item = (usize, isize)>,
    ) -> Self {
        // SAFETY: no items, no memory.
        let base = unsafe { Buffer::new(base, 0, datatype) };
        Self(Layout::Varying(base.into(), pushed(blocks)))
    }

    /// [`Blocks::varying`], from a function that gives each of `len` blocks and may fail.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn try_varying(
        base: *const u8,
        datatype: &Datatype,
        len: usize,
        block: impl Fn(usize) -> Result<(usize, isize)>,
    ) -> Result<Self> {
        let mut blocks = match len <= FEW {
            true => SmallVec::from_buf_and_len([(0, 0); FEW], len),
            false => SmallVec::from_elem((0, 0), len),
        };
        for (index, place) in blocks.iter_mut().enumerate() {
            *place = block(index)?;
        }
        // SAFETY: no items, no memory.
        let base = unsafe { Buffer::new(base, 0, datatype) };
        Ok(Self(Layout::Varying(base.into(), blocks)))
    }

    /// Blocks that each have their own type.
    #[inline(always)]
    pub fn typed<'t>(blocks: impl IntoIterator<Item = Buffer<'t>>) -> Self {
        Self(Layout::Typed(pushed(blocks.into_iter().map(Data::from))))
    }

    /// The block of the peer with this rank or place.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Buffer<'_> {
        let (data, count, displacement) = match &self.0 {
            Layout::Even(first) => (first, first.count, (index * first.count) as isize),
            Layout::Varying(base, blocks) => (base, blocks[index].0, blocks[index].1),
            Layout::Typed(blocks) => return blocks[index].buffer(),
        };
        let offset = displacement.wrapping_mul(data.datatype.extent());
        // SAFETY: whoever made the blocks vouched for each.
        unsafe { Buffer::new(data.base.wrapping_offset(offset), count, &data.datatype) }
    }

    /// The packed length of every block, if they were declared equal.
    #[inline(always)]
    pub(super) fn even_len(&self) -> Option<usize> {
        match &self.0 {
            Layout::Even(first) => Some(first.buffer().packed_len()),
            _ => None,
        }
    }

    /// The first `count` blocks and the length of each, if they are equal and one run of bytes.
    #[inline(always)]
    pub(super) fn span(&self, count: usize) -> Option<(Span, usize)> {
        let Layout::Even(first) = &self.0 else {
            return None;
        };
        // SAFETY: whoever made the blocks vouched for each.
        let all = unsafe { Buffer::new(first.base, first.count * count, &first.datatype) };
        Some((Span::of(all)?, first.buffer().packed_len()))
    }

    /// The packed length of the longest block, if they vary and each is one run of bytes.
    #[inline(always)]
    pub(super) fn longest_run(&self) -> Option<usize> {
        let Layout::Varying(Data { datatype, .. }, blocks) = &self.0 else {
            return None;
        };
        let most = blocks.iter().map(|&(count, _)| count).max()?;
        datatype.is_dense().then(|| most * datatype.size())
    }

    /// Checks that there is a block for each of `wanted` peers.
    #[inline(always)]
    pub(super) fn check(&self, wanted: usize) -> Result<()> {
        let given = match &self.0 {
            Layout::Even(_) => wanted,
            Layout::Varying(_, blocks) => blocks.len(),
            Layout::Typed(blocks) => blocks.len(),
        };
        ensure!(
            given == wanted,
            Arg,
            "there are {given} blocks for {wanted} peers"
        );
        Ok(())
    }
}

/// For a few items this takes a third of the instructions of `collect`.
#[inline(always)]
fn pushed<T, const N: usize>(items: impl IntoIterator<Item = T>) -> SmallVec<[T; N]> {
    let mut all = SmallVec::new();
    for item in items {
        all.push(item);
    }
    all
}

/// A [`Buffer`] that keeps its datatype alive, since a program may free that while it is in use.
#[derive(Clone, Debug)]
pub(crate) struct Data {
    base: *mut u8,
    count: usize,
    datatype: Datatype,
}

// SAFETY: as for `Buffer`.
unsafe impl Send for Data {}
// SAFETY: as for `Buffer`.
unsafe impl Sync for Data {}

impl Data {
    #[inline(always)]
    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: it was made from a buffer, which is valid until the operation completes.
        unsafe { Buffer::new(self.base, self.count, &self.datatype) }
    }
}

impl From<Buffer<'_>> for Data {
    #[inline(always)]
    fn from(buffer: Buffer<'_>) -> Self {
        Self {
            base: buffer.base(),
            count: buffer.count(),
            datatype: buffer.datatype().clone(),
        }
    }
}
