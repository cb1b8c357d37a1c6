//! The collectives. One declaration makes each one's blocking and nonblocking form.

use std::ptr::from_mut;

use super::plans::{even, rooted, varying, views};
use super::{
    BitAnd, BitOr, Buffer, BufferMut, Comm, Data, DataMut, Items, Lends, Operator, Plain, Request,
    Root, Start, View, ViewMut,
};
use crate::Result;
use crate::collective::{self, Collective};

/// Takes the buffer to read, the buffer to write, the other parameters, the operator and the root.
/// The body sees those, and the engine's communicator, and gives the engine's collective.
macro_rules! collectives {
    ($(
        $(#[$doc:meta])*
        fn $name:ident(
            $(read $send:ident: $S:ident: $reads:ident,)?
            write $recv:ident: $R:ident: $writes:ident
            $(, counts $counts:ident)* $(, by $op:ident)? $(, at $root:ident)?
        ) |$comm:pat_param| $plan:block
    )*) => {
        impl<U> Comm<U> {$(
            $(#[$doc])*
            #[inline]
            pub fn $name<T: Plain, $($S: $reads<Item = T> + ?Sized,)? $R: $writes<Item = T> + ?Sized>(
                &self,
                $($send: &$S,)?
                $recv: &mut $R,
                $($counts: &[usize],)*
                $($op: impl Operator<T>,)?
                $($root: impl Into<Root>,)?
            ) -> Result<()> {
                $(let $op = $op.combiner();)?
                $(let $root = $root.into();)?
                let _turn = self.turns.take(concat!("Comm::", stringify!($name)))?;
                let $comm = &self.raw;
                Collective::run($plan, &self.raw)
            }
        )*}

        impl<'env, U, K: Lends<'env>> Start<'_, Comm<U>, K> {$(
            #[doc = concat!("Starts [`Comm::", stringify!($name), "`].")]
            #[inline(always)]
            #[allow(unused_parens, reason = "one buffer comes back as itself, and two as a pair")]
            pub fn $name<T: Plain, $($S,)? $R>(
                self,
                $($send: $S,)?
                $recv: $R,
                $($counts: &[usize],)*
                $($op: impl Operator<T> + 'env,)?
                $($root: impl Into<Root>,)?
            ) -> Result<Request<($($S,)? $R), K>>
            where
                $($S: Buffer<Data: $reads<Item = T>> + 'env,)?
                $R: BufferMut<Data: $writes<Item = T>> + 'env,
            {
                $(let $op = $op.combiner();)?
                $(let $root = $root.into();)?
                let _turn = self.object.turns.take(concat!("Start::", stringify!($name)))?;
                Request::begin(self.keeper, ($($send,)? $recv), None, |($($send,)? $recv)| {
                    $(let $send = $send.data();)?
                    let ($recv, $comm) = ($recv.data_mut(), &self.object.raw);
                    Collective::start($plan, &self.object.raw)
                })
            }
        )*}
    };
}

collectives! {
    /// Copies the root's `data` to every other rank's. Collective, as are all these.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut numbers = [world.rank(); 2];
    /// world.broadcast(&mut numbers, 1)?;
    /// assert_eq!(numbers, [1, 1]);
    /// # Ok(()) });
    /// ```
    fn broadcast(write data: R: DataMut, at root) |_| {
        collective::bcast(data.region_mut().buffer, root)
    }

    /// Fills the root's `all` with each rank's `own`, in order. The others' `all` may be empty.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut all = vec![0; if world.rank() == 0 { 3 } else { 0 }];
    /// world.gather(&(10 * world.rank()), &mut all, 0)?;
    /// assert!(world.rank() != 0 || all == [0, 10, 20]);
    /// # Ok(()) });
    /// ```
    fn gather(read own: S: Data, write all: R: Items, at root) |comm| {
        let blocks = || even(from_mut(all.items_mut()), comm.peers());
        let (own, all) = rooted(comm, root, own.region().buffer, blocks)?;
        collective::gather(own, all, root)
    }

    /// As [`gather`](Self::gather), with `counts[rank]` items from each. Only the root's counts are used.
    fn gather_varying(read own: S: Data, write all: R: Items, counts counts, at root) |comm| {
        let blocks = || varying(from_mut(all.items_mut()), counts);
        let (own, all) = rooted(comm, root, own.region().buffer, blocks)?;
        collective::gatherv(own, all, root)
    }

    /// Cuts the root's `all` into equal blocks, and gives each rank its `own`. The others' `all` may
    /// be empty.
    fn scatter(read all: S: Items, write own: R: DataMut, at root) |comm| {
        let blocks = || even(all.items(), comm.peers());
        let (own, all) = rooted(comm, root, own.region_mut().buffer, blocks)?;
        collective::scatter(all, own, root)
    }

    /// As [`scatter`](Self::scatter), with `counts[rank]` items for each. Only the root's counts are used.
    fn scatter_varying(read all: S: Items, write own: R: DataMut, counts counts, at root) |comm| {
        let blocks = || varying(all.items(), counts);
        let (own, all) = rooted(comm, root, own.region_mut().buffer, blocks)?;
        collective::scatterv(all, own, root)
    }

    /// Fills every rank's `all` with each rank's `own`, in order.
    fn all_gather(read own: S: Data, write all: R: Items) |comm| {
        let all = even(from_mut(all.items_mut()), comm.peers())?;
        collective::allgather(Some(own.region().buffer), all)
    }

    /// As [`all_gather`](Self::all_gather), where each rank's block of `all` is in place already.
    fn all_gather_in_place(write all: R: Items) |comm| {
        collective::allgather(None, even(from_mut(all.items_mut()), comm.peers())?)
    }

    /// As [`all_gather`](Self::all_gather), with `counts[rank]` items from each.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut all = [0; 3];
    /// world.all_gather_varying(&vec![world.rank(); world.rank()], &mut all, &[0, 1, 2])?;
    /// assert_eq!(all, [1, 2, 2]);
    /// # Ok(()) });
    /// ```
    fn all_gather_varying(read own: S: Data, write all: R: Items, counts counts) |_| {
        let all = varying(from_mut(all.items_mut()), counts)?;
        collective::allgather(Some(own.region().buffer), all)
    }

    /// Cuts both buffers into a block for each rank. Each gets its block of `send`, and fills its
    /// block of `recv`.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// let (row, mut column) = ([[1, 2], [3, 4]][world.rank()], [0; 2]);
    /// world.all_to_all(&row, &mut column)?;
    /// assert_eq!(column, [[1, 3], [2, 4]][world.rank()]);
    /// # Ok(()) });
    /// ```
    fn all_to_all(read send: S: Items, write recv: R: Items) |comm| {
        let recv = even(from_mut(recv.items_mut()), comm.peers())?;
        collective::alltoall(Some(even(send.items(), comm.peers())?), recv)
    }

    /// As [`all_to_all`](Self::all_to_all), with one buffer for both.
    fn all_to_all_in_place(write data: R: Items) |comm| {
        collective::alltoall(None, even(from_mut(data.items_mut()), comm.peers())?)
    }

    /// As [`all_to_all`](Self::all_to_all), with blocks of these lengths, end to end.
    fn all_to_all_varying(
        read send: S: Items, write recv: R: Items, counts send_counts, counts recv_counts
    ) |_| {
        let recv = varying(from_mut(recv.items_mut()), recv_counts)?;
        collective::alltoall(Some(varying(send.items(), send_counts)?), recv)
    }

    /// Combines the ranks' `send`, item by item, into the root's `recv`. The others' may be empty.
    fn reduce(read send: S: Items, write recv: R: Items, by op, at root) |comm| {
        let result = || Ok(op.operand(from_mut(recv.items_mut())));
        let (send, recv) = rooted(comm, root, op.operand(send.items()), result)?;
        collective::reduce(send, recv, &op.op, root)?
    }

    /// Combines the ranks' `send`, item by item, into every rank's `recv`.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut greatest = [0.0; 2];
    /// let own = world.rank() as f64;
    /// world.all_reduce(&[own, -own], &mut greatest, mpir::Max)?;
    /// assert_eq!(greatest, [2.0, 0.0]);
    /// # Ok(()) });
    /// ```
    fn all_reduce(read send: S: Items, write recv: R: Items, by op) |_| {
        let [send, recv] = op.operands(send.items(), recv.items_mut())?;
        collective::allreduce(Some(send), recv, &op.op)?
    }

    /// As [`all_reduce`](Self::all_reduce), with one buffer for both.
    fn all_reduce_in_place(write data: R: Items, by op) |_| {
        collective::allreduce(None, op.operand(from_mut(data.items_mut())), &op.op)?
    }

    /// Combines the ranks' `send`, cuts the result into equal blocks, and gives each rank its own.
    fn reduce_scatter(read send: S: Items, write recv: R: Items, by op) |_| {
        let recv = op.operand(from_mut(recv.items_mut()));
        collective::reduce_scatter_block(Some(op.operand(send.items())), recv, &op.op)?
    }

    /// As [`reduce_scatter`](Self::reduce_scatter), with `counts[rank]` items for each.
    fn reduce_scatter_varying(read send: S: Items, write recv: R: Items, counts counts, by op) |_| {
        let counts = op.counts(send.items().len(), counts)?;
        let recv = op.operand(from_mut(recv.items_mut()));
        collective::reduce_scatter(Some(op.operand(send.items())), recv, &counts, &op.op)?
    }

    /// Combines into each rank's `recv` the `send` of the ranks up to and including it.
    fn scan(read send: S: Items, write recv: R: Items, by op) |_| {
        let [send, recv] = op.operands(send.items(), recv.items_mut())?;
        collective::scan(Some(send), recv, &op.op)?
    }

    /// Combines into each rank's `recv` the `send` of the ranks before it. Rank 0's stays as it is.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut offset = 0;
    /// world.exclusive_scan(&100, &mut offset, mpir::Sum)?;
    /// assert_eq!(offset, 100 * world.rank());
    /// # Ok(()) });
    /// ```
    fn exclusive_scan(read send: S: Items, write recv: R: Items, by op) |_| {
        let [send, recv] = op.operands(send.items(), recv.items_mut())?;
        collective::exscan(Some(send), recv, &op.op)?
    }

    /// Sends `own` to each of [`destinations`](Self::destinations), and fills a block of `all` from
    /// each of [`sources`](Self::sources).
    fn neighbor_all_gather(read own: S: Data, write all: R: Items) |comm| {
        let all = even(from_mut(all.items_mut()), comm.neighborhood()?.sources.len())?;
        collective::neighbor_allgather(own.region().buffer, all)
    }

    /// As [`neighbor_all_gather`](Self::neighbor_all_gather), with blocks of these lengths.
    fn neighbor_all_gather_varying(read own: S: Data, write all: R: Items, counts counts) |_| {
        let all = varying(from_mut(all.items_mut()), counts)?;
        collective::neighbor_allgather(own.region().buffer, all)
    }

    /// As [`all_to_all`](Self::all_to_all), with a block for each neighbour.
    fn neighbor_all_to_all(read send: S: Items, write recv: R: Items) |comm| {
        let neighbors = comm.neighborhood()?;
        let recv = even(from_mut(recv.items_mut()), neighbors.sources.len())?;
        collective::neighbor_alltoall(even(send.items(), neighbors.destinations.len())?, recv)
    }

    /// As [`neighbor_all_to_all`](Self::neighbor_all_to_all), with blocks of these lengths.
    fn neighbor_all_to_all_varying(
        read send: S: Items, write recv: R: Items, counts send_counts, counts recv_counts
    ) |_| {
        let recv = varying(from_mut(recv.items_mut()), recv_counts)?;
        collective::neighbor_alltoall(varying(send.items(), send_counts)?, recv)
    }
}

impl<U> Comm<U> {
    /// Waits until every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        let _turn = self.turns.take("Comm::barrier")?;
        collective::barrier().run(&self.raw)
    }

    /// Combines one `value` from each rank, and gives every rank the result.
    ///
    /// ```
    /// # mpir_local::run(4, |world| {
    /// assert_eq!(world.combine(world.rank(), mpir::Sum)?, 6);
    /// assert!(world.any(world.rank() == 3)? && !world.all(world.rank() == 3)?);
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn combine<T: Plain>(&self, value: T, op: impl Operator<T>) -> Result<T> {
        let mut result = [value];
        self.all_reduce(&[value], &mut result, op)?;
        Ok(result[0])
    }

    /// Whether every rank says so.
    #[inline]
    pub fn all(&self, holds: bool) -> Result<bool> {
        Ok(self.combine(u8::from(holds), BitAnd)? != 0)
    }

    /// Whether any rank says so.
    #[inline]
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.combine(u8::from(holds), BitOr)? != 0)
    }

    /// As [`all_to_all`](Self::all_to_all), with a view for each rank on either side.
    pub fn all_to_all_views<'a, T: Plain>(
        &self,
        send: impl IntoIterator<Item = View<'a, T>>,
        recv: impl IntoIterator<Item = ViewMut<'a, T>>,
    ) -> Result<()> {
        let (send, recv) = views(send, recv);
        let _turn = self.turns.take("Comm::all_to_all_views")?;
        collective::alltoall(Some(send), recv).run(&self.raw)
    }

    /// As [`neighbor_all_to_all`](Self::neighbor_all_to_all), with a view for each neighbour on either
    /// side. With the views of a [`Split`](crate::Split), this is a whole halo exchange.
    pub fn neighbor_all_to_all_views<'a, T: Plain>(
        &self,
        send: impl IntoIterator<Item = View<'a, T>>,
        recv: impl IntoIterator<Item = ViewMut<'a, T>>,
    ) -> Result<()> {
        let (send, recv) = views(send, recv);
        let _turn = self.turns.take("Comm::neighbor_all_to_all_views")?;
        collective::neighbor_alltoall(send, recv).run(&self.raw)
    }
}

