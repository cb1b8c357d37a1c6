//! Operations under way, and the ways to wait for them.

use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::reactor::Watch;
use super::scope::Entry;
use super::{Keeper, Lends, Owned};
use crate::Result;
use crate::request::{Request as Raw, Status as RawStatus, set};
use crate::watch::Call;

/// An operation under way, which ends in a `T`: its buffers, and for a receive its
/// [`Status`](crate::Status). [`Start`](crate::Start) makes them.
///
/// [Wait](Self::wait) for it, or `.await` it under any executor. While it is awaited, a thread of
/// the library waits for it as a blocking call would, and then wakes the task.
///
/// Dropping it never waits. Within a scope the operation goes on, and the scope waits for it. An
/// operation that owns its buffers goes on unwatched, except that a receive is cancelled: so in a
/// `select`, await `&mut request`.
///
/// ```
/// # use pollster::block_on;
/// # mpir_local::run(2, |world| {
/// let other = 1 - world.rank();
/// let receiving = world.start().recv(vec![0; 3], other, 0)?;
/// let sending = world.start().send(vec![1, 2, 3], other, 0)?;
/// let (numbers, _status) = block_on(async {
///     sending.await?;
///     receiving.await
/// })?;
/// assert_eq!(numbers, [1, 2, 3]);
/// # Ok(()) });
/// ```
pub struct Request<T: Send, K: Keeper = Owned> {
    /// `None` once its result has been taken. `drop` empties this and the next itself, which keeps
    /// it short enough to inline: a request can then live in registers.
    running: ManuallyDrop<Option<Running<T>>>,
    watch: ManuallyDrop<Option<Watch>>,
    keeper: K,
}

/// Any [`Request`], so that [`wait_any`] can take several kinds at once.
pub trait Pending {
    #[doc(hidden)]
    fn progress(&self) -> Progress<'_>;
}

/// The engine's request, unless the result has been taken.
pub struct Progress<'a>(Option<&'a Raw>);

/// Waits until one of the requests is done, and gives its index; `None` if there are none.
///
/// ```
/// # mpir_local::run(3, |world| {
/// if world.rank() > 0 {
///     return Ok(world.send(&world.rank(), 0, 0)?);
/// }
/// let mut requests = Vec::new();
/// for rank in 1..world.size() {
///     requests.push(world.start().recv(Box::new(0_usize), rank, 0)?);
/// }
/// while let Some(index) = mpir::wait_any(&requests) {
///     let (number, status) = requests.swap_remove(index).wait()?;
///     assert_eq!(*number, status.source());
/// }
/// # Ok(()) });
/// ```
pub fn wait_any<'a, R: Pending + ?Sized + 'a>(
    requests: impl IntoIterator<Item = &'a R, IntoIter: Clone>,
) -> Option<usize> {
    let _call = Call::enter("wait_any");
    set::wait_any(requests.into_iter().map(|request| request.progress().0))
}

