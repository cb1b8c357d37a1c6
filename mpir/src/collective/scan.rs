//! Inclusive and exclusive scans.
//!
//! A communicator's shape alone decides how operands are grouped, so that the bits of a sum do
//! not depend on the vector's length: from the left among a few ranks of one host, else by doubling.

use super::Collective;
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::reduce::Operands;
use super::short::{Short, Take};
use super::span::{Packed, Span};
use super::team::{Batch, Team};
use super::trade::{Give, ONE_STEP, Pieces, Trade};
use super::tree::{by_tiles, combine};
use crate::datatype::Buffer;
use crate::op::{Op, Reducer};
use crate::{Result, ensure};

const FEW_RANKS: usize = 64;
/// A rank combines all earlier operands itself while they come to no more than this.
const FOLD_ALONE: usize = 8 * ONE_STEP;
/// A chain passes on this much at a time, so that its ranks work at once.
const LINK: usize = 64 << 10;

/// `MPI_Scan`. There is no `send` when the operand is in place.
#[inline(always)]
pub fn scan(
    send: Option<Buffer<'_>>,
    recv: Buffer<'_>,
    op: &Op,
) -> Result<impl Collective + use<>> {
    Ok(Scan {
        operands: Operands::new(send, Some(recv), op)?,
        inclusive: true,
    })
}

/// `MPI_Exscan`, which leaves rank 0's `recv` as it is.
#[inline(always)]
pub fn exscan(
    send: Option<Buffer<'_>>,
    recv: Buffer<'_>,
    op: &Op,
) -> Result<impl Collective + use<>> {
    Ok(Scan {
        operands: Operands::new(send, Some(recv), op)?,
        inclusive: false,
    })
}

struct Scan {
    operands: Operands,
    inclusive: bool,
}

impl Algorithm for Scan {
    fn outline(&self, _: &Shape<'_>) -> Outline<'_> {
        self.operands
            .outline(if self.inclusive { "scan" } else { "exscan" })
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        ensure!(
            !shape.is_inter,
            Comm,
            "a scan is not defined on an intercommunicator"
        );
        if self.inclusive || shape.rank > 0 {
            self.operands.check_output()
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn short(&self, rank: usize, size: usize) -> Option<Short<'_>> {
        let short = self.operands.short(size).filter(|_| size <= FEW_RANKS)?;
        let (take, sources) = (
            Take::FoldLeft(&self.operands.reducer),
            0..rank + usize::from(self.inclusive),
        );
        Some(Short {
            publishes: rank + 1 < size,
            sources,
            take,
            ..short
        })
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let (team, reducer) = (&call.all, &self.operands.reducer);
        let result = if self.inclusive || team.rank > 0 {
            self.operands.output()
        } else {
            Buffer::empty()
        };
        let packed = (
            Packed::reading(self.operands.input())?,
            Packed::writing(result)?,
        );
        let (input, output) = (packed.0.span, packed.1.span);
        let is_short = team.size == 2 || input.len().saturating_mul(team.size) <= FOLD_ALONE;
        match team.board_for(reducer.unit()).filter(|_| is_short) {
            _ if team.size > FEW_RANKS || !call.is_on_one_host() => {
                Box::pin(self.by_doubling(team, input, output)).await?
            }
            Some(board) => {
                let give = if team.rank + 1 < team.size {
                    Give::ToAll(input.buffer())
                } else {
                    Give::Nothing
                };
                let count = team.rank + usize::from(self.inclusive);
                let trade = Trade {
                    unit: reducer.unit(),
                    ..Trade::new(give, 0..count, input.len())
                };
                let take = |pieces: &Pieces<'_>| {
                    let [ours, out] = [input, output].map(|span| span.part(pieces.range.clone()));
                    let operand = |rank| {
                        if rank == team.rank {
                            ours
                        } else {
                            pieces.from(rank)
                        }
                    };
                    team.note(fold_left(reducer, count, operand, out));
                };
                team.trade(board, &trade, |_| (), take).await;
            }
            None => Box::pin(self.by_chain(team, input, output)).await?,
        }
        packed.1.deliver(result);
        Ok(())
    }
}

impl Scan {
    async fn by_chain(&self, team: &Team<'_>, input: Span, output: Span) -> Result<()> {
        let reducer = &self.operands.reducer;
        let link = LINK.next_multiple_of(reducer.unit());
        let room = Packed::temporary(2 * link.min(input.len()))?;
        let is_last = team.rank + 1 == team.size;
        for index in 0..input.len().div_ceil(link) {
            let (ours, out) = (input.piece(index, link), output.piece(index, link));
            let [before, spare] = [0, 1].map(|half| room.span.piece(half, ours.len()));
            let mut through = ours;
            if team.rank > 0 {
                team.recv(team.rank - 1, before.buffer()).await;
                through = if self.inclusive { out } else { spare };
                if self.inclusive || !is_last {
                    team.note(combine(reducer, before, ours, through));
                }
            }
            if !is_last {
                team.send(team.rank + 1, through.buffer()).await;
            }
            out.copy_from(if self.inclusive { through } else { before });
        }
        Ok(())
    }

    /// In each round a rank's window of operands, which ends with its own, doubles.
    async fn by_doubling(&self, team: &Team<'_>, input: Span, output: Span) -> Result<()> {
        let (reducer, room) = (&self.operands.reducer, Packed::temporary(2 * input.len())?);
        let [inbox, spare] = [0, 1].map(|half| room.span.piece(half, input.len()));
        let window = if self.inclusive { output } else { spare };
        window.copy_from(input);
        for distance in (0..team.size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let mut batch = Batch::new(team);
            if team.rank + distance < team.size {
                batch.send(team.rank + distance, window.buffer());
            }
            let source = team.rank.checked_sub(distance);
            source
                .into_iter()
                .for_each(|source| batch.recv(source, inbox.buffer()));
            batch.finish().await;
            if source.is_some() {
                team.note(combine(reducer, inbox, window, window));
                match (self.inclusive, distance) {
                    (true, _) => {}
                    (false, 1) => output.copy_from(inbox),
                    (false, _) => team.note(combine(reducer, inbox, output, output)),
                }
            }
        }
        Ok(())
    }
}

/// Combines `count` operands from the left into `out`, which may be the last of them.
#[inline]
pub(super) fn fold_left(
    reducer: &Reducer,
    count: usize,
    operand: impl Fn(usize) -> Span,
    out: Span,
) -> Result<()> {
    match count {
        1 => out.copy_from(operand(0)),
        2 => combine(reducer, operand(0), operand(1), out)?,
        _ => by_tiles(reducer, out, 2, |range, spare| {
            let mut so_far = operand(0).part(range.clone());
            for rank in 1..count {
                let next = if rank + 1 == count {
                    out.part(range.clone())
                } else {
                    spare.piece(rank % 2, range.len())
                };
                combine(reducer, so_far, operand(rank).part(range.clone()), next)?;
                so_far = next;
            }
            Ok(())
        })?,
    }
    Ok(())
}
