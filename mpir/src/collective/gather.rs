//! Gather and scatter, which are each other's reverse.

use std::ops::Range;

use super::blocks::{Blocks, Data, Table};
use super::board::Board;
use super::call::{Algorithm, Call, Shape};
use super::compare::Outline;
use super::short::Short;
use super::span::{Packed, Span};
use super::team::{Batch, Team};
use super::trade::{Give, Trade};
use super::{Collective, Party, Root};
use crate::datatype::Buffer;
use crate::{Result, ensure};

/// Blocks up to this length are forwarded along a tree, in teams larger than this.
const SHORT: usize = 2 << 10;
const FEW_RANKS: usize = 8;
/// In a larger team, so are short blocks of uneven lengths. On one host, a hop costs more than
/// many messages.
const FEW_UNEVEN: usize = 16;
const FEW_UNEVEN_ON_A_HOST: usize = 128;

/// `MPI_Gather`. Only the root has `recv`, and it has no `send` when its block is in place.
#[inline(always)]
pub fn gather(
    send: Option<Buffer<'_>>,
    recv: Option<Blocks>,
    root: Root,
) -> impl Collective + use<> {
    Rooted::new(Flow::Gather, true, send, recv, root)
}

/// `MPI_Gatherv`, with arguments as for [`gather`].
#[inline(always)]
pub fn gatherv(
    send: Option<Buffer<'_>>,
    recv: Option<Blocks>,
    root: Root,
) -> impl Collective + use<> {
    Rooted::new(Flow::Gather, false, send, recv, root)
}

/// `MPI_Scatter`. Only the root has `send`, and it has no `recv` when its block stays in place.
#[inline(always)]
pub fn scatter(
    send: Option<Blocks>,
    recv: Option<Buffer<'_>>,
    root: Root,
) -> impl Collective + use<> {
    Rooted::new(Flow::Scatter, true, recv, send, root)
}

/// `MPI_Scatterv`, with arguments as for [`scatter`].
#[inline(always)]
pub fn scatterv(
    send: Option<Blocks>,
    recv: Option<Buffer<'_>>,
    root: Root,
) -> impl Collective + use<> {
    Rooted::new(Flow::Scatter, false, recv, send, root)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Gather,
    Scatter,
}

/// Gives the packed blocks of some consecutive ranks.
pub(super) type Stretches<'a> = &'a (dyn Fn(Range<usize>) -> Span + Sync);

struct Rooted {
    flow: Flow,
    /// Whether every rank knows that all blocks have one length.
    even: bool,
    own: Option<Data>,
    blocks: Option<Blocks>,
    root: Root,
}

impl Rooted {
    #[inline(always)]
    fn new(
        flow: Flow,
        even: bool,
        own: Option<Buffer<'_>>,
        blocks: Option<Blocks>,
        root: Root,
    ) -> Self {
        Self {
            flow,
            even,
            own: own.map(Data::from),
            blocks,
            root,
        }
    }

    #[inline(always)]
    fn block(&self, rank: usize) -> Buffer<'_> {
        self.blocks
            .as_ref()
            .map_or(Buffer::empty(), |blocks| blocks.get(rank))
    }
}

impl Algorithm for Rooted {
    fn outline(&self, shape: &Shape<'_>) -> Outline<'_> {
        let root = match self.root {
            Root::Rank(root) => root,
            Root::Here | Root::Elsewhere => 0,
        };
        let own = self.own.iter().map(|own| (root, own.buffer())).collect();
        let blocks = self.blocks.as_ref().filter(|_| shape.is_root(self.root));
        let mut all = blocks.map(|it| it.side(shape.peers)).unwrap_or_default();
        all.retain(|block| block.0 != root || self.own.is_some() || shape.is_inter);
        let (names, sent, received) = match self.flow {
            Flow::Gather => (["gatherv", "gather"], own, all),
            Flow::Scatter => (["scatterv", "scatter"], all, own),
        };
        Outline {
            name: names[usize::from(self.even)],
            sent,
            received,
            ..Outline::default()
        }
    }

    fn root(&self) -> Option<Root> {
        Some(self.root)
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        if shape.is_root(self.root) {
            ensure!(
                self.blocks.is_some(),
                Buffer,
                "the root has no buffer for all the blocks"
            );
            return (self.blocks.as_ref()).map_or(Ok(()), |blocks| blocks.check(shape.peers));
        }
        ensure!(
            self.own.is_some() || self.root == Root::Elsewhere,
            Buffer,
            "only the root may use MPI_IN_PLACE"
        );
        Ok(())
    }

    fn uses_board(&self) -> bool {
        self.even
    }

    #[inline(always)]
    fn short(&self, rank: usize, size: usize) -> Option<Short<'_>> {
        let (root, personal) = (self.root.rank(), self.flow == Flow::Scatter);
        let own = Span::of(self.own.as_ref()?.buffer())?;
        let base = Short {
            personal,
            ..Short::among_all(size, own, own)
        };
        if rank != root {
            let sources = root..root + usize::from(personal);
            return Some(Short {
                publishes: !personal,
                sources,
                ..base
            });
        }
        let (all, _) = self
            .blocks
            .as_ref()?
            .span(size)
            .filter(|&(_, len)| len == own.len())?;
        Some(match self.flow {
            Flow::Gather => Short {
                publishes: false,
                out: all,
                ..base
            },
            Flow::Scatter => Short {
                gift: all,
                sources: root..root + 1,
                ..base
            },
        })
    }

