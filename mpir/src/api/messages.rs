//! Sending plain data, and receiving it into the program's buffers.

use super::address::address;
use super::life::enter;
use super::{
    Buffer, BufferMut, Comm, Data, DataMut, Destination, Lends, Request, Source, Start, Status,
    TagPattern,
};
use crate::Result;
use crate::p2p::Mode;
use crate::request::Request as Raw;

impl<U> Comm<U> {
    /// Sends `data`, and returns when it can be changed. That may take a matching receive.
    /// Tags run from 0 to 2³¹ − 1.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[1.5, 2.5], 1, 0)?;
    /// } else {
    ///     let mut numbers = [0.0; 2];
    ///     world.recv(&mut numbers, 0, 0)?;
    ///     assert_eq!(numbers, [1.5, 2.5]);
    /// }
    /// # Ok(()) });
    /// ```
    #[inline(always)]
    pub fn send<D: Data + ?Sized>(&self, data: &D, to: impl Destination, tag: u32) -> Result<()> {
        self.send_as("Comm::send", Mode::Standard, data, to, tag)
    }

    /// Sends `data`, and returns only when a receive has matched it.
    #[inline]
    pub fn send_synchronous<D>(&self, data: &D, to: impl Destination, tag: u32) -> Result<()>
    where
        D: Data + ?Sized,
    {
        self.send_as("Comm::send_synchronous", Mode::Synchronous, data, to, tag)
    }

    /// Receives into the start of `data`. A longer message is an error of class
    /// [`Truncate`](crate::ErrorClass::Truncate), and is used up.
    #[inline(always)]
    pub fn recv<D>(&self, data: &mut D, from: impl Source, tag: impl TagPattern) -> Result<Status>
    where
        D: DataMut + ?Sized,
    {
        let (call, (from, tag)) = (enter("Comm::recv")?, address(from, tag)?);
        let request = self.raw.port().irecv(data.region_mut().buffer, from, tag)?;
        let status = request.wait().result()?;
        call.count(status.bytes);
        Status::of::<D::Item>(status)
    }

    /// Sends and receives at once, so that ranks can do it in a ring.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let (next, previous) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
    /// let mut heard = 9;
    /// world.send_recv(&world.rank(), next, &mut heard, previous, 0)?;
    /// assert_eq!(heard, previous);
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn send_recv<S: Data + ?Sized, R: DataMut + ?Sized>(
        &self,
        outgoing: &S,
        to: impl Destination,
        incoming: &mut R,
        from: impl Source,
        tag: u32,
    ) -> Result<Status> {
        let (call, (to, tag)) = (enter("Comm::send_recv")?, address(to, tag)?);
        let outgoing = (outgoing.region().buffer, to, tag);
        let incoming = (incoming.region_mut().buffer, from.peer().0, tag);
        call.count(outgoing.0.packed_len());
        let (sending, receiving) = self.raw.port().exchange(outgoing, incoming)?;
        let received = receiving.wait().result();
        Status::of::<R::Item>(sending.wait().result().and(received)?)
    }

    /// Sends `data` and receives in its place.
    pub fn send_recv_in_place<D: DataMut + ?Sized>(
        &self,
        data: &mut D,
        to: impl Destination,
        from: impl Source,
        tag: u32,
    ) -> Result<Status> {
        let (call, (to, tag)) = (enter("Comm::send_recv_in_place")?, address(to, tag)?);
        let (port, buffer) = (self.raw.port(), data.region_mut().buffer);
        call.count(buffer.packed_len());
        let exchange = port.sendrecv((None, to, tag), (buffer, from.peer().0, tag))?;
        Status::of::<D::Item>(port.block_on(exchange)?)
    }

    /// Waits for a message that a receive would take, and describes it, counting its bytes.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&[1_u16, 2], 1, 5)?;
    /// } else {
    ///     let status = world.probe(mpir::Any, mpir::Any)?;
    ///     assert_eq!((status.tag(), status.count()), (5, 4));
    ///     world.recv(&mut [0_u16; 2], status.source(), status.tag())?;
    /// }
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn probe(&self, from: impl Source, tag: impl TagPattern) -> Result<Status> {
        let (_call, (from, tag)) = (enter("Comm::probe")?, address(from, tag)?);
        Status::of::<u8>(self.raw.port().probe(from, tag)?)
    }

    /// As [`probe`](Self::probe), but gives `None` rather than wait.
    #[inline]
    pub fn try_probe(&self, from: impl Source, tag: impl TagPattern) -> Result<Option<Status>> {
        let (_call, (from, tag)) = (enter("Comm::try_probe")?, address(from, tag)?);
        let found = self.raw.port().iprobe(from, tag)?;
        found.map(Status::of::<u8>).transpose()
    }

    #[inline(always)]
    pub(super) fn send_as<D: Data + ?Sized>(
        &self,
        name: &'static str,
        mode: Mode,
        data: &D,
        to: impl Destination,
        tag: u32,
    ) -> Result<()> {
        let (call, (to, tag)) = (enter(name)?, address(to, tag)?);
        let buffer = data.region().buffer;
        call.count(buffer.packed_len());
        self.raw.port().send_as(mode, buffer, to, tag)
    }
}

impl<'env, U, K: Lends<'env>> Start<'_, Comm<U>, K> {
    /// Starts [`Comm::send`].
    #[inline(always)]
    pub fn send<B>(self, data: B, to: impl Destination, tag: u32) -> Result<Request<B, K>>
    where
        B: Buffer + 'env,
    {
        self.send_as("Start::send", Mode::Standard, data, to, tag)
    }

    /// Starts [`Comm::send_synchronous`].
    #[inline]
    pub fn send_synchronous<B: Buffer + 'env>(
        self,
        data: B,
        to: impl Destination,
        tag: u32,
    ) -> Result<Request<B, K>> {
        self.send_as("Start::send_synchronous", Mode::Synchronous, data, to, tag)
    }

    /// Starts [`Comm::recv`].
    #[inline(always)]
    pub fn recv<B: BufferMut + 'env>(
        self,
        data: B,
        from: impl Source,
        tag: impl TagPattern,
    ) -> Result<Request<(B, Status), K>> {
        let (call, (from, tag)) = (enter("Start::recv")?, address(from, tag)?);
        let note = |(_, noted): &mut (B, Status), status| {
            Status::of::<<B::Data as Data>::Item>(status).map(|status| *noted = status)
        };
        Request::begin(
            self.keeper,
            (data, Status::NONE),
            Some(note),
            #[inline(always)]
            |(data, _)| -> Result<Raw> {
                let buffer = data.data_mut().region_mut().buffer;
                call.count(buffer.packed_len());
                self.object.raw.port().irecv(buffer, from, tag)
            },
        )
    }

    #[inline(always)]
    pub(super) fn send_as<B: Buffer + 'env>(
        self,
        name: &'static str,
        mode: Mode,
        data: B,
        to: impl Destination,
        tag: u32,
    ) -> Result<Request<B, K>> {
        let (call, (to, tag)) = (enter(name)?, address(to, tag)?);
        Request::begin(
            self.keeper,
            data,
            None,
            #[inline(always)]
            |data| {
                let buffer = data.data().region().buffer;
                call.count(buffer.packed_len());
                self.object.raw.port().isend_as(mode, buffer, to, tag)
            },
        )
    }
}
