//! Reduce-scatter, with equal blocks or not.

use super::Collective;
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::gather::Flow;
use super::reduce::Operands;
use super::short::Short;
use super::span::{Offsets, Packed, Span, offsets};
use super::team::Team;
use super::tree::{self, Takers};
use crate::datatype::Buffer;
use crate::op::Op;
use crate::{Result, ensure};

/// Blocks go straight to their ranks when they are this long on average, or the ranks this few.
const LONG: usize = 8 << 10;
const FEW_RANKS: usize = 3;

/// `MPI_Reduce_scatter_block`. `send` holds a block for each rank; without it, `recv` does.
#[inline(always)]
pub fn reduce_scatter_block(
    send: Option<Buffer<'_>>,
    recv: Buffer<'_>,
    op: &Op,
) -> Result<impl Collective + use<>> {
    Ok(ReduceScatter {
        operands: Operands::new(send, Some(recv), op)?,
        starts: None,
    })
}

/// `MPI_Reduce_scatter`. `send` holds all of `counts`; without it, `recv` does.
#[inline(always)]
pub fn reduce_scatter(
    send: Option<Buffer<'_>>,
    recv: Buffer<'_>,
    counts: &[usize],
    op: &Op,
) -> Result<impl Collective + use<>> {
    let starts = Some(offsets(counts.iter().copied()));
    Ok(ReduceScatter {
        operands: Operands::new(send, Some(recv), op)?,
        starts,
    })
}

struct ReduceScatter {
    operands: Operands,
    /// The first item of each rank's block, and the total; `None` for equal blocks.
    starts: Option<Offsets>,
}

impl ReduceScatter {
    /// The items of `rank`'s block.
    #[inline(always)]
    fn items(&self, rank: usize, ranks: usize) -> std::ops::Range<usize> {
        match &self.starts {
            Some(starts) => starts[rank]..starts[rank + 1],
            None => {
                let count = self.operands.input().count() / ranks;
                rank * count..(rank + 1) * count
            }
        }
    }

    /// `rank`'s block of a packed vector.
    #[inline]
    fn block(&self, all: Span, rank: usize, ranks: usize) -> Span {
        let (items, size) = (
            self.items(rank, ranks),
            self.operands.input().datatype().size(),
        );
        all.part(items.start * size..items.end * size)
    }

    #[inline]
    fn result(&self, team: &Team<'_>) -> Buffer<'_> {
        self.operands
            .output()
            .slice(0, self.items(team.rank, team.size).len())
    }

    /// Gathers every rank's block for this one, and combines them here.
    async fn directly(&self, team: &Team<'_>, input: Span, output: Span) -> Result<()> {
        let block = |rank| self.block(input, rank, team.size);
        let inbox = Packed::temporary(output.len() * team.size)?;
        let operand = |rank| {
            if rank == team.rank {
                block(rank)
            } else {
                inbox.span.piece(rank, output.len())
            }
        };
        team.pairwise(
            &|rank| block(rank).buffer(),
            &|rank| operand(rank).buffer(),
            false,
        )
        .await;
        tree::fold(&self.operands.reducer, team.size, operand, output)
    }

    /// Reduces the whole vector everywhere: twice the least traffic, but few messages.
    async fn wholly(&self, call: &Call<'_>, input: Span, output: Span) -> Result<()> {
        let all = Packed::temporary(input.len())?;
        call.reduce(&self.operands.reducer, input, all.span, Takers::All)
            .await?;
        output.copy_from(self.block(all.span, call.all.rank, call.all.size));
        Ok(())
    }
}

impl Algorithm for ReduceScatter {
    fn outline(&self, _: &Shape<'_>) -> Outline<'_> {
        Outline {
            counts: self.starts.as_deref().unwrap_or_default(),
            ..self.operands.outline("reduce-scatter")
        }
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        shape.allow_in_place(self.operands.send.is_none())?;
        let (ranks, given) = (
            shape.size,
            self.starts
                .as_ref()
                .map_or(shape.size, |starts| starts.len() - 1),
        );
        ensure!(
            given == ranks,
            Arg,
            "there are {given} counts for {ranks} ranks"
        );
        let (total, wanted) = (
            self.operands.input().count(),
            self.items(ranks - 1, ranks).end,
        );
        ensure!(
            total == wanted,
            Count,
            "the operand has {total} items, but the blocks come to {wanted}"
        );
        let (room, ours) = (
            self.operands.output().count(),
            self.items(shape.rank, ranks).len(),
        );
        ensure!(
            room >= ours,
            Count,
            "the result has {ours} items, but room for {room}"
        );
        Ok(())
    }

    #[inline(always)]
    fn short(&self, rank: usize, size: usize) -> Option<Short<'_>> {
        let short = self.operands.short(size)?;
        if let Some(starts) = &self.starts {
            // In place, the result could overlap this rank's own block.
            let item = self.operands.send.as_ref()?.buffer().datatype().size();
            let most = starts.windows(2).map(|pair| pair[1] - pair[0]).max()?;
            return Some(Short {
                len: most * item,
                personal: true,
                cuts: Some((starts, item)),
                out: short.out.part(0..self.items(rank, size).len() * item),
                ..short
            });
        }
        // In place, the buffer holds the whole operand.
        let len = if self.operands.send.is_some() {
            short.out.len()
        } else {
            short.len / size
        };
        (len * size == short.len).then(|| Short {
            len,
            personal: true,
            out: short.out.part(0..len),
            ..short
        })
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let (team, reducer, result) = (&call.all, &self.operands.reducer, self.result(&call.all));
        let (input, output) = (
            Packed::reading(self.operands.input())?,
            Packed::writing(result)?,
        );
        let block = |rank| self.block(input.span, rank, team.size);
        // In place, the result's memory holds lower ranks' operands until the end, and programs
        // count on the rest of the buffer staying as it is.
        let is_taken = self.operands.send.is_none() && team.rank > 0;
        let aside = is_taken
            .then(|| Packed::temporary(output.span.len()))
            .transpose()?;
        let first = match &aside {
            Some(aside) => aside.span,
            None if self.operands.send.is_none() => block(0),
            None => output.span,
        };
        let longest = (0..team.size)
            .map(|rank| block(rank).len())
            .max()
            .unwrap_or(0);
        let mean = input.span.len() / team.size;
        if let Some(board) = team.board_for(reducer.unit()) {
            team.fold_shares(board, reducer, &block, longest, first)
                .await;
        } else if call.tiers_for(reducer).is_none()
            && (team.size <= FEW_RANKS || (mean >= LONG && longest <= 2 * mean))
        {
            Box::pin(self.directly(team, input.span, first)).await?;
        } else {
            Box::pin(self.wholly(call, input.span, first)).await?;
        }
        output.span.copy_from(first);
        output.deliver(result);
        Ok(())
    }

    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        let (team, input) = (&call.all, Packed::reading(self.operands.input())?);
        let all = Packed::temporary(if team.rank == 0 { input.span.len() } else { 0 })?;
        call.reduce_across(remote, &self.operands.reducer, input.span, all.span)
            .await?;
        let blocks = |rank| self.block(all.span, rank, team.size).buffer();
        team.rooted_directly(Flow::Scatter, Some(self.result(team)), &blocks, 0)
            .await;
        Ok(())
    }
}
