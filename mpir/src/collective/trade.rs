//! The one algorithm on a board: members publish their blocks piece by piece, and others take them.

use std::ops::Range;
use std::slice;

use super::blocks::Table;
use super::board::Board;
use super::span::Span;
use super::team::Team;
use crate::datatype::Buffer;

/// Up to this many bytes are published in one step.
pub(super) const ONE_STEP: usize = 8 << 10;
/// When data flows one way, pieces are small enough for readers to start early.
const ONE_WAY_PIECES: Range<usize> = ONE_STEP..32 << 10;
/// When all give and all take, few steps are best; but pieces should stay in L2.
const MUTUAL_PIECE: usize = 128 << 10;
/// When each step costs context switches, it should do much work.
const CROWDED_PIECE: usize = 256 << 10;

/// What a member publishes.
#[derive(Clone, Copy)]
pub(super) enum Give<'a> {
    Nothing,
    ToAll(Buffer<'a>),
    ToEach(Table<'a>),
}

/// One member's part in a trade. All agree on everything but `give` and `sources`.
pub(super) struct Trade<'a> {
    pub give: Give<'a>,
    /// The members whose blocks it takes. It may be among them, but is not waited for.
    pub sources: Range<usize>,
    /// The length of the longest block.
    pub longest: usize,
    /// Blocks are cut at multiples of this.
    pub unit: usize,
    /// Whether givers have a block for each member, not one for all.
    pub personal: bool,
    /// Whether members both give and take.
    pub mutual: bool,
}

/// The same bytes of the block that each source has for this member.
pub(super) struct Pieces<'a> {
    pub range: Range<usize>,
    board: &'a Board,
    personal: bool,
}

impl Pieces<'_> {
    /// Bytes past the end of a shorter block mean nothing.
    #[inline]
    pub fn from(&self, source: usize) -> Span {
        piece_for(self.board, source, self.range.len(), self.personal)
    }
}

impl<'a> Team<'a> {
    /// Its board, if blocks cut at multiples of `unit` can be traded there.
    #[inline]
    pub(super) fn board_for(&self, unit: usize) -> Option<&'a Board> {
        self.board
            .filter(|board| unit.saturating_mul(self.size) <= board.max_piece())
    }

    /// Calls `meanwhile` with each piece's range once ours is out, and `take` once all its
    /// sources' are.
    #[inline]
    pub(super) async fn trade(
        &self,
        board: &Board,
        trade: &Trade<'_>,
        meanwhile: impl Fn(&Range<usize>),
        take: impl Fn(&Pieces<'_>),
    ) {
        let abreast = if trade.personal { self.size - 1 } else { 1 };
        let piece = trade.piece_len(abreast, board);
        let (longest, gives) = (trade.longest, !matches!(trade.give, Give::Nothing));
        let piece_at = |start: usize| start..longest.min(start + piece);
        // Giving one piece ahead, members who are not quite in step need not wait for each other.
        let lead = if trade.mutual && piece < longest {
            piece
        } else {
            0
        };
        let mut start = 0;
        // Even a trade of nothing has a step.
        let end = longest.max(1);
        while start < end + lead {
            if start < end {
                let (range, len) = (piece_at(start), piece_at(start).len() * abreast);
                if gives && !board.has_room(len) && !self.until(|| board.has_room(len)).await {
                    return;
                }
                board.begin_step(len, longest, gives, |out| {
                    self.fill(out, trade.give, &range)
                });
                meanwhile(&range);
            }
            if let Some(range) = start.checked_sub(lead).map(piece_at) {
                let (mut awaited, mut odd_label) = (trade.sources.clone(), None);
                let mut all_in = || board.strike_published(&mut awaited, longest, &mut odd_label);
                if !(board.spin(&mut all_in) || self.until(all_in).await) {
                    return;
                }
                self.check_lengths(odd_label.unwrap_or(longest), longest);
                let len = range.len() * abreast;
                if len > 0 && !trade.sources.is_empty() {
                    take(&Pieces {
                        range,
                        board,
                        personal: trade.personal,
                    });
                }
                // One who gives ahead has not finished the step before the one that we saw.
                let seen = if lead > 0 {
                    0
                } else {
                    others(&trade.sources, self.rank)
                };
                board.end_step(len, seen);
            }
            start += piece;
        }
    }

    /// A trade that stores each other source's block in `blocks`, and `own` as this member's.
    #[inline]
    pub(super) fn trade_into<'b>(
        &self,
        board: &Board,
        trade: &Trade<'_>,
        blocks: impl Fn(usize) -> Buffer<'b> + Copy,
        own: Option<Buffer<'_>>,
    ) -> impl Future<Output = ()> {
        let keep = move |range: &Range<usize>| {
            if let Some(own) = own {
                let block = blocks(self.rank);
                let range = clip(&clip(range, block), own);
                block.copy_range(range.start, own, range.start, range.len());
            }
        };
        let store = move |pieces: &Pieces<'_>| {
            for source in trade.sources.clone().filter(|&source| source != self.rank) {
                let (block, piece) = (blocks(source), pieces.from(source));
                let range = clip(&pieces.range, block);
                block.copy_range(range.start, piece.buffer(), 0, range.len().min(piece.len()));
            }
        };
        self.trade(board, trade, keep, store)
    }

    #[inline(always)]
    fn fill(&self, out: Span, give: Give<'_>, range: &Range<usize>) {
        let copy = |out: Span, block: Buffer<'_>| {
            let range = clip(range, block);
            // SAFETY: the piece is ours alone until it is published.
            let out = unsafe { slice::from_raw_parts_mut(out.start(), range.len().min(out.len())) };
            block.pack_outward(range.start, out);
        };
        match give {
            Give::Nothing => {}
            Give::ToAll(block) => copy(out, block),
            Give::ToEach(blocks) => {
                for taker in (0..self.size).filter(|&taker| taker != self.rank) {
                    copy(
                        out.piece(place(taker, self.rank), range.len()),
                        blocks(taker),
                    );
                }
            }
        }
    }
}

