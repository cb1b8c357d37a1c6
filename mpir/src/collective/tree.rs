//! The one order in which a team's operands are combined, and combining them locally.
//!
//! Ranks past a power of two are absorbed by pairing up the first ones; the leaves that remain
//! form a balanced tree, neighbours first. Operands stay in rank order. Since every algorithm
//! follows this tree, a floating-point sum has the same bits whichever of them runs.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::SmallVec;

use super::span::{Packed, Span};
use crate::Result;
use crate::op::Reducer;

/// Partial results are made this many bytes at a time, so that they stay in L1.
const TILE: usize = 4 << 10;

/// Who gets a reduction's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takers {
    All,
    Only(usize),
}

impl Takers {
    pub fn include(self, rank: usize) -> bool {
        self == Self::All || self == Self::Only(rank)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tree {
    leaves: usize,
    /// The first leaves stand for two ranks each.
    pairs: usize,
}

impl Tree {
    pub fn new(ranks: usize) -> Self {
        let leaves = 1 << ranks.ilog2();
        Self {
            leaves,
            pairs: ranks - leaves,
        }
    }

    pub fn leaf_of(self, rank: usize) -> usize {
        rank - rank.div_ceil(2).min(self.pairs)
    }

    pub fn ranks_of(self, leaf: usize) -> Range<usize> {
        leaf + leaf.min(self.pairs)..leaf + 1 + (leaf + 1).min(self.pairs)
    }

    pub fn levels(self) -> usize {
        self.leaves.ilog2() as usize
    }
}

/// Sets `out` to `left ∘ right`. It may be one of them.
#[inline(always)]
pub(super) fn combine(reducer: &Reducer, left: Span, right: Span, out: Span) -> Result<()> {
    let len = out.len().min(left.len()).min(right.len());
    // SAFETY: all three spans have that many bytes.
    unsafe { reducer.combine(left.start(), right.start(), out.start(), len) }
}

/// Combines an operand from each of `ranks` ranks into `out`, which may be one of them.
#[inline(always)]
pub(super) fn fold(
    reducer: &Reducer,
    ranks: usize,
    operand: impl Fn(usize) -> Span,
    out: Span,
) -> Result<()> {
    if ranks == 2 {
        return combine(reducer, operand(0), operand(1), out);
    }
    fold_many(reducer, Tree::new(ranks), operand, out)
}

#[inline(never)]
fn fold_many(
    reducer: &Reducer,
    tree: Tree,
    operand: impl Fn(usize) -> Span,
    out: Span,
) -> Result<()> {
    by_tiles(reducer, out, tree.levels() + 1, |range, spare| {
        let operand = |rank| operand(rank).part(range.clone());
        fold_tile(reducer, tree, operand, out.part(range.clone()), spare)
    })
}

/// Calls `step` with each tile of `out`, and room for `spares` more tiles of that length.
#[inline]
pub(super) fn by_tiles(
    reducer: &Reducer,
    out: Span,
    spares: usize,
    step: impl Fn(Range<usize>, Span) -> Result<()>,
) -> Result<()> {
    let mut small = MaybeUninit::<[u128; 64]>::uninit();
    let (tile, large, spare);
    if out.len() * spares <= size_of_val(&small) {
        // SAFETY: it lives until we return.
        (tile, spare) = (out.len(), unsafe {
            Span::new(small.as_mut_ptr().cast(), size_of_val(&small))
        });
    } else {
        tile = TILE.next_multiple_of(reducer.unit()).min(out.len());
        large = Packed::temporary(tile * spares)?;
        spare = large.span;
    }
    let mut start = 0;
    while start < out.len() {
        step(start..out.len().min(start + tile), spare)?;
        start += tile;
    }
    Ok(())
}

/// Keeps the result of each finished subtree on a stack, as counting in binary keeps its carries.
#[inline]
fn fold_tile(
    reducer: &Reducer,
    tree: Tree,
    operand: impl Fn(usize) -> Span,
    out: Span,
    spare: Span,
) -> Result<()> {
    let mut stack = SmallVec::<[Span; 8]>::new();
    for leaf in 0..tree.leaves {
        let ranks = tree.ranks_of(leaf);
        if ranks.len() == 2 {
            stack.push(operand(ranks.start));
        }
        let mut right = operand(ranks.end - 1);
        let kept = stack.len() + 1 - ranks.len() - leaf.trailing_ones() as usize;
        while let Some(left) = (stack.len() > kept).then(|| stack.pop()).flatten() {
            let is_last = stack.is_empty() && leaf + 1 == tree.leaves;
            let result = if is_last {
                out
            } else {
                spare.piece(stack.len(), out.len())
            };
            combine(reducer, left, right, result)?;
            right = result;
        }
        stack.push(right);
    }
    out.copy_from(stack[0]);
    Ok(())
}
