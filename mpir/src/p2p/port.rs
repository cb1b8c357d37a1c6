//! The port: a process's place in one context, from which it sends and receives.

use std::future::Future;
use std::sync::Arc;

use mpid_api::{Endpoint, LaneId, Lpid, Payload, Sent};
use mpir_devices::Table;

use super::envelope::{ANY_TAG, Context, Envelope, Rank};
use super::peers::{Lanes, Peers};
use super::span::{Span, bytes_of, with_payload};
use crate::datatype::{Buffer, Scratch};
use crate::engine::{Channel, Engine, Reporting, Runner};
use crate::request::{ANYONE, Driver, Promise, Request, Status};
use crate::watch::{self, Awaited};
use crate::{Error, Result, ensure, error};

/// In an exchange a short message leaves first. A long one gains from knowing of the receive.
const SENT_BEFORE_POSTING: usize = 16 << 10;

/// What sending and receiving need of a communicator. Its requests may outlive it.
#[derive(Clone)]
pub struct Port {
    pub(super) channel: Arc<Channel>,
    pub(super) context: Context,
    peers: Peers,
    rank: Rank,
    engine: Arc<Engine>,
    /// Whether every send waits for its receive.
    is_unbuffered: bool,
    /// Its peers from other jobs, whose loss ends its waits. Ports are copied often, so it is one word.
    pub(super) guests: Option<Arc<Arc<[Lpid]>>>,
}

/// When a send may end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As soon as its buffer is free. This serves for the standard's ready mode too.
    Standard,
    /// Not before a receive has matched it.
    Synchronous,
}

impl Port {
    /// A port to `peers`, who know this process as `rank`, on the lane that `context` names.
    pub fn new(engine: &Arc<Engine>, context: Context, peers: Table, rank: usize) -> Result<Self> {
        let lane = context.lane() % engine.max_lanes();
        ensure!(
            rank < Rank::LIMIT,
            Rank,
            "a communicator has at most {} ranks",
            Rank::LIMIT
        );
        let port = Self {
            channel: engine.channel(lane)?,
            context,
            peers: Peers::new(peers, Lanes::All(lane)),
            rank: rank.into(),
            engine: Arc::clone(engine),
            is_unbuffered: false,
            guests: None,
        };
        Ok(port.minding_guests())
    }

    /// This port as the one of a program's own messages, none of which `--check` buffers.
    pub(crate) fn of_program(self) -> Self {
        Self {
            is_unbuffered: watch::is_checking(),
            ..self
        }
    }

    /// This port moved to lanes that its members chose: `own` here, and `lanes[rank]` at each peer.
    pub fn on_lanes(self, own: LaneId, lanes: Arc<[LaneId]>) -> Result<Self> {
        assert_eq!(lanes.len(), self.size(), "one lane for each peer");
        Ok(Self {
            channel: self.engine.channel(own)?,
            peers: Peers::new(self.peers().clone(), Lanes::ByRank(lanes)),
            ..self
        })
    }

    /// This port on lane `own` of this process. The peers stay where they are.
    pub fn on_own_lane(&self, own: LaneId) -> Result<Self> {
        Ok(Self {
            channel: self.engine.channel(own)?,
            ..self.clone()
        })
    }

    /// This port, sending to `lane` of every peer.
    pub fn toward_lane(&self, lane: LaneId) -> Self {
        Self {
            peers: Peers::new(self.peers().clone(), Lanes::All(lane)),
            ..self.clone()
        }
    }

    /// The lane of this process that it is on.
    pub fn own_lane(&self) -> LaneId {
        self.channel.lane
    }

    /// The same peers on the same lanes, in another context.
    pub fn in_context(&self, context: Context) -> Self {
        Self {
            context,
            is_unbuffered: false,
            ..self.clone()
        }
    }

    /// The engine that it runs on.
    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> Context {
        self.context
    }

    /// The processes that its ranks name.
    #[inline]
    pub fn peers(&self) -> &Table {
        self.peers.table()
    }

