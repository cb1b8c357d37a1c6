//! Reduce, allreduce, and the barrier, which is an allreduce of nothing.

use super::blocks::Data;
use super::board::Board;
use super::call::{Algorithm, Call, Shape, Tiers};
use super::compare::Outline;
use super::short::{Short, Take};
use super::span::{Packed, Span};
use super::team::Team;
use super::trade::{Give, ONE_STEP, Pieces, Trade};
use super::tree::{self, Takers};
use super::{Collective, Root};
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::op::{Builtin, Op, Reducer};
use crate::{Result, ensure};

/// A taker combines all operands itself while they come to no more than this.
const FOLD_ALONE: usize = 2 * ONE_STEP;
/// Shares take a further step, which costs crowded ranks a turn each. And while a root folds alone,
/// the others can go on.
const FOLD_ALONE_CROWDED: usize = 128 << 10;
const FOLD_ALONE_CROWDED_ROOT: usize = 512 << 10;
/// Shares are reduced and passed on for this much of the vector at a time, while it is in cache.
const ROUND: usize = 256 << 10;

/// `MPI_Barrier`
#[inline]
pub fn barrier() -> impl Collective {
    Barrier
}

/// `MPI_Reduce`. Only the root has `recv`, and it has no `send` when its operand is in place.
#[inline(always)]
pub fn reduce(
    send: Option<Buffer<'_>>,
    recv: Option<Buffer<'_>>,
    op: &Op,
    root: Root,
) -> Result<impl Collective + use<>> {
    Ok(Reduce {
        operands: Operands::new(send, recv, op)?,
        root: Some(root),
    })
}

/// `MPI_Allreduce`. There is no `send` when the operand is in place.
#[inline(always)]
pub fn allreduce(
    send: Option<Buffer<'_>>,
    recv: Buffer<'_>,
    op: &Op,
) -> Result<impl Collective + use<>> {
    Ok(Reduce {
        operands: Operands::new(send, Some(recv), op)?,
        root: None,
    })
}

/// The arguments that all reductions have.
pub(super) struct Operands {
    pub send: Option<Data>,
    pub recv: Option<Data>,
    pub reducer: Reducer,
    op: Option<Builtin>,
}

impl Operands {
    #[inline(always)]
    pub fn new(send: Option<Buffer<'_>>, recv: Option<Buffer<'_>>, op: &Op) -> Result<Self> {
        let one_sided = op.as_builtin().is_some_and(Builtin::is_one_sided);
        ensure!(!one_sided, Op, "{op:?} is only for one-sided operations");
        let reducer = match send.or(recv) {
            Some(buffer) => op.bind(buffer.datatype())?,
            None => nothing()?,
        };
        Ok(Self {
            send: send.map(Data::from),
            recv: recv.map(Data::from),
            reducer,
            op: op.as_builtin(),
        })
    }

    pub fn outline(&self, name: &'static str) -> Outline<'_> {
        Outline {
            name,
            op: self.op,
            common: Some(self.input()),
            ..Outline::default()
        }
    }

    /// The buffer that holds this rank's operand.
    #[inline(always)]
    pub fn input(&self) -> Buffer<'_> {
        self.send
            .as_ref()
            .or(self.recv.as_ref())
            .map_or(Buffer::empty(), Data::buffer)
    }

    #[inline(always)]
    pub fn output(&self) -> Buffer<'_> {
        self.recv.as_ref().map_or(Buffer::empty(), Data::buffer)
    }

    /// The short way to combine everyone's operand everywhere.
    #[inline(always)]
    pub fn short(&self, size: usize) -> Option<Short<'_>> {
        let (gift, out) = (Span::of(self.input())?, Span::of(self.output())?);
        let short = Short {
            take: Take::Fold(&self.reducer),
            ..Short::among_all(size, gift, out)
        };
        // An empty operand may have items too large for the board, which then go by messages.
        (gift.len() > 0).then_some(short)
    }

    /// Checks that a result as long as the operand has a place of its own.
    #[inline(always)]
    pub fn check_output(&self) -> Result<()> {
        let (input, output) = (self.input().packed_len(), self.output().packed_len());
        ensure!(
            input == output,
            Count,
            "the operand has {input} bytes, but the result has room for {output}"
        );
        Ok(())
    }
}

struct Barrier;

impl Algorithm for Barrier {
    fn outline(&self, _: &Shape<'_>) -> Outline<'_> {
        Outline {
            name: "barrier",
            ..Outline::default()
        }
    }

    #[inline(always)]
    fn short(&self, _: usize, size: usize) -> Option<Short<'_>> {
        Some(Short::among_all(size, Span::EMPTY, Span::EMPTY))
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        match call.all.board {
            Some(board) => {
                let trade = Trade::among_all(Give::ToAll(Buffer::empty()), call.all.size, 0);
                call.all.trade(board, &trade, |_| (), |_| ()).await;
                Ok(())
            }
            None => Box::pin(call.reduce(&nothing()?, Span::EMPTY, Span::EMPTY, Takers::All)).await,
        }
    }

    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        call.reduce_across(remote, &nothing()?, Span::EMPTY, Span::EMPTY)
            .await?;
        call.bcast(Buffer::empty(), 0).await
    }
}