/// Waits for all the requests, and gives their results in order, or the first error.
///
/// ```
/// # mpir_local::run(2, |world| {
/// let (start, other) = (world.start(), 1 - world.rank());
/// let requests = [
///     start.recv(vec![0], other, 0)?.map(|(numbers, _)| numbers),
///     start.send(vec![7], other, 0)?,
/// ];
/// assert_eq!(mpir::wait_all(requests)?, [[7], [7]]);
/// # Ok(()) });
/// ```
pub fn wait_all<T: Send, K: Keeper>(
    requests: impl IntoIterator<Item = Request<T, K>>,
) -> Result<Vec<T>> {
    let _call = Call::enter("wait_all");
    // An iterator that starts them as it goes must start them all before the first wait.
    let requests: Vec<_> = requests.into_iter().collect();
    let (mut results, mut failure) = (Vec::with_capacity(requests.len()), None);
    for (more, mut request) in (0..requests.len()).rev().zip(requests) {
        match request.finish(more) {
            Ok(result) => results.push(result),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(results), Err)
}

impl<T: Send, K: Keeper> Request<T, K> {
    /// Waits for the operation to end.
    #[inline(always)]
    pub fn wait(mut self) -> Result<T> {
        let _call = Call::enter("Request::wait");
        self.finish(0)
    }

    /// Makes some progress, and answers whether [`wait`](Self::wait) would return at once.
    #[inline]
    pub fn test(&self) -> bool {
        let _call = Call::enter("Request::test");
        self.progress().0.is_none_or(Raw::test)
    }

    /// Takes a send or a receive back, and gives `None`. If it is too late for that, or this is
    /// another operation, it waits for the result.
    ///
    /// ```
    /// # mpir_local::run(1, |world| {
    /// let request = world.start().recv(vec![0_u8; 100], mpir::Any, 0)?;
    /// assert!(!request.test());
    /// assert!(request.cancel()?.is_none());
    /// # Ok(()) });
    /// ```
    pub fn cancel(mut self) -> Result<Option<T>> {
        let _call = Call::enter("Request::cancel");
        self.progress().0.map_or(Ok(()), Raw::cancel)?;
        let (status, prize) = self.end(0);
        let status = status?;
        (!status.cancelled).then(|| prize.claim(status)).transpose()
    }

    /// The same operation with another result, so that requests of several kinds can share a `Vec`.
    pub fn map<'env, U: Send>(mut self, change: impl FnOnce(T) -> U + Send + 'env) -> Request<U, K>
    where
        K: Lends<'env>,
        T: 'env,
    {
        let running = self.running.take().map(|running| {
            let Running { prize, .. } = running;
            Running {
                // SAFETY: the keeper's operations end, and are dropped, within `'env`.
                prize: unsafe { Prize::later(move |status| prize.claim(status).map(change)) },
                raw: running.raw,
                entry: running.entry,
                is_receive: running.is_receive,
            }
        });
        Request {
            running: ManuallyDrop::new(running),
            watch: ManuallyDrop::new(self.watch.take()),
            keeper: self.keeper,
        }
    }

    /// Has `begin` start an operation on `buffers`, which must outlive the keeper's operations.
    /// `note` will write the status among them. With one, the operation is taken for a receive.
    #[inline(always)]
    pub(super) fn begin<'env>(
        keeper: K,
        buffers: T,
        note: Option<Note<T>>,
        begin: impl FnOnce(&mut T) -> Result<Raw>,
    ) -> Result<Self>
    where
        K: Lends<'env>,
        T: 'env,
    {
        let mut held = Held(MaybeUninit::new(buffers));
        // SAFETY: it was just made.
        let raw = begin(unsafe { held.0.assume_init_mut() })?;
        Ok(Self::new(
            keeper,
            raw,
            note.is_some(),
            Prize::Held(held, note),
        ))
    }

    /// A receive that keeps its data to itself, and whose result `claim` will make.
    pub(super) fn of_receive(
        keeper: K,
        raw: Raw,
        claim: impl FnOnce(RawStatus) -> Result<T> + Send + 'static,
    ) -> Self {
        Self::new(keeper, raw, true, Prize::Later(Box::new(claim)))
    }

    #[inline(always)]
    fn new(keeper: K, raw: Raw, is_receive: bool, prize: Prize<T>) -> Self {
        let running = Running {
            entry: keeper.enrol(&raw),
            raw: ManuallyDrop::new(raw),
            is_receive,
            prize,
        };
        Self {
            running: ManuallyDrop::new(Some(running)),
            watch: ManuallyDrop::new(None),
            keeper,
        }
    }

    #[inline(always)]
    fn stop_watching(&mut self) {
        #[cold]
        #[inline(never)]
        fn stop(_: Watch) {}
        if let Some(watch) = self.watch.take() {
            stop(watch);
        }
    }

    #[inline(always)]
    fn finish(&mut self, more: usize) -> Result<T> {
        let (status, prize) = self.end(more);
        prize.claim(status?)
    }

    /// The caller will wait for `more` requests next.
    #[inline(always)]
    fn end(&mut self, more: usize) -> (Result<RawStatus>, Prize<T>) {
        self.stop_watching();
        let running = self.running.take();
        let running = running.expect("the request has been awaited to its end");
        self.keeper.strike(running.entry);
        let status = ManuallyDrop::into_inner(running.raw).finish_plain(more);
        let status = status.or_else(|raw| raw.finish().0.result());
        (status, running.prize)
    }
}

