//! Collective operations. Each function here describes one; [`Collective`] runs it in any form.
//!
//! An algorithm is an `async fn` on a `team` of ranks. A `call` picks the teams: all ranks, or
//! each host's and then their leaders. A host's ranks `trade` on a shared `board` once their
//! communicator is in steady use (`site`); everything else goes by messages. Each `form` first
//! tries two ways without futures: the `short` one, which is one step of a trade, and a single
//! round of messages, whose `flights` are all that it then has to wait for.

mod allgather;
mod alltoall;
mod bcast;
mod blocks;
mod board;
mod call;
mod cells;
mod climb;
mod compare;
mod flights;
mod form;
mod gather;
mod hosts;
mod neighbor;
mod reduce;
mod reduce_scatter;
mod scan;
mod short;
mod site;
mod span;
mod team;
#[cfg(test)]
mod tests;
mod trade;
mod tree;
mod uneven;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use allgather::allgather;
pub use alltoall::alltoall;
pub use bcast::bcast;
pub use blocks::Blocks;
pub(crate) use blocks::Data;
pub use gather::{gather, gatherv, scatter, scatterv};
use hosts::Spread;
pub use neighbor::{neighbor_allgather, neighbor_alltoall};
pub use reduce::{allreduce, barrier, reduce};
pub use reduce_scatter::{reduce_scatter, reduce_scatter_block};
pub use scan::{exscan, scan};
use site::Site;
pub use team::{Failure, Team};

use crate::p2p::Port;
use crate::request::Request;
use crate::topology::Neighborhood;
use crate::{Result, error};

/// A collective operation with its arguments, ready to run on a communicator.
pub trait Collective: Sized + Send + Sync + 'static {
    /// The blocking form.
    fn run(self, comm: &impl Party) -> Result<()>;

    /// The nonblocking form as a future. It takes its place in the communicator's order at once,
    /// and must then be driven to its end.
    fn future<P: Party>(self, comm: &P) -> impl Future<Output = Result<()>> + Send + use<Self, P>;

    /// The nonblocking form.
    fn start(self, comm: &impl Party) -> Result<Request>;

    /// The persistent form, inactive. It may wait for the other ranks to make theirs.
    fn persistent(self, comm: &impl Party) -> Result<Request>;
}

/// The root of a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// A rank: on an intercommunicator, of the other group.
    Rank(usize),
    /// `MPI_ROOT`: this process, on an intercommunicator.
    Here,
    /// `MPI_PROC_NULL`: another process of this group, on an intercommunicator.
    Elsewhere,
}

/// What collectives need of a communicator. Those under way keep a clone.
pub trait Party: Clone + Send + Sync + 'static {
    /// Where its collectives take place.
    fn venue(&self) -> &Venue;

    /// This rank's neighbours, if it has a topology.
    fn neighborhood(&self) -> Result<&Neighborhood> {
        Err(error!(Topology, "the communicator has no topology"))
    }
}

/// What a communicator keeps for its collectives. It allocates nothing until they are used.
pub struct Venue {
    local: Port,
    remote: Option<Port>,
    spread: OnceLock<Spread>,
    /// The standard has one order for both forms, but programs, mpi4py among them, count on
    /// starting a nonblocking collective on either side of a blocking one.
    blocking: Series,
    nonblocking: Series,
}

/// Collectives that all ranks start in the same order.
#[derive(Default)]
struct Series {
    calls: AtomicU32,
    site: Site,
}

/// Persistent collectives keep their tags for life, so they have a range of their own.
const PERSISTENT: i32 = 1 << 30;
const NONBLOCKING: i32 = 1 << 29;

impl Root {
    /// For an intracommunicator, whose roots have been checked to be ranks.
    #[inline]
    fn rank(self) -> usize {
        match self {
            Self::Rank(rank) => rank,
            Self::Here | Self::Elsewhere => unreachable!("the root is a rank"),
        }
    }
}

impl Party for Arc<Venue> {
    fn venue(&self) -> &Venue {
        self
    }
}

impl Venue {
    /// `local` leads to this process's group, and `remote` to an intercommunicator's other one.
    /// Each needs a context that nothing else uses.
    pub fn new(local: Port, remote: Option<Port>) -> Self {
        Self {
            local,
            remote,
            spread: OnceLock::new(),
            blocking: Series::default(),
            nonblocking: Series::default(),
        }
    }

    /// The port to this process's group.
    #[inline]
    pub fn local(&self) -> &Port {
        &self.local
    }

    /// The port to an intercommunicator's other group.
    #[inline]
    pub fn remote(&self) -> Option<&Port> {
        self.remote.as_ref()
    }

    fn is_on_one_host(&self) -> bool {
        matches!(self.spread(), Ok(Spread::OneHost))
    }

    #[inline]
    fn spread(&self) -> Result<&Spread> {
        match self.spread.get() {
            Some(spread) => Ok(spread),
            None => Spread::of(&self.local).map(|spread| self.spread.get_or_init(|| spread)),
        }
    }
}

impl Series {
    /// A program starts a communicator's collectives one at a time, so counting needs no atomic step.
    #[inline]
    fn next_tag(&self) -> i32 {
        let calls = self.calls.load(Relaxed);
        self.calls.store(calls.wrapping_add(1), Relaxed);
        (calls % NONBLOCKING as u32) as i32
    }
}
