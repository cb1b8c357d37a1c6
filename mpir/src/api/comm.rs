//! Communicators, and making them from one another.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::address::checked_tag;
use super::life::{enter, joined};
use super::turn::Turns;
use super::{Group, Likeness, Scope, Start, scope};
use crate::Result;
use crate::comm::{self, Bridge};

/// A group of processes with a space of messages of its own. [`init`](crate::init) gives the first.
///
/// Threads may share one and send and receive at once. Its collective calls, which include those
/// that make something from it, are made by all its ranks in the same order, so one that meets
/// another thread's fails. Give each such thread a [`duplicate`](Self::duplicate) or a [`Stream`].
///
/// | Calls | Blocking | Nonblocking |
/// |---|---|---|
/// | Plain data | [`send`](Self::send), [`recv`](Self::recv), [`recv_vec`](Self::recv_vec) | the same on [`start`](Self::start) or [`scope`](Self::scope) |
/// | `serde` values | [`send_value`](Self::send_value), [`recv_value`](Self::recv_value) | the same |
/// | Collectives | [`broadcast`](Self::broadcast), [`all_reduce`](Self::all_reduce) and the rest | the same |
pub struct Comm<U = Shared> {
    pub(super) raw: comm::Comm,
    pub(super) turns: Turns,
    usage: PhantomData<U>,
}

/// A communicator with a channel to itself, so that its messages wait for no other thread's.
/// It can move to another thread, but cannot be shared. [`Comm::stream`] makes one.
pub type Stream = Comm<Serial>;

/// Marks a [`Comm`] that threads may share.
#[derive(Debug)]
pub struct Shared(());

/// Marks a [`Comm`] that one thread uses at a time: a [`Stream`].
#[derive(Debug)]
pub struct Serial(Cell<()>);

impl Comm {
    /// The communicator of this process alone.
    pub fn alone() -> Result<&'static Self> {
        Ok(&joined()?.alone)
    }

    /// The same ranks and topology, with a new space of messages. Collective.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// let own = world.duplicate()?;
    /// assert_eq!(own.compare(world), mpir::Likeness::Congruent);
    /// # Ok(()) });
    /// ```
    pub fn duplicate(&self) -> Result<Self> {
        let _turn = self.turns.take("Comm::duplicate")?;
        self.raw.duplicate().map(Self::new)
    }
}

