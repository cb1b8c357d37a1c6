//! Cuts slices into the buffers that the engine's collectives take, having checked their lengths.
//!
//! The results borrow nothing, so a caller keeps the slices borrowed until its collective ends.

use super::operator::Combiner;
use super::{Plain, Root, View, ViewMut};
use crate::collective::Blocks;
use crate::comm::Comm;
use crate::datatype::Buffer;
use crate::{Result, ensure, error};

/// `parts` equal blocks.
#[inline(always)]
pub(super) fn even<T: Plain>(items: *const [T], parts: usize) -> Result<Blocks> {
    let (len, each) = (items.len(), items.len().checked_div(parts).unwrap_or(0));
    ensure!(
        each * parts == len,
        Count,
        "a buffer of {len} items cannot be cut into {parts} equal blocks"
    );
    // SAFETY: the slice has that many blocks.
    Ok(unsafe { Blocks::even(T::shape().buffer(items.cast::<T>(), each)) })
}

/// Blocks of these `counts`, end to end.
#[inline]
pub(super) fn varying<T: Plain>(items: *const [T], counts: &[usize]) -> Result<Blocks> {
    check_total(items.len(), counts)?;
    let (shape, mut end) = (T::shape(), 0_usize);
    let blocks = counts.iter().map(|count| {
        let (start, count) = (end, count.wrapping_mul(shape.repeat));
        end = end.wrapping_add(count);
        (count, start as isize)
    });
    // SAFETY: the blocks come to the slice.
    Ok(unsafe { Blocks::varying(items.cast(), shape.datatype, blocks) })
}

/// The blocks that are the views.
pub(super) fn views<'a, T: Plain>(
    outgoing: impl IntoIterator<Item = View<'a, T>>,
    incoming: impl IntoIterator<Item = ViewMut<'a, T>>,
) -> (Blocks, Blocks) {
    (
        Blocks::typed(outgoing.into_iter().map(|view| view.buffer)),
        Blocks::typed(incoming.into_iter().map(|view| view.0.buffer)),
    )
}

/// Of a rank's own block and the root's blocks, what this rank has.
#[inline(always)]
pub(super) fn rooted<O, B>(
    comm: &Comm,
    root: Root,
    own: O,
    blocks: impl FnOnce() -> Result<B>,
) -> Result<(Option<O>, Option<B>)> {
    let here = match comm.is_inter() {
        true => Root::Here,
        false => Root::Rank(comm.rank()),
    };
    let own = matches!(root, Root::Rank(_)).then_some(own);
    Ok((own, (root == here).then(blocks).transpose()?))
}

impl<T: Plain> Combiner<'_, T> {
    /// The items in the shape that the operator takes.
    #[inline(always)]
    pub(super) fn operand(&self, items: *const [T]) -> Buffer<'static> {
        // SAFETY: it is the slice.
        unsafe { self.shape.buffer(items.cast::<T>(), items.len()) }
    }

    /// An operand and the room for as many results.
    #[inline(always)]
    pub(super) fn operands(&self, send: &[T], recv: &mut [T]) -> Result<[Buffer<'static>; 2]> {
        let (given, room) = (send.len(), recv.len());
        ensure!(
            given == room,
            Count,
            "the operand has {given} items, but the result has room for {room}"
        );
        Ok([self.operand(send), self.operand(std::ptr::from_mut(recv))])
    }

    /// The `counts` of the blocks of `len` items, in that shape.
    pub(super) fn counts(&self, len: usize, counts: &[usize]) -> Result<Vec<usize>> {
        check_total(len, counts)?;
        let scale = |count: &usize| count.wrapping_mul(self.shape.repeat);
        Ok(counts.iter().map(scale).collect())
    }
}

#[inline]
fn check_total(len: usize, counts: &[usize]) -> Result<()> {
    match (counts.iter()).fold(0_u128, |total, &count| total + count as u128) {
        total if total == len as u128 => Ok(()),
        total => Err(error!(
            Count,
            "the counts come to {total} items, but the buffer has {len}"
        )),
    }
}