impl<T: Send, K: Keeper> Pending for Request<T, K> {
    #[inline(always)]
    fn progress(&self) -> Progress<'_> {
        Progress(self.running.as_ref().map(|running| &*running.raw))
    }
}

impl<T: Send, K: Keeper> Unpin for Request<T, K> {}

impl<T: Send, K: Keeper> Future for Request<T, K> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let (this, _call) = (self.get_mut(), Call::enter("Request::poll"));
        if let Some(Running { raw, .. }) = &*this.running {
            if this.watch.is_none() && !raw.test() {
                *this.watch = Watch::new(raw)?;
            }
            let stays_pending = |watch: &Watch| !raw.is_done() && watch.arm(raw, context.waker());
            if this.watch.as_ref().is_some_and(stays_pending) {
                return Poll::Pending;
            }
        }
        Poll::Ready(this.finish(0))
    }
}

impl<T: Send, K: Keeper> Drop for Request<T, K> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(running) = self.running.take() {
            let belongings = match running.prize {
                Prize::Held(..) if !needs_drop::<T>() => {
                    std::mem::forget(running.prize);
                    None
                }
                _ => Some(running.prize.into_belongings()),
            };
            let raw = ManuallyDrop::into_inner(running.raw);
            self.keeper.inherit(raw, running.is_receive, belongings);
        }
        self.stop_watching();
    }
}

impl<T: Send, K: Keeper> std::fmt::Debug for Request<T, K> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_done = self.progress().0.is_none_or(Raw::is_done);
        write!(formatter, "Request {{ is_done: {is_done} }}")
    }
}

pub(super) type Note<T> = fn(&mut T, RawStatus) -> Result<()>;

struct Running<T> {
    /// A scope's ledger may have its id, so only `end` and the keeper finish it.
    raw: ManuallyDrop<Raw>,
    entry: Entry,
    is_receive: bool,
    prize: Prize<T>,
}

/// What becomes the result. It may own memory that the operation uses.
enum Prize<T> {
    Held(Held<T>, Option<Note<T>>),
    Later(Box<dyn FnOnce(RawStatus) -> Result<T> + Send>),
}

/// Moving a `Box` or a `&mut` claims its target anew, while the engine has a pointer to it.
/// Moving this does not.
struct Held<T>(MaybeUninit<T>);

impl<T> Prize<T> {
    /// # Safety
    /// The result is claimed or dropped while all that `claim` borrows lives.
    unsafe fn later<'a>(claim: impl FnOnce(RawStatus) -> Result<T> + Send + 'a) -> Self {
        type Claim<'a, T> = Box<dyn FnOnce(RawStatus) -> Result<T> + Send + 'a>;
        // SAFETY: the caller's promise.
        Self::Later(unsafe { std::mem::transmute::<Claim<'a, T>, Claim<'_, T>>(Box::new(claim)) })
    }

    #[inline(never)]
    fn into_belongings(self) -> Box<dyn Send>
    where
        T: Send,
    {
        let prize: Box<dyn Send + '_> = Box::new(self);
        // SAFETY: what it holds outlives the keeper's operations: see `begin` and `map`.
        unsafe { std::mem::transmute::<Box<dyn Send + '_>, Box<dyn Send>>(prize) }
    }

    /// The operation has ended with `status`.
    #[inline(always)]
    fn claim(self, status: RawStatus) -> Result<T> {
        match self {
            Self::Held(held, note) => {
                // SAFETY: it is initialised, and is not dropped again.
                let mut buffers = unsafe { ManuallyDrop::new(held).0.assume_init_read() };
                note.map_or(Ok(()), |note| note(&mut buffers, status))?;
                Ok(buffers)
            }
            Self::Later(claim) => claim(status),
        }
    }
}

impl<T> Drop for Held<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it is initialised.
        unsafe { self.0.assume_init_drop() }
    }
}
