//! Windows, and the epochs in which their memory is open to other ranks.
//!
//! The program sees its own memory only through a [`Local`], which holds that rank's exclusive lock
//! and borrows the window. So no rank holds a lock on it then. Nor is any in a fence or an exposure
//! with this rank, since those borrow the window too, and end only when the others' accesses have.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::{fmt, slice};

use super::access::Epoch;
use super::life::{PANICKED, end_job, enter};
use super::{Access, Comm, Group, Plain, orphans};
use crate::info::Info;
use crate::memory::Allocation;
use crate::p2p::Rank;
use crate::rma::{self, Assertions, LockMode, Segment};
use crate::watch::Call;
use crate::{Result, ensure};

/// Items on each rank that the others read and write without its taking part.
///
/// Accesses are made within an epoch: a [`lock`](Self::lock), a [`fence`](Self::fence) or an
/// [`expose`](Self::expose). A rank borrows its own items through [`local`](Self::local), and no
/// other can touch them meanwhile. Where accesses conflict within an epoch, and are not all atomic,
/// the values that result are unspecified.
///
/// Dropping it waits for nobody. Its memory is freed some time after every rank has dropped its own.
///
/// ```
/// # mpir_local::run(3, |world| {
/// let mut window = mpir::Window::new(world, 3, 0)?;
/// window.fence(|access| {
///     (0..3).try_for_each(|rank| access.put(&(10 * world.rank()), rank, world.rank()))
/// })?;
/// assert_eq!(*window.local()?, [0, 10, 20]);
/// # Ok(()) });
/// ```
pub struct Window<T> {
    /// Until it is dropped.
    parts: Option<Parts>,
    len: usize,
    rank: Rank,
    /// Whether an epoch has failed, after which other ranks' accesses may come at any time.
    is_unsettled: Cell<bool>,
    items: PhantomData<T>,
}

/// A rank's own items in a [`Window`]. Other ranks wait for their locks until it is dropped.
pub struct Local<'a, T> {
    window: &'a mut Window<T>,
}

/// The window comes first, since its server uses the memory.
struct Parts {
    raw: rma::Window,
    memory: Option<Allocation>,
}

const NO_PROMISES: Assertions = Assertions {
    no_check: false,
    no_succeed: false,
};

impl<T: Plain> Window<T> {
    /// A window in which this rank has `len` copies of `value`. Lengths may differ. Collective.
    pub fn new<U>(comm: &Comm<U>, len: usize, value: T) -> Result<Self> {
        orphans::sweep();
        let _turn = comm.turns.take("Window::new")?;
        let size = len.saturating_mul(size_of::<T>());
        let allocate = || comm.raw.engine().heap().allocate(size, align_of::<T>());
        let (memory, lack) = match (size > 0).then(allocate).transpose() {
            Ok(memory) => (memory, None),
            Err(lack) => (None, Some(lack)),
        };
        let mut own = Segment {
            base: 0,
            size: 0,
            unit: size_of::<T>().max(1),
        };
        if let Some(memory) = &memory {
            let start = memory.base().cast::<T>();
            // SAFETY: the memory is aligned, and has room for that many.
            (0..len).for_each(|index| unsafe { start.add(index).write(value) });
            (own.base, own.size) = (memory.base() as usize, size);
        }
        // SAFETY: the memory stays with the window, until no rank can use it.
        let raw = unsafe { rma::Window::create(&comm.raw, own, &Info::new()) }?;
        let window = Self {
            parts: Some(Parts { raw, memory }),
            len,
            rank: comm.rank().into(),
            is_unsettled: Cell::new(false),
            items: PhantomData,
        };
        // Only now, so that the others are not left waiting.
        lack.map_or(Ok(window), Err)
    }