/// The reducer of a rank that has no operand.
#[inline]
fn nothing() -> Result<Reducer> {
    Op::builtin(Builtin::Bor).bind(Datatype::predefined(Predefined::Byte))
}

struct Reduce {
    operands: Operands,
    root: Option<Root>,
}

impl Algorithm for Reduce {
    fn outline(&self, _: &Shape<'_>) -> Outline<'_> {
        self.operands.outline(if self.root.is_some() {
            "reduce"
        } else {
            "allreduce"
        })
    }

    fn root(&self) -> Option<Root> {
        self.root
    }

    #[inline(always)]
    fn check(&self, shape: &Shape<'_>) -> Result<()> {
        let in_place = self.operands.send.is_none();
        match self.root {
            Some(Root::Here | Root::Elsewhere) => return Ok(()),
            Some(root) if !shape.is_root(root) => {
                ensure!(!in_place, Buffer, "only the root may use MPI_IN_PLACE");
                return Ok(());
            }
            _ => shape.allow_in_place(in_place)?,
        }
        self.operands.check_output()
    }

    #[inline(always)]
    fn short(&self, rank: usize, size: usize) -> Option<Short<'_>> {
        let short = self.operands.short(size)?;
        Some(match self.root.map(Root::rank) {
            None => short,
            Some(root) if root == rank => Short {
                publishes: false,
                ..short
            },
            Some(_) => Short {
                sources: 0..0,
                ..short
            },
        })
    }

    async fn within(&self, call: &Call<'_>) -> Result<()> {
        let Self { operands, root } = self;
        let takers = root.map_or(Takers::All, |root| Takers::Only(root.rank()));
        let result = if takers.include(call.all.rank) {
            operands.output()
        } else {
            Buffer::empty()
        };
        let (input, output) = (Packed::reading(operands.input())?, Packed::writing(result)?);
        call.reduce(&operands.reducer, input.span, output.span, takers)
            .await?;
        output.deliver(result);
        Ok(())
    }

    async fn between(&self, call: &Call<'_>, remote: Team<'_>) -> Result<()> {
        let (reducer, result) = (&self.operands.reducer, self.operands.output());
        match self.root {
            Some(Root::Elsewhere) => {}
            Some(Root::Here) => remote.recv(0, result).await,
            Some(Root::Rank(root)) => {
                let input = Packed::reading(self.operands.input())?;
                let ours = call.reduce_to_first(reducer, input.span).await?;
                if call.all.rank == 0 {
                    remote.send(root, ours.span.buffer()).await;
                }
            }
            None => {
                let (input, output) = (
                    Packed::reading(self.operands.input())?,
                    Packed::writing(result)?,
                );
                call.reduce_across(remote, reducer, input.span, output.span)
                    .await?;
                call.bcast(output.span.buffer(), 0).await?;
                output.deliver(result);
            }
        }
        Ok(())
    }
}

impl Call<'_> {
    /// The tiers, unless grouping by host would reorder operands that do not commute.
    #[inline]
    pub(super) fn tiers_for(&self, reducer: &Reducer) -> Option<Tiers<'_>> {
        self.tiers()
            .filter(|tiers| tiers.hosts.in_rank_order || reducer.commutes())
    }

    /// Only takers need an `output`. It may be the `input`.
    #[inline]
    pub(super) async fn reduce(
        &self,
        reducer: &Reducer,
        input: Span,
        output: Span,
        takers: Takers,
    ) -> Result<()> {
        match self.tiers_for(reducer) {
            Some(tiers) => Box::pin(by_host(tiers, reducer, input, output, takers)).await,
            None => self.all.reduce(reducer, input, output, takers).await,
        }
    }

    /// Leaves the other group's result in the `output` of this group's first rank.
    pub(super) async fn reduce_across(
        &self,
        remote: Team<'_>,
        reducer: &Reducer,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let ours = self.reduce_to_first(reducer, input).await?;
        if self.all.rank == 0 {
            remote.swap(0, ours.span.buffer(), 0, output.buffer()).await;
        }
        Ok(())
    }

    async fn reduce_to_first(&self, reducer: &Reducer, input: Span) -> Result<Packed> {
        let result = Packed::temporary(if self.all.rank == 0 { input.len() } else { 0 })?;
        self.reduce(reducer, input, result.span, Takers::Only(0))
            .await?;
        Ok(result)
    }
}