impl<U> Comm<U> {
    /// This process's rank, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.raw.rank()
    }

    /// The number of ranks: on an intercommunicator, of this process's side.
    #[inline]
    pub fn size(&self) -> usize {
        self.raw.size()
    }

    /// Its processes: on an intercommunicator, those of this process's side.
    pub fn group(&self) -> Group {
        Group(self.raw.group().clone())
    }

    /// The other side, if it is an intercommunicator.
    pub fn remote_group(&self) -> Option<Group> {
        self.raw.remote_group().ok().cloned().map(Group)
    }

    /// How alike the two are.
    pub fn compare<V>(&self, other: &Comm<V>) -> Likeness {
        self.raw.compare(&other.raw)
    }

    /// Starts nonblocking operations that own their buffers: see [`Request`](crate::Request).
    #[inline(always)]
    pub fn start(&self) -> Start<'_, Self> {
        Start::owned(self)
    }

    /// Starts nonblocking operations that borrow their buffers, as [`std::thread::scope`] does
    /// threads. It returns when all have ended, with the first error of any that `body` has not
    /// waited for. If `body` fails, the sends and receives that are left are cancelled.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// let other = 1 - world.rank();
    /// let (outgoing, mut incoming) = ([world.rank(); 4], [9; 4]);
    /// world.scope(|start| {
    ///     start.recv(&mut incoming, other, 0)?;
    ///     start.send(&outgoing, other, 0)?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(incoming, [other; 4]);
    /// # Ok(()) });
    /// ```
    #[inline(always)]
    pub fn scope<'env, R>(
        &self,
        body: impl for<'s> FnOnce(Start<'s, Self, &'s Scope<'env>>) -> Result<R>,
    ) -> Result<R> {
        scope::run(self, body)
    }

    /// A communicator of the ranks that give the same `color`, ordered by `key` and then by their
    /// ranks here. Collective.
    ///
    /// ```
    /// # mpir_local::run(4, |world| {
    /// let row = world.split(world.rank() as u32 / 2, 0)?;
    /// assert_eq!((row.rank(), row.size()), (world.rank() % 2, 2));
    /// # Ok(()) });
    /// ```
    ///
    /// On an intercommunicator it is an error if nobody on the other side gives that colour.
    pub fn split(&self, color: u32, key: i32) -> Result<Comm> {
        let _turn = self.turns.take("Comm::split")?;
        let unmatched = || crate::error!(Comm, "nobody on the other side gave color {color}");
        let made = self.raw.split(Some(color), key)?;
        made.map(Comm::new).ok_or_else(unmatched)
    }

    /// A communicator of the ranks on this process's host. Collective.
    pub fn split_by_host(&self) -> Result<Comm> {
        let _turn = self.turns.take("Comm::split_by_host")?;
        self.raw.split_by_host().map(Comm::new)
    }

    /// A communicator of `group`, or `None` for a rank outside it. Collective: ranks give the same
    /// group, or groups that do not overlap.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let workers = world.subset(&world.group().exclude(&[0])?)?;
    /// assert_eq!(workers.map(|it| it.rank()), world.rank().checked_sub(1));
    /// # Ok(()) });
    /// ```
    pub fn subset(&self, group: &Group) -> Result<Option<Comm>> {
        let _turn = self.turns.take("Comm::subset")?;
        Ok(self.raw.create(&group.0)?.map(Comm::new))
    }

    /// As [`subset`](Self::subset), but only the members of `group` need call.
    /// Threads that do so at once give different tags.
    pub fn subset_among(&self, group: &Group, tag: u32) -> Result<Option<Comm>> {
        let _call = enter("Comm::subset_among")?;
        let made = self.raw.create_group(&group.0, checked_tag(tag)?)?;
        Ok(made.map(Comm::new))
    }

    /// The same ranks on a new stream. Collective.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// let stream = world.stream()?;
    /// let thread = std::thread::spawn(move || stream.combine(1, mpir::Sum));
    /// world.barrier()?;
    /// assert_eq!(thread.join().unwrap()?, 2);
    /// # Ok(()) });
    /// ```
    pub fn stream(&self) -> Result<Stream> {
        let _turn = self.turns.take("Comm::stream")?;
        let stream = comm::Stream::new(self.raw.process())?;
        self.raw.with_streams(&[Some(stream)]).map(Comm::new)
    }

    /// An intercommunicator to another group, which calls this too. Each side's rank 0 is its
    /// leader: `bridge` holds both leaders, and `other_leader` is the other's rank in it. Collective.
    ///
    /// On an intercommunicator, the ranks that calls take are those of the other side.
    ///
    /// ```
    /// # mpir_local::run(4, |world| {
    /// let side = world.rank() % 2;
    /// let across = world.split(side as u32, 0)?.join(world, 1 - side, 0)?;
    /// assert_eq!(across.combine(world.rank(), mpir::Sum)?, [1 + 3, 0 + 2][side]);
    /// assert_eq!(across.merge(side == 1)?.rank(), world.rank() / 2 + 2 * side);
    /// # Ok(()) });
    /// ```
    pub fn join<V>(&self, bridge: &Comm<V>, other_leader: usize, tag: u32) -> Result<Comm> {
        let _turn = self.turns.take("Comm::join")?;
        let bridge = || {
            let (comm, leader, tag) = (&bridge.raw, other_leader, checked_tag(tag)?);
            Ok(Bridge { comm, leader, tag })
        };
        self.raw.join(0, bridge).map(Comm::new)
    }

    /// Both sides of an intercommunicator as one. A side that alone says `last` has the higher
    /// ranks. Collective.
    pub fn merge(&self, last: bool) -> Result<Comm> {
        let _turn = self.turns.take("Comm::merge")?;
        self.raw.merge(last).map(Comm::new)
    }

    #[inline]
    pub(super) fn new(raw: comm::Comm) -> Self {
        Self {
            raw,
            turns: Turns::default(),
            usage: PhantomData,
        }
    }
}

/// No panic of the program's unwinds through the engine.
impl<U> RefUnwindSafe for Comm<U> {}
impl<U> UnwindSafe for Comm<U> {}

impl<U> fmt::Debug for Comm<U> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Comm");
        fields.field("rank", &self.rank());
        fields.field("size", &self.size()).finish()
    }
}