    #[inline(always)]
    fn round(&self, comm: &impl Party, batch: &mut Batch<'_>) -> bool {
        let is_few = |size| {
            size <= FEW_UNEVEN || (size <= FEW_UNEVEN_ON_A_HOST && comm.venue().is_on_one_host())
        };
        let is_round = !self.even && is_few(batch.team.size);
        if is_round {
            let own = self.own.as_ref().map(Data::buffer);
            batch.rooted(
                self.flow,
                own,
                #[inline(always)]
                |rank| self.block(rank),
                self.root.rank(),
            );
        }
        is_round
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let (team, root, own) = (
            &call.all,
            self.root.rank(),
            self.own.as_ref().map(Data::buffer),
        );
        let blocks: Table<'_> = &|rank| self.block(rank);
        if !self.even {
            return Box::pin(team.rooted_by_slots(self.flow, own, blocks, root)).await;
        }
        let len = own
            .filter(|_| team.rank != root)
            .unwrap_or_else(|| blocks(root))
            .packed_len();
        match team.board {
            Some(board) => {
                team.rooted_on_board(board, self.flow, own, blocks, root, len)
                    .await
            }
            None if len > SHORT || team.size <= FEW_RANKS => {
                team.rooted_directly(self.flow, own, blocks, root).await
            }
            None => Box::pin(team.rooted_by_tree(self.flow, own, blocks, root, len)).await?,
        }
        Ok(())
    }

    async fn between(&self, _: &Call<'_>, remote: Team<'_>) -> Result<()> {
        match (self.root, &self.own) {
            (Root::Here, _) => {
                remote
                    .serve(self.flow, &|rank| self.block(rank), None)
                    .await
            }
            (Root::Rank(root), Some(own)) => remote.visit(self.flow, own.buffer(), root).await,
            _ => {}
        }
        Ok(())
    }
}

impl Batch<'_> {
    /// One message between the root and each other rank.
    #[inline(always)]
    fn rooted<'b>(
        &mut self,
        flow: Flow,
        own: Option<Buffer<'_>>,
        blocks: impl Fn(usize) -> Buffer<'b>,
        root: usize,
    ) {
        let team = self.team;
        if team.rank != root {
            return self.pass(flow == Flow::Gather, own.unwrap_or(Buffer::empty()), root);
        }
        for rank in 0..team.size {
            if rank != root {
                self.pass(flow == Flow::Scatter, blocks(rank), rank);
            }
        }
        if let Some(own) = own {
            team.keep(flow, own, blocks(root));
        }
    }

    #[inline(always)]
    fn pass(&mut self, sends: bool, block: Buffer<'_>, peer: usize) {
        match sends {
            _ if block.packed_len() == 0 => {}
            true => self.send(peer, block),
            false => self.recv(peer, block),
        }
    }
}

