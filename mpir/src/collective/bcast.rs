//! Broadcast.

use super::blocks::Data;
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::short::Short;
use super::span::{Packed, Span};
use super::team::{Batch, Team};
use super::trade::{Give, Trade};
use super::{Collective, Root};
use crate::Result;
use crate::datatype::Buffer;

/// Children of a node at each level of the tree, plus one.
const RADIX: usize = 4;
/// From this length on, no rank sends the data more than twice.
const LONG: usize = 128 << 10;

/// `MPI_Bcast`
#[inline]
pub fn bcast(buffer: Buffer<'_>, root: Root) -> impl Collective + use<> {
    Bcast {
        data: buffer.into(),
        root,
    }
}

struct Bcast {
    data: Data,
    root: Root,
}

impl Algorithm for Bcast {
    fn outline(&self, _: &Shape<'_>) -> Outline<'_> {
        Outline {
            name: "broadcast",
            common: Some(self.data.buffer()),
            ..Outline::default()
        }
    }

    fn root(&self) -> Option<Root> {
        Some(self.root)
    }

    #[inline(always)]
    fn short(&self, rank: usize, _: usize) -> Option<Short<'_>> {
        let (data, root) = (Span::of(self.data.buffer())?, self.root.rank());
        let sources = root..root + usize::from(rank != root);
        Some(Short {
            publishes: rank == root,
            sources,
            ..Short::among_all(0, data, data)
        })
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        call.bcast(self.data.buffer(), self.root.rank()).await
    }

    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        let buffer = self.data.buffer();
        match self.root {
            Root::Here => remote.send(0, buffer).await,
            Root::Elsewhere => {}
            Root::Rank(root) => {
                if call.all.rank == 0 {
                    remote.recv(root, buffer).await;
                }
                call.bcast(buffer, 0).await?;
            }
        }
        Ok(())
    }
}

impl Call<'_> {
    /// The data crosses the network once for each host.
    #[inline]
    pub(super) async fn bcast(&self, buffer: Buffer<'_>, root: usize) -> Result<()> {
        let Some(tiers) = self.tiers() else {
            return self.all.bcast(buffer, root).await;
        };
        let (root_host, root_member) = tiers.hosts.locate(root);
        let is_root_host = tiers.number == root_host;
        if is_root_host {
            tiers.host.bcast(buffer, root_member).await?;
        }
        if let Some(leaders) = tiers.leaders {
            leaders.bcast(buffer, root_host).await?;
        }
        if !is_root_host {
            tiers.host.bcast(buffer, 0).await?;
        }
        Ok(())
    }
}

impl Team<'_> {
    #[inline]
    /// Copies the buffer of member `root` to all.
    pub async fn bcast(&self, buffer: Buffer<'_>, root: usize) -> Result<()> {
        let longest = buffer.packed_len();
        if let Some(board) = self.board {
            let (give, sources) = match self.rank == root {
                true => (Give::ToAll(buffer), 0..0),
                false => (Give::Nothing, root..root + 1),
            };
            let trade = Trade::new(give, sources, longest);
            self.trade_into(board, &trade, |_| buffer, None).await;
        } else if longest < LONG || self.size < RADIX {
            Box::pin(self.rooted_at(root).bcast_by_tree(buffer)).await;
        } else {
            Box::pin(self.rooted_at(root).bcast_by_shares(buffer)).await?;
        }
        Ok(())
    }

    async fn bcast_by_tree(self, buffer: Buffer<'_>) {
        let mut reach = 1;
        while reach < self.size && self.rank.is_multiple_of(reach * RADIX) {
            reach *= RADIX;
        }
        if self.rank > 0 {
            self.recv(self.rank - self.rank % (reach * RADIX), buffer)
                .await;
        }
        let mut batch = Batch::new(&self);
        while reach > 1 {
            reach /= RADIX;
            let children = (1..RADIX).map(|digit| self.rank + digit * reach);
            children
                .take_while(|&child| child < self.size)
                .for_each(|child| batch.send(child, buffer));
        }
        batch.finish().await;
    }

    /// Scatters the data, then gathers it everywhere.
    async fn bcast_by_shares(self, buffer: Buffer<'_>) -> Result<()> {
        let packed = if self.rank == 0 {
            Packed::reading(buffer)
        } else {
            Packed::writing(buffer)
        }?;
        let share = packed.span.len().div_ceil(self.size);
        let shares = |ranks: std::ops::Range<usize>| {
            packed.span.part(ranks.start * share..ranks.end * share)
        };
        self.scatter_by_tree(&shares).await;
        self.disseminate(&shares, true).await;
        if self.rank > 0 {
            packed.deliver(buffer);
        }
        Ok(())
    }
}