async fn by_host(
    tiers: Tiers<'_>,
    reducer: &Reducer,
    input: Span,
    output: Span,
    takers: Takers,
) -> Result<()> {
    let Tiers {
        hosts,
        host,
        leaders,
        number,
    } = tiers;
    let root = match takers {
        Takers::All => None,
        Takers::Only(root) => Some(hosts.locate(root)),
    };
    let has_output = root.is_none_or(|root| root == (number, host.rank));
    let room = if leaders.is_some() && !has_output {
        Packed::temporary(input.len())?
    } else {
        Packed::NONE
    };
    let partial = if has_output { output } else { room.span };
    host.reduce(reducer, input, partial, Takers::Only(0))
        .await?;
    if let Some(leaders) = leaders {
        let takers = root.map_or(Takers::All, |(root_host, _)| Takers::Only(root_host));
        leaders.reduce(reducer, partial, partial, takers).await?;
    }
    match root {
        None => host.bcast(output.buffer(), 0).await?,
        Some((root_host, member)) if root_host != number || member == 0 => {}
        Some((_, member)) if host.rank == 0 => host.send(member, partial.buffer()).await,
        Some(_) if has_output => host.recv(0, output.buffer()).await,
        Some(_) => {}
    }
    Ok(())
}

impl Team<'_> {
    #[inline]
    pub(super) async fn reduce(
        &self,
        reducer: &Reducer,
        input: Span,
        output: Span,
        takers: Takers,
    ) -> Result<()> {
        let most_alone = |board: &Board| match (board.crowded, takers) {
            (false, _) => FOLD_ALONE,
            (true, Takers::All) => FOLD_ALONE_CROWDED,
            (true, Takers::Only(_)) => FOLD_ALONE_CROWDED_ROOT,
        };
        match self.board_for(reducer.unit()) {
            Some(board)
                if self.size == 2 || input.len().saturating_mul(self.size) <= most_alone(board) =>
            {
                let give = if takers == Takers::Only(self.rank) {
                    Give::Nothing
                } else {
                    Give::ToAll(input.buffer())
                };
                let sources = if takers.include(self.rank) {
                    0..self.size
                } else {
                    0..0
                };
                let (unit, mutual) = (reducer.unit(), takers == Takers::All);
                let trade = Trade {
                    unit,
                    mutual,
                    ..Trade::new(give, sources, input.len())
                };
                self.trade(
                    board,
                    &trade,
                    |_| (),
                    |pieces| self.fold(reducer, pieces, input, output),
                )
                .await;
                Ok(())
            }
            Some(board) => {
                Box::pin(self.reduce_by_shares(board, reducer, input, output, takers)).await
            }
            None if self.size == 1 => {
                output.copy_from(input);
                Ok(())
            }
            None => Box::pin(self.reduce_by_messages(reducer, input, output, takers)).await,
        }
    }

    /// Each member reduces a share of the vector, and the takers collect the shares.
    async fn reduce_by_shares(
        &self,
        board: &Board,
        reducer: &Reducer,
        input: Span,
        output: Span,
        takers: Takers,
    ) -> Result<()> {
        let (unit, is_taker) = (reducer.unit(), takers.include(self.rank));
        let longest = input
            .len()
            .min(ROUND)
            .div_ceil(self.size)
            .next_multiple_of(64)
            .next_multiple_of(unit);
        let room = Packed::temporary(if is_taker { 0 } else { longest })?;
        for round in 0..input.len().div_ceil(longest * self.size) {
            let share = |all: Span, member: usize| all.piece(round * self.size + member, longest);
            let ours = share(input, self.rank);
            let result = if is_taker {
                share(output, self.rank)
            } else {
                room.span.part(0..ours.len())
            };
            self.fold_shares(
                board,
                reducer,
                &|member| share(input, member),
                longest,
                result,
            )
            .await;
            let give = if takers == Takers::Only(self.rank) {
                Give::Nothing
            } else {
                Give::ToAll(result.buffer())
            };
            let sources = if is_taker { 0..self.size } else { 0..0 };
            let trade = Trade {
                mutual: true,
                ..Trade::new(give, sources, longest)
            };
            self.trade_into(board, &trade, |member| share(output, member).buffer(), None)
                .await;
        }
        Ok(())
    }

    /// Sets `result` to the combination of every member's share for this one.
    #[inline]
    pub(super) async fn fold_shares(
        &self,
        board: &Board,
        reducer: &Reducer,
        shares: &(dyn Fn(usize) -> Span + Sync),
        longest: usize,
        result: Span,
    ) {
        let (give, ours) = (
            Give::ToEach(&|member| shares(member).buffer()),
            shares(self.rank),
        );
        let trade = Trade {
            unit: reducer.unit(),
            ..Trade::among_all(give, self.size, longest)
        };
        self.trade(
            board,
            &trade,
            |_| (),
            |pieces| self.fold(reducer, pieces, ours, result),
        )
        .await;
    }

    #[inline]
    fn fold(&self, reducer: &Reducer, pieces: &Pieces<'_>, ours: Span, result: Span) {
        let ours = ours.part(pieces.range.clone());
        let operand = |member| {
            if member == self.rank {
                ours
            } else {
                pieces.from(member)
            }
        };
        self.note(tree::fold(
            reducer,
            self.size,
            operand,
            result.part(pieces.range.clone()),
        ));
    }
}
