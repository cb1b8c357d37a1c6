//! Neighbourhood collectives, over a communicator's topology.

use super::Collective;
use super::blocks::{Blocks, Data};
use super::call::{Algorithm, Call, Shape, Topology};
use super::compare::Outline;
use super::team::Batch;
use crate::Result;
use crate::datatype::Buffer;
use crate::topology::Neighborhood;

/// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`.
pub fn neighbor_allgather(send: Buffer<'_>, recv: Blocks) -> impl Collective + use<> {
    Exchange {
        send: Outgoing::ToAll(send.into()),
        recv,
    }
}

/// `MPI_Neighbor_alltoall`, `MPI_Neighbor_alltoallv` and `MPI_Neighbor_alltoallw`.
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
    #[inline]
    fn sent(&self, neighbors: &Neighborhood) -> impl Iterator<Item = (usize, Buffer<'_>)> {
        let destinations = neighbors.destinations.iter().enumerate();
        destinations.filter_map(|(index, &rank)| match &self.send {
            Outgoing::ToAll(data) => Some((rank?, data.buffer())),
            Outgoing::ToEach(blocks) => Some((rank?, blocks.get(index))),
        })
    }

    /// Messages between two ranks match in order, and what goes down a grid's axis comes from above.
    #[inline]
    fn received(&self, neighbors: &Neighborhood) -> impl Iterator<Item = (usize, Buffer<'_>)> {
        let order = (0..neighbors.sources.len()).map(|index| index ^ usize::from(neighbors.paired));
        order.filter_map(|index| Some((neighbors.sources[index]?, self.recv.get(index))))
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
            sent: self.sent(neighbors).collect(),
            received: self.received(neighbors).collect(),
            ..Outline::default()
        }
    }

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
    fn round(&self, topology: &dyn Topology, batch: &mut Batch<'_>) -> bool {
        let neighbors = topology.neighbors().expect("the topology has been checked");
        batch.send_each(self.sent(neighbors));
        (self.received(neighbors)).for_each(|(rank, data)| batch.recv(rank, data));
        true
    }

    async fn within(&self, _: &Call<'_>) -> Result<()> {
        unreachable!("it is always a round")
    }
}