impl Team<'_> {
    pub(super) async fn rooted_directly(
        &self,
        flow: Flow,
        own: Option<Buffer<'_>>,
        blocks: Table<'_>,
        root: usize,
    ) {
        let mut batch = Batch::new(self);
        batch.rooted(flow, own, blocks, root);
        batch.finish().await;
    }

    /// The root's side of a direct gather or scatter.
    pub(super) async fn serve(&self, flow: Flow, blocks: Table<'_>, own: Option<Buffer<'_>>) {
        self.rooted_directly(flow, own, blocks, self.rank).await;
    }

    /// The other side of [`Team::serve`].
    pub(super) async fn visit(&self, flow: Flow, own: Buffer<'_>, root: usize) {
        (self.rooted_directly(flow, Some(own), &|_| Buffer::empty(), root)).await;
    }

    /// Moves the root's own block.
    #[inline(always)]
    fn keep(&self, flow: Flow, own: Buffer<'_>, block: Buffer<'_>) {
        match flow {
            Flow::Gather => self.copy(own, block),
            Flow::Scatter => self.copy(block, own),
        }
    }

    #[inline]
    async fn rooted_on_board<'b>(
        &self,
        board: &Board,
        flow: Flow,
        own: Option<Buffer<'b>>,
        blocks: Table<'b>,
        root: usize,
        longest: usize,
    ) {
        let (is_root, mine) = (self.rank == root, own.unwrap_or(Buffer::empty()));
        let (give, sources) = match (flow, is_root) {
            (Flow::Gather, true) => (Give::Nothing, 0..self.size),
            (Flow::Gather, false) => (Give::ToAll(mine), 0..0),
            (Flow::Scatter, true) => (Give::ToEach(blocks), 0..0),
            (Flow::Scatter, false) => (Give::Nothing, root..root + 1),
        };
        let trade = Trade {
            personal: flow == Flow::Scatter,
            ..Trade::new(give, sources, longest)
        };
        // The root moves its own block while the others write theirs, or read them.
        let keep_in = |phase| {
            if let Some(own) = own.filter(|_| is_root && flow == phase) {
                self.keep(flow, own, blocks(root));
            }
        };
        keep_in(Flow::Gather);
        let store = |source| if is_root { blocks(source) } else { mine };
        self.trade_into(board, &trade, store, None).await;
        keep_in(Flow::Scatter);
    }

    /// Blocks of `len` bytes travel with those of their subtree.
    pub(super) async fn rooted_by_tree(
        &self,
        flow: Flow,
        own: Option<Buffer<'_>>,
        blocks: Table<'_>,
        root: usize,
        len: usize,
    ) -> Result<()> {
        let tree = self.rooted_at(root);
        let room = Packed::temporary(tree.subtree(tree.rank).len() * len)?;
        let stretch = |ranks: Range<usize>| {
            room.span
                .part((ranks.start - tree.rank) * len..(ranks.end - tree.rank) * len)
        };
        let move_blocks = || {
            let held = |rank: usize| stretch(rank..rank + 1).buffer();
            if tree.rank > 0 {
                return own
                    .into_iter()
                    .for_each(|own| self.keep(flow, own, held(tree.rank)));
            }
            own.into_iter()
                .for_each(|own| self.keep(flow, own, blocks(root)));
            (1..self.size)
                .for_each(|rank| self.keep(flow, held(rank), blocks((rank + root) % self.size)));
        };
        let moves_first = (flow == Flow::Gather) == (tree.rank > 0);
        if moves_first {
            move_blocks();
        }
        match flow {
            Flow::Gather => tree.gather_by_tree(&stretch).await,
            Flow::Scatter => tree.scatter_by_tree(&stretch).await,
        }
        if !moves_first {
            move_blocks();
        }
        Ok(())
    }

    /// From rank 0, down a binomial tree.
    pub(super) async fn scatter_by_tree(&self, stretch: Stretches<'_>) {
        if let Some(parent) = self.parent() {
            self.recv(parent, stretch(self.subtree(self.rank)).buffer())
                .await;
        }
        let mut batch = Batch::new(self);
        self.children()
            .rev()
            .for_each(|child| batch.send(child, stretch(self.subtree(child)).buffer()));
        batch.finish().await;
    }

    async fn gather_by_tree(&self, stretch: Stretches<'_>) {
        let mut batch = Batch::new(self);
        self.children()
            .for_each(|child| batch.recv(child, stretch(self.subtree(child)).buffer()));
        batch.finish().await;
        if let Some(parent) = self.parent() {
            self.send(parent, stretch(self.subtree(self.rank)).buffer())
                .await;
        }
    }

    fn subtree(&self, rank: usize) -> Range<usize> {
        let reach = if rank == 0 {
            self.size
        } else {
            1 << rank.trailing_zeros()
        };
        rank..self.size.min(rank + reach)
    }

    fn parent(&self) -> Option<usize> {
        (self.rank > 0).then(|| self.rank & (self.rank - 1))
    }

    fn children(&self) -> impl DoubleEndedIterator<Item = usize> {
        let levels = self.subtree(self.rank).len().next_power_of_two().ilog2();
        (0..levels).map(|level| self.rank + (1 << level))
    }
}
