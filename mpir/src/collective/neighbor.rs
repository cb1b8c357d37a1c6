//! Neighbourhood collectives, over a communicator's topology.

use super::blocks::{Blocks, Data};
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::team::Batch;
use super::{Collective, Party};
use crate::Result;
use crate::datatype::Buffer;
use crate::topology::Neighborhood;

/// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`.
#[inline(always)]
pub fn neighbor_allgather(send: Buffer<'_>, recv: Blocks) -> impl Collective + use<> {
    Exchange {
        send: Outgoing::ToAll(send.into()),
        recv,
    }
}

/// `MPI_Neighbor_alltoall`, `MPI_Neighbor_alltoallv` and `MPI_Neighbor_alltoallw`.
#[inline(always)]
pub fn neighbor_alltoall(send: Blocks, recv: Blocks) -> impl Collective {
    Exchange {
        send: Outgoing::ToEach(send),
        recv,
    }
}

struct Exchange {
    send: Outgoing,
    recv: Blocks,
}

enum Outgoing {
    ToAll(Data),
    ToEach(Blocks),
}

impl Exchange {
    #[inline(always)]
    fn block_for(&self, index: usize) -> Buffer<'_> {
        match &self.send {
            Outgoing::ToAll(data) => data.buffer(),
            Outgoing::ToEach(blocks) => blocks.get(index),
        }
    }

    /// Messages between two ranks match in order, and what goes down a grid's axis comes from above.
    #[inline(always)]
    fn received(&self, neighbors: &Neighborhood, turn: usize) -> Option<(usize, Buffer<'_>)> {
        let index = turn ^ usize::from(neighbors.paired);
        Some((neighbors.sources[index]?, self.recv.get(index)))
    }
}

impl Algorithm for Exchange {
    fn outline(&self, shape: &Shape<'_>) -> Outline<'_> {
        let Ok(neighbors) = shape.topology.neighbors() else {
            return Outline::default();
        };
        let name = match self.send {
            Outgoing::ToAll(_) => "neighbour allgather",
            Outgoing::ToEach(_) => "neighbour alltoall",
        };
        Outline {
            name,
            sent: (neighbors.destinations.iter().enumerate())
                .filter_map(|(index, &rank)| Some((rank?, self.block_for(index))))
                .collect(),
            received: (0..neighbors.sources.len())
                .filter_map(|turn| self.received(neighbors, turn))
                .collect(),
            ..Outline::default()
        }
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        let neighbors = shape.topology.neighbors()?;
        if let Outgoing::ToEach(blocks) = &self.send {
            blocks.check(neighbors.destinations.len())?;
        }
        self.recv.check(neighbors.sources.len())
    }

    fn uses_board(&self) -> bool {
        false
    }

    #[inline(always)]
    fn round(&self, comm: &impl Party, batch: &mut Batch<'_>) -> bool {
        let neighbors = comm.neighborhood().expect("the topology has been checked");
        for (index, &rank) in neighbors.destinations.iter().enumerate() {
            let Some(rank) = rank else { continue };
            // As along a periodic axis of two ranks.
            if index % 2 == 0 && neighbors.destinations.get(index + 1) == Some(&Some(rank)) {
                batch.team.port().pair_next(rank);
            }
            batch.send(rank, self.block_for(index));
        }
        for index in 0..neighbors.sources.len() {
            if let Some((rank, data)) = self.received(neighbors, index) {
                batch.recv(rank, data);
            }
        }
        true
    }

    async fn within(&self, _: &Call<'_>) -> Result<()> {
        unreachable!("it is always a round")
    }
}
