//! Reading and writing a window's items within an epoch.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{Ordering::Acquire, compiler_fence};

use super::data::Region;
use super::life::{end_job, enter};
use super::{Atomic, Data, DataMut, Integer, Layout, Number, Plain};
use crate::datatype::Buffer;
use crate::op::Op;
use crate::p2p::Rank;
use crate::rma::{self, Assertions, Target};
use crate::{Result, ensure};

/// The way to other ranks' items within an epoch of a [`Window`](crate::Window).
///
/// A call returns when its own buffers are free, so a `get` has its data. What it writes is sure to
/// have arrived only after a [`flush`](Self::flush), a [`fence`](Self::fence) or the epoch's end.
/// The `start_` forms do not wait even that long, and so borrow for `'env`, which outlasts the epoch.
///
/// ```
/// # mpir_local::run(4, |world| {
/// let tickets = mpir::Window::new(world, 1, 0_u64)?;
/// let own = tickets.lock_shared(0, |access| access.fetch_and(1, 0, 0, mpir::Sum))?;
/// assert_eq!(world.combine(1_u32 << own, mpir::BitOr)?, 0b1111);
/// # Ok(()) });
/// ```
pub struct Access<'a, 'env, T> {
    raw: &'a rma::Window,
    epoch: Epoch,
    /// Whether an access may still be using the program's memory.
    has_lent: Cell<bool>,
    /// Invariant, or the borrows could be made shorter than the epoch.
    types: PhantomData<fn(&'env T) -> &'env T>,
}

/// What an epoch's end completes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Epoch {
    /// The accesses to this rank only, though the engine would allow those of an outer lock too.
    LockOn(Rank),
    Fence,
    Other,
}

/// Where items lie in a rank's part of a window: from an index on, or where a `&`[`Layout`] says.
pub trait Place<T: Plain> {
    #[doc(hidden)]
    fn site(&self) -> Site<'_, T>;
}

/// The index of the first item, or the layout of all.
pub struct Site<'a, T>(usize, Option<&'a Layout<T>>);

impl<'a, 'env, T: Plain> Access<'a, 'env, T> {
    /// Copies `data` to the items `at` a place of `rank`.
    #[inline(always)]
    pub fn put<D>(&self, data: &D, rank: usize, at: impl Place<T>) -> Result<()>
    where
        D: Data<Item = T> + ?Sized,
    {
        let put = |local, target| self.raw.put(local, target);
        self.perform("Access::put", data.region(), (rank, at.site()), true, put)
    }

    /// Copies the items `at` a place of `rank` to `data`.
    #[inline(always)]
    pub fn get<D>(&self, data: &mut D, rank: usize, at: impl Place<T>) -> Result<()>
    where
        D: DataMut<Item = T> + ?Sized,
    {
        let (data, get) = (data.region_mut(), |local, target| {
            self.raw.get(local, target)
        });
        self.perform("Access::get", data, (rank, at.site()), true, get)
    }