impl<'a> Trade<'a> {
    /// Bytes that flow one way. Other trades are this with some fields changed.
    #[inline]
    pub fn new(give: Give<'a>, sources: Range<usize>, longest: usize) -> Self {
        Self {
            give,
            sources,
            longest,
            unit: 1,
            personal: false,
            mutual: false,
        }
    }

    /// Each of `members` gives, and takes from all.
    #[inline]
    pub fn among_all(give: Give<'a>, members: usize, longest: usize) -> Self {
        let personal = matches!(give, Give::ToEach(_));
        Self {
            personal,
            mutual: true,
            ..Self::new(give, 0..members, longest)
        }
    }

    #[inline]
    fn piece_len(&self, abreast: usize, board: &Board) -> usize {
        if self.longest.saturating_mul(abreast) <= ONE_STEP {
            return self.longest.max(1);
        }
        let len = match (board.crowded, self.mutual) {
            (true, _) => CROWDED_PIECE,
            (false, true) => MUTUAL_PIECE,
            (false, false) => {
                (self.longest / 3 + 64).clamp(ONE_WAY_PIECES.start, ONE_WAY_PIECES.end)
            }
        };
        ((len.min(board.max_piece() / abreast) & !63) / self.unit).max(1) * self.unit
    }
}

/// The `len` bytes that `source` has published for this member.
#[inline(always)]
pub(super) fn piece_for(board: &Board, source: usize, len: usize, personal: bool) -> Span {
    match personal {
        true => board
            .piece(source, len * (board.members() - 1))
            .piece(place(board.member(), source), len),
        false => board.piece(source, len),
    }
}

/// How many of `sources` are not `member`.
#[inline(always)]
pub(super) fn others(sources: &Range<usize>, member: usize) -> usize {
    sources.len() - usize::from(sources.contains(&member))
}

/// The index of `taker`'s piece among those of `giver`, who publishes none for itself.
#[inline]
fn place(taker: usize, giver: usize) -> usize {
    taker - usize::from(taker > giver)
}

#[inline]
fn clip(range: &Range<usize>, block: Buffer<'_>) -> Range<usize> {
    range.start.min(block.packed_len())..range.end.min(block.packed_len())
}
