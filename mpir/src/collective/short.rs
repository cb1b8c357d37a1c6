//! The short way for a collective whose contiguous data fits one step on the board.
//!
//! It publishes and reads exactly what the general trade would, so each rank may take it or not.
//! What it saves is the futures, and for a nonblocking call that finishes at once the request too.

use std::ops::Range;
use std::slice;

use mpid_api::copy_outward;

use super::blocks::Blocks;
use super::board::Board;
use super::scan::fold_left;
use super::span::Span;
use super::team::mismatch;
use super::trade::{ONE_STEP, others, piece_for};
use super::tree;
use crate::Result;
use crate::engine::yield_if_cheap;
use crate::op::Reducer;
use crate::p2p::Port;

/// Crowded ranks mostly need one turn each. Until then, polling the device would only delay them.
const YIELDS: u32 = 3;

/// One member's part, for blocks of at most `len` bytes.
#[derive(Clone)]
pub(super) struct Short<'a> {
    pub len: usize,
    /// Whether givers have a block for each member, end to end, and not one for all.
    pub personal: bool,
    /// What this member gives, to itself too if it is among its sources.
    pub gift: Span,
    /// Where the items of each personal block start, and their size, if the blocks are uneven.
    pub cuts: Option<(&'a [usize], usize)>,
    /// Whether any other member takes it.
    pub publishes: bool,
    pub sources: Range<usize>,
    pub take: Take<'a>,
    pub out: Span,
}

/// What becomes of the sources' blocks.
#[derive(Clone, Copy)]
pub(super) enum Take<'a> {
    /// They are stored end to end.
    Store,
    /// Each is stored in its place, which is contiguous.
    Place(&'a Blocks),
    /// They are combined along the team's tree.
    Fold(&'a Reducer),
    FoldLeft(&'a Reducer),
}

impl Short<'_> {
    /// Everyone gives `gift` to all, and takes from all. Others are this with some fields changed.
    #[inline(always)]
    pub fn among_all(members: usize, gift: Span, out: Span) -> Self {
        Self {
            len: gift.len(),
            personal: false,
            gift,
            cuts: None,
            publishes: true,
            sources: 0..members,
            take: Take::Store,
            out,
        }
    }

    /// Publishes, and answers `true`, unless the blocks are too long or there is no room.
    #[inline(always)]
    pub fn begin(&self, board: &Board) -> bool {
        let published = self.published_len(board);
        if self.len.saturating_mul(board.members()) > ONE_STEP
            || (self.publishes && !board.has_room(published))
        {
            return false;
        }
        board.begin_step(
            published,
            self.len,
            self.publishes,
            #[inline(always)]
            |room| self.fill(room, board.member()),
        );
        true
    }

    /// Ends the step, if its sources publish within a moment, or with `may_yield` a few turns of the CPU.
    #[inline(always)]
    pub fn try_end(&self, board: &Board, may_yield: bool) -> Option<Result<()>> {
        let (mut awaited, mut odd_label) = (self.sources.clone(), None);
        let mut yields_left = if may_yield && board.crowded {
            YIELDS
        } else {
            0
        };
        while !board.spin(
            #[inline(always)]
            || board.strike_published(&mut awaited, self.len, &mut odd_label),
        ) {
            yields_left = yields_left.checked_sub(1).filter(|_| yield_if_cheap())?;
        }
        Some(self.end(board, odd_label))
    }

    pub async fn end_later(&self, board: &Board, port: &Port) -> Result<()> {
        let (mut awaited, mut odd_label) = (self.sources.clone(), None);
        port.until(|| board.strike_published(&mut awaited, self.len, &mut odd_label))
            .await?;
        self.end(board, odd_label)
    }

    #[inline(always)]
    fn end(&self, board: &Board, odd_label: Option<usize>) -> Result<()> {
        let result = match odd_label {
            Some(label) => Err(mismatch(label, self.len)),
            None if self.len == 0 || self.sources.is_empty() => Ok(()),
            None => self.take(board),
        };
        board.end_step(
            self.published_len(board),
            others(&self.sources, board.member()),
        );
        result
    }

    #[inline(always)]
    fn take(&self, board: &Board) -> Result<()> {
        let count = self.sources.len();
        match self.take {
            Take::Store => {
                for source in self.sources.clone() {
                    let place = self.out.piece(source - self.sources.start, self.len);
                    place.copy_from(self.block(board, source));
                }
                Ok(())
            }
            Take::Place(blocks) => {
                for source in self.sources.clone() {
                    let place = Span::of(blocks.get(source)).unwrap_or(Span::EMPTY);
                    place.copy_from(self.block(board, source));
                }
                Ok(())
            }
            Take::Fold(reducer) | Take::FoldLeft(reducer) if count == 2 => {
                let (left, right) = (self.block(board, 0), self.block(board, 1));
                tree::combine(reducer, left, right, self.out)
            }
            Take::Fold(_) | Take::FoldLeft(_) if count == 1 => {
                self.out.copy_from(self.block(board, 0));
                Ok(())
            }
            _ => self.clone().fold_many(board),
        }
    }

    #[inline(never)]
    fn fold_many(self, board: &Board) -> Result<()> {
        let (count, block) = (self.sources.len(), |source| self.block(board, source));
        match self.take {
            Take::Fold(reducer) => tree::fold(reducer, count, block, self.out),
            Take::FoldLeft(reducer) => fold_left(reducer, count, block, self.out),
            Take::Store | Take::Place(_) => unreachable!("these combine nothing"),
        }
    }

    /// What `source` has for this member.
    #[inline(always)]
    fn block(&self, board: &Board, source: usize) -> Span {
        match (source == board.member(), self.personal) {
            (true, true) => self.gift_for(source),
            (true, false) => self.gift,
            (false, personal) => piece_for(board, source, self.len, personal),
        }
    }

    #[inline(always)]
    fn fill(&self, room: Span, member: usize) {
        if !self.personal {
            return export(self.gift, room);
        }
        if self.cuts.is_some() {
            for place in 0..self.sources.len() - 1 {
                let taker = place + usize::from(place >= member);
                export(self.gift_for(taker), room.piece(place, self.len));
            }
            return;
        }
        let (ours, after) = (member * self.len, (member + 1) * self.len);
        export(self.gift.part(0..ours), room);
        export(
            self.gift.part(after..usize::MAX),
            room.part(ours..usize::MAX),
        );
    }

    #[inline(always)]
    fn gift_for(&self, taker: usize) -> Span {
        match self.cuts {
            None => self.gift.piece(taker, self.len),
            Some((starts, size)) => self
                .gift
                .part(starts[taker] * size..starts[taker + 1] * size),
        }
    }

    #[inline(always)]
    fn published_len(&self, board: &Board) -> usize {
        self.len.saturating_mul(if self.personal {
            board.members() - 1
        } else {
            1
        })
    }
}

#[inline(always)]
fn export(from: Span, room: Span) {
    let len = from.len().min(room.len());
    if len > 0 {
        // SAFETY: both spans have that many bytes, and the room is ours alone until it is published.
        unsafe {
            copy_outward(
                slice::from_raw_parts(from.start(), len),
                slice::from_raw_parts_mut(room.start(), len),
            )
        }
    }
}