    /// As [`put`](Self::put), without waiting.
    #[inline(always)]
    pub fn start_put<D>(&self, data: &'env D, rank: usize, at: impl Place<T>) -> Result<()>
    where
        D: Data<Item = T> + ?Sized,
    {
        let (data, put) = (data.region(), |local, target| self.raw.put(local, target));
        self.perform("Access::start_put", data, (rank, at.site()), false, put)
    }

    /// As [`get`](Self::get), without waiting. The data is there when the epoch has ended.
    #[inline(always)]
    pub fn start_get<D>(&self, data: &'env mut D, rank: usize, at: impl Place<T>) -> Result<()>
    where
        D: DataMut<Item = T> + ?Sized,
    {
        let (data, get) = (data.region_mut(), |local, target| {
            self.raw.get(local, target)
        });
        self.perform("Access::start_get", data, (rank, at.site()), false, get)
    }

    /// Combines `data` into the items `at` a place of `rank`, each number atomically.
    #[inline(always)]
    pub fn accumulate<D, O>(&self, data: &D, rank: usize, at: impl Place<T>, _op: O) -> Result<()>
    where
        D: Data<Item = T> + ?Sized,
        O: Atomic<T>,
        T: Number,
    {
        let (data, op) = (data.region(), Op::builtin(O::UPDATE.0));
        let update = |local, target| self.raw.accumulate(local, Buffer::empty(), target, op);
        self.perform("Access::accumulate", data, (rank, at.site()), true, update)
    }

    /// Combines `value` into the item at `index` of `rank`, atomically, and gives what that was.
    #[inline(always)]
    pub fn fetch_and<O: Atomic<T>>(&self, value: T, rank: usize, index: usize, _op: O) -> Result<T>
    where
        T: Number,
    {
        let (given, mut old, op) = ([value], [value], Op::builtin(O::UPDATE.0));
        let (result, at) = (old.region_mut().buffer, (rank, index.site()));
        let update = |local, target| self.raw.accumulate(local, result, target, op);
        self.perform("Access::fetch_and", given.region(), at, true, update)?;
        Ok(old[0])
    }

    /// Stores `new` in the item at `index` of `rank` if that is `expected`, atomically, and gives
    /// what it was. The item is a single integer.
    #[inline(always)]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: usize, index: usize) -> Result<T>
    where
        T: Integer,
    {
        let (new, expected, mut old) = ([new], [expected], [new]);
        let (compare, result) = (expected.region().buffer, old.region_mut().buffer);
        let swap = |local, target| self.raw.compare_and_swap(local, compare, result, target);
        let at = (rank, index.site());
        self.perform("Access::compare_and_swap", new.region(), at, true, swap)?;
        Ok(old[0])
    }

    /// Within a lock, waits until the accesses so far are done at `rank`.
    #[inline(always)]
    pub fn flush(&self, rank: usize) -> Result<()> {
        let _call = enter("Access::flush")?;
        self.raw.flush(Some(rank.into()))
    }

    /// Within a lock, waits until the accesses so far are done at every rank.
    #[inline(always)]
    pub fn flush_all(&self) -> Result<()> {
        let _call = enter("Access::flush_all")?;
        self.raw.flush(None)
    }

    /// Within a [`Window::fence`](crate::Window::fence), waits until every rank's accesses so far are
    /// done. Collective.
    #[inline]
    pub fn fence(&self) -> Result<()> {
        let _call = enter("Access::fence")?;
        let is_fenced = self.epoch == Epoch::Fence;
        ensure!(is_fenced, RmaSync, "the epoch is not a fence's");
        self.raw.fence(Assertions::default())
    }

    #[inline(always)]
    pub(super) fn new(raw: &'a rma::Window, epoch: Epoch) -> Self {
        Self {
            raw,
            epoch,
            has_lent: Cell::new(false),
            types: PhantomData,
        }
    }

    /// Passes on how the epoch was `closed`, unless that leaves the program's memory in use.
    #[inline(always)]
    pub(super) fn settled(&self, closed: Result<()>) -> Result<()> {
        match self.has_lent.get() {
            true => closed.inspect_err(give_up),
            false => closed,
        }
    }

    #[inline(always)]
    fn perform<'b>(
        &self,
        name: &'static str,
        Region { buffer, len }: Region<'b>,
        (rank, site): (usize, Site<'b, T>),
        waits: bool,
        access: impl FnOnce(Buffer<'b>, Target<'b>) -> Result<()>,
    ) -> Result<()> {
        let (call, target) = (enter(name)?, site.target(rank.into(), len)?);
        if let Epoch::LockOn(locked) = self.epoch {
            ensure!(
                locked == target.rank,
                RmaSync,
                "the lock is on rank {locked:?}, not on rank {rank}"
            );
        }
        call.count(buffer.packed_len());
        let begun = access(buffer, target);
        match waits {
            true => (self.raw.free_buffers(target.rank)).unwrap_or_else(|error| give_up(&error)),
            false => self.has_lent.set(true),
        }
        // A loop that waits for a value must read it afresh each time.
        compiler_fence(Acquire);
        begun
    }
}

/// The engine waits no longer once any process is lost, though others may still be sending.
#[cold]
fn give_up(error: &crate::Error) {
    end_job(1, format_args!("an access to a window failed: {error}"));
}

impl<'a, T: Plain> Site<'a, T> {
    #[inline(always)]
    fn target(self, rank: Rank, len: usize) -> Result<Target<'a>> {
        let (count, datatype) = match self.1 {
            None => (len.wrapping_mul(T::shape().repeat), T::shape().datatype),
            Some(layout) => {
                let picked = layout.len();
                ensure!(
                    picked == len,
                    Count,
                    "the buffer has {len} items, but the layout picks {picked}"
                );
                (1, &layout.datatype)
            }
        };
        Ok(Target {
            rank,
            displacement: self.0.try_into().unwrap_or(isize::MAX),
            count,
            datatype,
        })
    }
}

impl<T: Plain> Place<T> for usize {
    #[inline(always)]
    fn site(&self) -> Site<'_, T> {
        Site(*self, None)
    }
}

impl<T: Plain> Place<T> for &Layout<T> {
    #[inline(always)]
    fn site(&self) -> Site<'_, T> {
        Site(0, Some(self))
    }
}