impl<'env, U, K: Lends<'env>> Start<'_, Comm<U>, K> {
    /// Starts [`Comm::barrier`].
    #[inline]
    pub fn barrier(self) -> Result<Request<(), K>> {
        self.bufferless("Start::barrier", collective::barrier())
    }

    /// Starts [`Comm::all_to_all_views`].
    pub fn all_to_all_views<T: Plain>(
        self,
        send: impl IntoIterator<Item = View<'env, T>>,
        recv: impl IntoIterator<Item = ViewMut<'env, T>>,
    ) -> Result<Request<(), K>> {
        let (send, recv) = views(send, recv);
        let exchange = collective::alltoall(Some(send), recv);
        self.bufferless("Start::all_to_all_views", exchange)
    }

    /// Starts [`Comm::neighbor_all_to_all_views`].
    pub fn neighbor_all_to_all_views<T: Plain>(
        self,
        send: impl IntoIterator<Item = View<'env, T>>,
        recv: impl IntoIterator<Item = ViewMut<'env, T>>,
    ) -> Result<Request<(), K>> {
        let (send, recv) = views(send, recv);
        let exchange = collective::neighbor_alltoall(send, recv);
        self.bufferless("Start::neighbor_all_to_all_views", exchange)
    }

    /// For a collective whose memory, if it has any, is borrowed for `'env`.
    #[inline(always)]
    fn bufferless(self, name: &'static str, plan: impl Collective) -> Result<Request<(), K>> {
        let _turn = self.object.turns.take(name)?;
        Request::begin(self.keeper, (), None, |()| plan.start(&self.object.raw))
    }
}