    /// How many peers it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.peers().len() as usize
    }

    /// The rank that its messages come from.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank.0 as usize
    }

    /// Sends, and returns when the buffer is free.
    #[inline(always)]
    pub fn send(&self, buffer: Buffer<'_>, dest: impl Into<Rank>, tag: i32) -> Result<()> {
        self.send_as(Mode::Standard, buffer, dest, tag)
    }

    /// Sends, and returns when `mode` allows.
    #[inline(always)]
    pub fn send_as(
        &self,
        mode: Mode,
        buffer: Buffer<'_>,
        dest: impl Into<Rank>,
        tag: i32,
    ) -> Result<()> {
        let dest = dest.into();
        if mode == Mode::Standard && self.send_plain(buffer, dest, tag).is_some() {
            return Ok(());
        }
        self.send_any(mode, buffer, dest, tag)
    }

    /// Starts a send.
    #[inline(always)]
    pub fn isend(&self, buffer: Buffer<'_>, dest: impl Into<Rank>, tag: i32) -> Result<Request> {
        self.isend_as(Mode::Standard, buffer, dest, tag)
    }

    /// Starts a send that ends when `mode` allows.
    #[inline(always)]
    pub fn isend_as(
        &self,
        mode: Mode,
        buffer: Buffer<'_>,
        dest: impl Into<Rank>,
        tag: i32,
    ) -> Result<Request> {
        let dest = dest.into();
        match (mode == Mode::Standard)
            .then(
                #[inline(always)]
                || self.send_plain(buffer, dest, tag),
            )
            .flatten()
        {
            Some(Sent::Gone) => Ok(Request::succeeded()),
            Some(_) => self.held_send(),
            None => self.isend_any(mode, buffer, dest, tag),
        }
    }

    /// Starts a collective's send. As after [`Port::send`], a device may hold it back for a moment.
    #[inline(always)]
    pub(crate) fn isend_collective(
        &self,
        buffer: Buffer<'_>,
        dest: usize,
        tag: i32,
    ) -> Result<Request> {
        let dest = dest.into();
        if self.send_plain(buffer, dest, tag).is_some() {
            return Ok(Request::succeeded());
        }
        let begun = self.begin_send(self.pace(buffer.packed_len(), dest), buffer, dest, tag)?;
        Ok(begun.unwrap_or(Request::succeeded()))
    }

    /// Tells the device that the next two sends are both to `dest`.
    pub(crate) fn pair_next(&self, dest: usize) {
        if let Some(peer) = self.endpoint(dest.into()) {
            self.channel.lock().pair_next(peer);
        }
    }

    /// A crowded rank that only sends would run ahead for its whole time slice, and fill its
    /// receiver's cache with early messages. So now and then it waits.
    fn pace(&self, len: usize, dest: Rank) -> Mode {
        let peer = self.endpoint(dest).filter(|_| self.engine.is_crowded());
        match peer.is_some_and(|peer| self.channel.lock().is_far_ahead(peer, len)) {
            true => Mode::Synchronous,
            false => Mode::Standard,
        }
    }

    /// Starts a receive. `irecv(..)?.wait()` is the blocking form that keeps the status of a
    /// truncated message.
    #[inline(always)]
    pub fn irecv(&self, buffer: Buffer<'_>, source: impl Into<Rank>, tag: i32) -> Result<Request> {
        let source = source.into();
        match self.post_plain(buffer, source, tag) {
            Some(request) => Ok(request),
            None => self.irecv_any(buffer, source, tag),
        }
    }

    /// Receives.
    #[inline]
    pub fn recv(&self, buffer: Buffer<'_>, source: impl Into<Rank>, tag: i32) -> Result<Status> {
        self.irecv(buffer, source, tag)?.wait().result()
    }

    /// Starts a send and a receive, and gives their requests in that order. If either is refused,
    /// neither has begun.
    #[inline]
    pub fn exchange(
        &self,
        (outgoing, dest, send_tag): (Buffer<'_>, Rank, i32),
        (incoming, source, receive_tag): (Buffer<'_>, Rank, i32),
    ) -> Result<(Request, Request)> {
        self.check_source(source, receive_tag)?;
        if outgoing.packed_len() <= SENT_BEFORE_POSTING {
            let sending = self.isend(outgoing, dest, send_tag)?;
            return Ok((sending, self.irecv(incoming, source, receive_tag)?));
        }
        self.check_dest(dest, send_tag)?;
        let receiving = self.irecv(incoming, source, receive_tag)?;
        Ok((
            self.isend_any(Mode::Standard, outgoing, dest, send_tag)?,
            receiving,
        ))
    }

    /// Sends and receives at once. With no buffer to send, it sends what `incoming` holds now.
    /// Both begin in this call; the future gives the receive's status.
    pub fn sendrecv(
        &self,
        (outgoing, dest, send_tag): (Option<Buffer<'_>>, Rank, i32),
        incoming: (Buffer<'_>, Rank, i32),
    ) -> Result<impl Future<Output = Result<Status>> + Send + use<>> {
        let copy = outgoing
            .is_none()
            .then(|| PackedCopy::of(incoming.0))
            .transpose()?;
        let outgoing = copy
            .as_ref()
            .map(PackedCopy::buffer)
            .or(outgoing)
            .unwrap_or(Buffer::empty());
        // In this order, so that the requests are dropped before the copy.
        let mut parts = (self.exchange((outgoing, dest, send_tag), incoming)?, copy);
        Ok(async move {
            let ((sending, receiving), _copy) = &mut parts;
            let received = receiving.await;
            sending.await.and(received)
        })
    }

    /// A persistent send.
    pub fn send_init(
        &self,
        mode: Mode,
        buffer: Buffer<'_>,
        dest: Rank,
        tag: i32,
    ) -> Result<Request> {
        self.check_dest(dest, tag)?;
        let (port, span) = (self.clone(), Span::from(buffer));
        self.persistent(move || port.isend_as(mode, span.buffer(), dest, tag))
    }

    /// A persistent receive.
    pub fn recv_init(&self, buffer: Buffer<'_>, source: Rank, tag: i32) -> Result<Request> {
        self.check_source(source, tag)?;
        let (port, span) = (self.clone(), Span::from(buffer));
        self.persistent(move || port.irecv(span.buffer(), source, tag))
    }

    /// An inactive request, each start of which calls `start`; for a future, `port.spawn(..)`.
    pub fn persistent(
        &self,
        start: impl Fn() -> Result<Request> + Send + Sync + 'static,
    ) -> Result<Request> {
        self.driven(start)
    }

    /// A request that `driver` stands behind.
    pub fn driven(&self, driver: impl Driver) -> Result<Request> {
        Request::driven_by(&self.channel, self.context, Box::new(driver))
    }

    /// A request that ends when its promise is kept.
    pub fn promise(&self) -> Result<(Promise, Request)> {
        Promise::new(&self.channel, self.context)
    }

    /// Runs a future to its end on this thread, making progress meanwhile.
    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.channel.block_on(Awaited::Port(self), future)
    }

    /// Runs a future as far as it can go now. Any later progress takes it further.
    pub fn spawn<S: Into<Status>>(
        &self,
        future: impl Future<Output = Result<S>> + Send + 'static,
    ) -> Result<Request> {
        let future = Box::pin(Reporting(future));
        self.channel.spawn(self.context, Runner::Program, future)
    }

    /// As [`Port::spawn`], for a future that calls none of the program's functions. While the
    /// program is busy elsewhere, the engine's helper takes it further within about a millisecond.
    pub fn serve(
        &self,
        future: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<Request> {
        let future = Box::pin(Reporting(future));
        self.channel.spawn(self.context, Runner::Anyone, future)
    }

    /// Makes progress until `done` says so. A task that makes it true calls [`Port::rouse`].
    #[inline]
    pub fn wait_until(&self, done: impl FnMut() -> bool) {
        self.channel.wait_until(Awaited::Port(self), done);
    }

    /// Makes progress until a request of this port's is done.
    #[inline(never)]
    pub(crate) fn wait_for(&self, request: &Request) {
        if !self.channel.spin_for(request.slot(), 0) {
            self.wait_until(|| request.is_done());
        }
    }

    /// Has the threads that sleep in a wait look again.
    pub fn rouse(&self) {
        self.channel.change(|_| ());
    }

    /// Waits for something that a peer does to plain memory, which wakes nobody: `holds` is asked
    /// at every turn, and sleeps are short. It fails if a rank of the job, or a member, is lost.
    #[inline]
    pub fn until(&self, holds: impl FnMut() -> bool) -> impl Future<Output = Result<()>> {
        self.channel.until(self.context, holds)
    }

    /// Makes some progress.
    pub fn progress(&self) {
        self.channel.test(|| false);
    }

    /// An error unless a send could take these.
    #[inline(always)]
    pub fn check_dest(&self, dest: Rank, tag: i32) -> Result<()> {
        if tag >= 0 && (dest.0 < self.peers().len() || dest == Rank::NULL) {
            return Ok(());
        }
        Err(self.refusal("dest", dest, tag, tag < 0))
    }

    /// An error unless a receive could take these.
    #[inline(always)]
    pub fn check_source(&self, source: Rank, tag: i32) -> Result<()> {
        if tag >= ANY_TAG && (source.0 < self.peers().len() || source.index().is_none()) {
            return Ok(());
        }
        Err(self.refusal("source", source, tag, tag < ANY_TAG))
    }

    /// The process and the pattern that a receive asks for; `None` for [`Rank::NULL`].
    #[inline(always)]
    pub(super) fn pattern(&self, source: Rank, tag: i32) -> Result<Option<(Endpoint, Envelope)>> {
        self.check_source(source, tag)?;
        let from = self.endpoint(source).unwrap_or(ANYONE);
        Ok((source != Rank::NULL).then_some((from, Envelope::new(self.context, source, tag))))
    }

    /// `None` for a special value or a rank out of range.
    #[inline(always)]
    pub(super) fn endpoint(&self, rank: Rank) -> Option<Endpoint> {
        self.peers.target(rank).map(|peer| peer.endpoint)
    }

    /// The commonest send: small and contiguous, with nothing in its way. `None` if it is not that.
    #[inline(always)]
    pub(crate) fn send_plain(&self, buffer: Buffer<'_>, dest: Rank, tag: i32) -> Option<Sent> {
        let to = self.peers.target(dest).filter(|_| tag >= 0)?;
        let payload = Payload::bytes(bytes_of(buffer)?);
        let mut protocol = self.channel.lock_if_favoured()?;
        let sent = protocol.send_now(to, Envelope::new(self.context, self.rank, tag), payload);
        sent.then(|| {
            if protocol.is_holding() {
                Sent::Held
            } else {
                Sent::Gone
            }
        })
    }

    /// The commonest receive: contiguous, and ahead of its message. `None` if it is not that.
    #[inline(always)]
    fn post_plain(&self, buffer: Buffer<'_>, source: Rank, tag: i32) -> Option<Request> {
        let from = match self.peers.target(source) {
            Some(peer) => peer.endpoint,
            None => (source == Rank::ANY).then_some(ANYONE)?,
        };
        let span = Span::if_contiguous(buffer).filter(|_| tag >= ANY_TAG)?;
        let pattern = Envelope::new(self.context, source, tag);
        self.channel
            .lock_if_favoured()?
            .post_now(from, pattern, span)
            .map(Request::new)
    }

    #[inline(never)]
    fn irecv_any(&self, buffer: Buffer<'_>, source: Rank, tag: i32) -> Result<Request> {
        let Some((from, pattern)) = self.pattern(source, tag)? else {
            return Ok(Request::from_nobody());
        };
        self.channel
            .change(|protocol| protocol.start_receive(from, pattern, buffer))
            .map(Request::new)
    }

    #[inline(never)]
    fn send_any(&self, mode: Mode, buffer: Buffer<'_>, dest: Rank, tag: i32) -> Result<()> {
        let request = self.begin_send(mode, buffer, dest, tag)?;
        request.map_or(Ok(()), |request| request.wait().result().map(drop))
    }

    #[inline(never)]
    fn isend_any(&self, mode: Mode, buffer: Buffer<'_>, dest: Rank, tag: i32) -> Result<Request> {
        self.begin_send(mode, buffer, dest, tag)?
            .map_or_else(|| self.held_send(), Ok)
    }

    /// The request of a send that is over. If the device holds it back, waiting pushes it out.
    #[inline(never)]
    fn held_send(&self) -> Result<Request> {
        let mut protocol = self.channel.lock();
        if !protocol.is_holding() {
            return Ok(Request::succeeded());
        }
        protocol
            .slots()
            .take_done(Envelope::empty(self.context))
            .map(Request::new)
    }

    /// `None` if the send is over.
    fn begin_send(
        &self,
        mode: Mode,
        buffer: Buffer<'_>,
        dest: Rank,
        tag: i32,
    ) -> Result<Option<Request>> {
        self.check_dest(dest, tag)?;
        let Some(to) = self.peers.target(dest) else {
            return Ok(None);
        };
        let envelope = Envelope::new(self.context, self.rank, tag);
        let mode = if self.is_unbuffered {
            Mode::Synchronous
        } else {
            mode
        };
        self.channel.change(|protocol| {
            let now = |payload: Payload<'_>| protocol.send_now(to, envelope, payload);
            if mode == Mode::Standard && with_payload(buffer, 0, buffer.packed_len(), now) {
                return Ok(None);
            }
            let slot =
                protocol.start_send(to.endpoint, envelope, buffer, mode == Mode::Synchronous)?;
            Ok(Some(Request::new(slot)))
        })
    }

    #[cold]
    fn refusal(&self, argument: &str, rank: Rank, tag: i32, bad_tag: bool) -> Error {
        if bad_tag {
            return error!(Tag, "tag is {tag}, but tags run from 0 to {}", i32::MAX);
        }
        error!(
            Rank,
            "{argument} is {rank:?}, but the communicator has {} ranks",
            self.size()
        )
    }
}

/// A buffer's packed bytes, in memory of their own.
pub(super) struct PackedCopy(Scratch, usize);

impl PackedCopy {
    pub fn of(buffer: Buffer<'_>) -> Result<Self> {
        Ok(Self(Scratch::packed(buffer)?, buffer.packed_len()))
    }

    /// Whoever starts a send from this keeps the copy until that ends.
    pub fn buffer(&self) -> Buffer<'_> {
        // SAFETY: the scratch holds that many bytes.
        unsafe { Buffer::from_bytes(self.0.start(), self.1) }
    }
}
