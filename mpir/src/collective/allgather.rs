//! Allgather, with equal blocks or not.

use std::ops::Range;

use super::Collective;
use super::blocks::{Blocks, Data, Table};
use super::call::{Algorithm, Call, Shape, Tiers};
use super::compare::Outline;
use super::gather::{Flow, Stretches};
use super::short::{Short, Take};
use super::span::{Offsets, Packed, Span, offsets};
use super::team::{Batch, Team};
use super::trade::{Give, Trade};
use crate::Result;
use crate::datatype::Buffer;

/// Blocks go straight to each rank when they are this long on average, or the ranks this few.
const LONG: usize = 32 << 10;
const FEW_RANKS: usize = 3;

/// `MPI_Allgather` and `MPI_Allgatherv`. There is no `send` when the rank's block is in place.
#[inline]
pub fn allgather(send: Option<Buffer<'_>>, recv: Blocks) -> impl Collective + use<> {
    Allgather {
        send: send.map(Data::from),
        recv,
    }
}

struct Allgather {
    send: Option<Data>,
    recv: Blocks,
}

impl Algorithm for Allgather {
    fn outline(&self, shape: &Shape<'_>) -> Outline<'_> {
        let own = (self.send.as_ref()).map_or_else(|| self.recv.get(shape.rank), Data::buffer);
        Outline {
            name: "allgather",
            sent: (0..shape.peers).map(|peer| (peer, own)).collect(),
            received: self.recv.side(shape.peers),
            ..Outline::default()
        }
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        shape.allow_in_place(self.send.is_none())?;
        self.recv.check(shape.peers)
    }

    #[inline(always)]
    fn short(&self, rank: usize, size: usize) -> Option<Short<'_>> {
        let (take, out, len, place) = match self.recv.span(size) {
            Some((all, len)) => (Take::Store, all, len, all.piece(rank, len)),
            None => {
                let (len, place) = (self.recv.longest_run()?, Span::of(self.recv.get(rank))?);
                (Take::Place(&self.recv), Span::EMPTY, len, place)
            }
        };
        let own = (self.send.as_ref()).map_or(Some(place), |own| Span::of(own.buffer()))?;
        (own.len() == place.len()).then(|| Short {
            len,
            take,
            ..Short::among_all(size, own, out)
        })
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let (own, blocks): (_, Table<'_>) = (self.send.as_ref().map(Data::buffer), &|rank| {
            self.recv.get(rank)
        });
        match call.tiers() {
            Some(tiers) => {
                Box::pin(by_host(tiers, own.unwrap_or(blocks(call.all.rank)), blocks)).await
            }
            None => call.all.allgather(own, blocks).await,
        }
    }

    /// Each group's first rank gathers the other group's blocks, and broadcasts them.
    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        let offsets = offsets((0..remote.size).map(|rank| self.recv.get(rank).packed_len()));
        let all = Packed::temporary(offsets[remote.size])?;
        let packed = |rank: usize| all.span.part(offsets[rank]..offsets[rank + 1]).buffer();
        let mut batch = Batch::new(&remote);
        let own = self
            .send
            .iter()
            .map(Data::buffer)
            .filter(|own| own.packed_len() > 0);
        own.for_each(|own| batch.send(0, own));
        if call.all.rank == 0 {
            remote.serve(Flow::Gather, &packed, None).await;
        }
        batch.finish().await;
        call.bcast(all.span.buffer(), 0).await?;
        (0..remote.size).for_each(|rank| remote.copy(packed(rank), self.recv.get(rank)));
        Ok(())
    }
}

/// Each block crosses the network once for each host.
async fn by_host(tiers: Tiers<'_>, own: Buffer<'_>, blocks: Table<'_>) -> Result<()> {
    let Tiers {
        hosts,
        host,
        leaders,
        number,
    } = tiers;
    let in_order = || hosts.ranks.iter().map(|&rank| blocks(rank as usize));
    let offsets = offsets(in_order().map(Buffer::packed_len));
    let all = Packed::temporary(offsets[hosts.ranks.len()])?;
    let stretch = |places: Range<usize>| all.span.part(offsets[places.start]..offsets[places.end]);
    let packed = |place: usize| stretch(place..place + 1).buffer();
    host.rooted_directly(
        Flow::Gather,
        Some(own),
        &|member| packed(hosts.start(number) + member),
        0,
    )
    .await;
    if let Some(leaders) = leaders {
        leaders
            .disseminate(
                &|some| stretch(hosts.start(some.start)..hosts.start(some.end)),
                false,
            )
            .await;
    }
    host.bcast(all.span.buffer(), 0).await?;
    in_order()
        .enumerate()
        .for_each(|(place, block)| host.copy(packed(place), block));
    Ok(())
}

impl Team<'_> {
    /// Without `own`, this member's block is in place.
    #[inline]
    pub async fn allgather(&self, own: Option<Buffer<'_>>, blocks: Table<'_>) -> Result<()> {
        let lens = || (0..self.size).map(|rank| blocks(rank).packed_len());
        let mine = own.unwrap_or_else(|| blocks(self.rank));
        if let Some(board) = self.board {
            self.check_lengths(mine.packed_len(), blocks(self.rank).packed_len());
            let longest = lens().max().unwrap_or(0);
            let trade = Trade::among_all(Give::ToAll(mine), self.size, longest);
            self.trade_into(board, &trade, blocks, own).await;
        } else if self.size <= FEW_RANKS || lens().sum::<usize>() / self.size >= LONG {
            Box::pin(self.pairwise(&|_| mine, blocks, own.is_some())).await;
        } else {
            Box::pin(self.allgather_packed(mine, blocks, offsets(lens()))).await?;
        }
        Ok(())
    }

    async fn allgather_packed(
        &self,
        mine: Buffer<'_>,
        blocks: Table<'_>,
        offsets: Offsets,
    ) -> Result<()> {
        let all = Packed::temporary(offsets[self.size])?;
        let stretch = |ranks: Range<usize>| all.span.part(offsets[ranks.start]..offsets[ranks.end]);
        self.copy(mine, stretch(self.rank..self.rank + 1).buffer());
        self.disseminate(&stretch, false).await;
        (0..self.size).for_each(|rank| self.copy(stretch(rank..rank + 1).buffer(), blocks(rank)));
        Ok(())
    }

    /// Starting with its own block, each member doubles what it holds in every round.
    /// With `first_has_all`, rank 0's blocks are only read.
    pub(super) async fn disseminate(&self, stretch: Stretches<'_>, first_has_all: bool) {
        let size = self.size;
        let around = |first: usize, count: usize| {
            let parts = [
                first..size.min(first + count),
                0..(first + count).saturating_sub(size),
            ];
            parts
                .into_iter()
                .map(stretch)
                .filter(|part| part.len() > 0)
                .map(|part| part.buffer())
        };
        let mut held = 1;
        while held < size {
            let count = held.min(size - held);
            let (to, from) = ((self.rank + size - held) % size, (self.rank + held) % size);
            let mut batch = Batch::new(self);
            if !(first_has_all && self.rank == 0) {
                around(from, count).for_each(|part| batch.recv(from, part));
            }
            if !(first_has_all && to == 0) {
                around(self.rank, count).for_each(|part| batch.send(to, part));
            }
            batch.finish().await;
            held += count;
        }
    }
}