    /// This rank's items, once no other rank holds a lock on them.
    pub fn local(&mut self) -> Result<Local<'_, T>> {
        let _call = enter("Window::local")?;
        let is_settled = !self.is_unsettled.get();
        ensure!(is_settled, RmaSync, "an epoch of the window has failed");
        (self.raw()).lock(LockMode::Exclusive, self.rank, NO_PROMISES)?;
        Ok(Local { window: self })
    }

    /// Runs `body` with access to `rank`, which no other rank has meanwhile.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let mut counter = mpir::Window::new(world, 1, 1)?;
    /// counter.lock(0, |access| {
    ///     let mut value = 0;
    ///     access.get(&mut value, 0, 0)?;
    ///     access.put(&(2 * value), 0, 0)
    /// })?;
    /// world.barrier()?;
    /// assert!(world.rank() != 0 || counter.local()?[0] == 8);
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn lock<'env, R>(
        &self,
        rank: usize,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        self.locked("Window::lock", LockMode::Exclusive, rank.into(), body)
    }

    /// Runs `body` with access to `rank`, which other ranks may share.
    #[inline]
    pub fn lock_shared<'env, R>(
        &self,
        rank: usize,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        self.locked("Window::lock_shared", LockMode::Shared, rank.into(), body)
    }

    /// Runs `body` with access to every rank, which other ranks may share.
    #[inline]
    pub fn lock_all<'env, R>(
        &self,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        const NAME: &str = "Window::lock_all";
        let call = enter(NAME)?;
        self.raw().lock_all(NO_PROMISES)?;
        self.epoch((NAME, call), Epoch::Other, body, rma::Window::unlock_all)
    }

    /// Runs `body` on every rank with access to every rank, and returns when all their accesses
    /// are done. Within it, [`Access::fence`] does the same between steps. Collective.
    #[inline]
    pub fn fence<'env, R>(
        &mut self,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        const NAME: &str = "Window::fence";
        let call = enter(NAME)?;
        self.unsettled_by(self.raw().fence(NO_PROMISES))?;
        // Another fence could be mistaken for one that a rank makes within its `body`.
        let close = |raw: &rma::Window| raw.start_parting()?.wait().result().map(drop);
        self.epoch((NAME, call), Epoch::Fence, body, close)
    }

    /// Lets the `origins` reach this rank, and runs `body` with access to the `targets`, each of
    /// which names this rank among its origins. It returns when the accesses of both are done.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let (previous, next) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
    /// let [origins, targets] = [previous, next].map(|rank| world.group().include(&[rank]));
    /// let mut window = mpir::Window::new(world, 1, 9)?;
    /// window.expose(&origins?, &targets?, |access| access.put(&world.rank(), next, 0))?;
    /// assert_eq!(window.local()?[0], previous);
    /// # Ok(()) });
    /// ```
    #[inline]
    pub fn expose<'env, R>(
        &mut self,
        origins: &Group,
        targets: &Group,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        const NAME: &str = "Window::expose";
        let (call, raw) = (enter(NAME)?, self.raw());
        let posted = raw.post(&origins.0, NO_PROMISES);
        self.unsettled_by(posted.and_then(|()| raw.start(&targets.0, NO_PROMISES)))?;
        let close = |raw: &rma::Window| raw.complete().and_then(|()| raw.wait());
        self.epoch((NAME, call), Epoch::Other, body, close)
    }

    #[inline(always)]
    fn locked<'env, R>(
        &self,
        name: &'static str,
        mode: LockMode,
        rank: Rank,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let call = enter(name)?;
        self.raw().lock(mode, rank, NO_PROMISES)?;
        self.epoch((name, call), Epoch::LockOn(rank), body, |raw| {
            raw.unlock(rank)
        })
    }

    /// Runs `body` in the epoch that `call` has opened, and closes that whatever happens.
    #[inline(always)]
    fn epoch<'env, R>(
        &self,
        (name, call): (&'static str, Call),
        epoch: Epoch,
        body: impl FnOnce(&Access<'_, 'env, T>) -> Result<R>,
        close: impl FnOnce(&rma::Window) -> Result<()>,
    ) -> Result<R> {
        drop(call);
        let access = Access::new(self.raw(), epoch);
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(&access)));
        if result.is_err() && self.raw().group().size() > 1 {
            end_job(PANICKED, "panicked within an epoch of a window");
        }
        let _call = Call::enter(name);
        let closed = access.settled(self.unsettled_by(close(self.raw())));
        let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        result.and_then(|value| closed.map(|()| value))
    }

    #[inline(always)]
    fn unsettled_by(&self, result: Result<()>) -> Result<()> {
        result.inspect_err(|_| self.is_unsettled.set(true))
    }
}

impl<T> Window<T> {
    /// The number of this rank's items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether this rank has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn parts(&self) -> &Parts {
        self.parts.as_ref().expect("it has not been dropped")
    }

    #[inline(always)]
    fn raw(&self) -> &rma::Window {
        &self.parts().raw
    }

    fn start(&self) -> *mut T {
        let memory = self.parts().memory.as_ref();
        memory.map_or(NonNull::dangling().as_ptr(), |it| it.base().cast())
    }
}

impl<T> Drop for Window<T> {
    fn drop(&mut self) {
        let Some(parts) = self.parts.take() else {
            return;
        };
        let is_settled = !self.is_unsettled.get();
        match enter("Window::drop").map(|_call| is_settled.then(|| parts.raw.start_parting())) {
            Ok(Some(Ok(parting))) => orphans::adopt(parting, Box::new(parts)),
            // There is no learning when the others have finished with it.
            _ => std::mem::forget(parts),
        }
    }
}

impl<T> fmt::Debug for Window<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Window {{ len: {} }}", self.len)
    }
}

impl<T> Deref for Local<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the items were initialised, any bytes are valid, and no access is under way.
        unsafe { slice::from_raw_parts(self.window.start(), self.window.len) }
    }
}

impl<T> DerefMut for Local<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.window.start(), self.window.len) }
    }
}

impl<T> Drop for Local<'_, T> {
    fn drop(&mut self) {
        // A rank's own lock needs no message, which is all that could fail.
        let _ = self.window.raw().unlock(self.window.rank);
    }
}

impl<T: fmt::Debug> fmt::Debug for Local<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}
