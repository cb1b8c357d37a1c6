//! Requests with a life of their own around an operation: persistent and generalised ones.

use std::any::Any;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use super::slot::{DRIVEN, Slot};
use super::{Outcome, Request, SlotRef, Status, not_persistent, outcome_of};
use crate::engine::Channel;
use crate::p2p::{Context, Envelope};
use crate::{Result, ensure, error};

/// What stands behind a persistent or generalised request. No lock is held when it is called.
pub trait Driver: Any + Send + Sync {
    /// Whether the request outlives each operation, and waits for [`Request::start`].
    fn is_persistent(&self) -> bool {
        true
    }

    /// Begins one operation of a persistent request.
    fn start(&self) -> Result<Request> {
        Err(not_persistent())
    }

    /// Has the last word on the outcome of a request that is not persistent.
    fn report(&self, outcome: Outcome) -> Outcome {
        outcome
    }

    /// Takes back the operation that `worker` stands for.
    fn cancel(&self, worker: &Request) -> Result<()> {
        worker.cancel()
    }

    /// The request is being freed.
    fn free(&self) -> Result<()> {
        Ok(())
    }
}

/// A closure drives a persistent request by starting each operation.
impl<F: Fn() -> Result<Request> + Send + Sync + 'static> Driver for F {
    fn start(&self) -> Result<Request> {
        self()
    }
}

pub struct Driven {
    /// The request that does the work, which this owns; null while there is none.
    worker: AtomicPtr<Slot>,
    context: Context,
    is_persistent: bool,
    /// The request itself, and for a generalised one also the call that will complete it.
    owners: AtomicU8,
    pub(super) driver: Box<dyn Driver>,
}

impl Request {
    /// A persistent request starts inactive. Any other is active until [`Request::complete`].
    pub(crate) fn driven_by(
        channel: &Channel,
        context: Context,
        driver: Box<dyn Driver>,
    ) -> Result<Self> {
        let envelope = Envelope::empty(context);
        let worker = match driver.is_persistent() {
            true => None,
            false => Some(super::promise::promised(channel, context)?),
        };
        let slot = channel.lock().slots().take_promised(envelope, DRIVEN)?;
        let driven = Driven {
            worker: AtomicPtr::new(
                worker.map_or(ptr::null_mut(), |worker| ptr::from_ref(worker.0).cast_mut()),
            ),
            context,
            is_persistent: worker.is_none(),
            owners: AtomicU8::new(1 + u8::from(worker.is_some())),
            driver,
        };
        slot.0
            .driven
            .store(Box::into_raw(Box::new(driven)), Release);
        Ok(Self(slot))
    }

    /// The driver, if the request has one of this type.
    pub fn driver<D: Driver>(&self) -> Option<&D> {
        (self.driven()?.driver.as_ref() as &dyn Any).downcast_ref()
    }

    /// Begins the next operation of an inactive persistent request.
    #[inline]
    pub fn start(&self) -> Result<()> {
        let driven = self.driven().filter(|driven| driven.is_persistent);
        let driven = driven.ok_or_else(not_persistent)?;
        ensure!(
            self.worker().is_none(),
            Request,
            "the request is active already"
        );
        let worker = driven.driver.start()?.into_slot();
        driven
            .worker
            .store(ptr::from_ref(worker.0).cast_mut(), Release);
        Ok(())
    }

    /// What [`Request::finish_plain`] is to others, for a persistent request that is active.
    #[inline(never)]
    pub fn rest_plain(&self, more: usize) -> Option<Status> {
        let driven = self.driven().filter(|driven| driven.is_persistent)?;
        let finished = Self(self.worker()?).finish_plain(more);
        let status = finished.map_err(std::mem::forget).ok()?;
        driven.worker.store(ptr::null_mut(), Relaxed);
        Some(status)
    }

    /// Ends the operation of a generalised request, even one that has been detached.
    pub fn complete(&self) -> Result<()> {
        let generalised = self.driven().is_some_and(|driven| !driven.is_persistent);
        let worker = self.worker().filter(|_| generalised && !self.is_done());
        let (worker, channel) = worker
            .zip(self.channel())
            .ok_or_else(|| error!(Request, "the request is not an unfinished generalised one"))?;
        // Letting go comes first: once the worker is done, its waiter must be the last owner.
        let last = self.let_go();
        channel.change(|protocol| protocol.slots().complete(worker));
        if last { Self(self.0).destroy() } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn driven(&self) -> Option<&Driven> {
        // SAFETY: the pointer is null, or the box that lives until the request is destroyed.
        unsafe { self.0.0.driven.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub(super) fn worker(&self) -> Option<SlotRef> {
        // SAFETY: slots are never freed.
        unsafe { self.driven()?.worker.load(Acquire).as_ref() }.map(SlotRef)
    }

    #[inline(never)]
    pub(super) fn finish_driven(self) -> (Outcome, Option<Self>) {
        let mut outcome = self.reported(true);
        if self.driven().is_some_and(|driven| driven.is_persistent) {
            return (outcome, Some(self));
        }
        let freed = self.destroy();
        outcome.error = outcome.error.or(freed.err());
        (outcome, None)
    }

    pub(super) fn peek_driven(&self) -> Outcome {
        self.reported(false)
    }

    pub(super) fn cancel_driven(&self) -> Result<()> {
        let (driven, worker) = (self.driven().zip(self.worker()))
            .ok_or_else(|| error!(Request, "the persistent request is not active"))?;
        driven
            .driver
            .cancel(&std::mem::ManuallyDrop::new(Self(worker)))
    }

    pub(super) fn detach_driven(self) -> Result<()> {
        if self.let_go() {
            return self.destroy();
        }
        self.into_slot();
        Ok(())
    }

    fn reported(&self, release: bool) -> Outcome {
        let Some((driven, worker)) = self.driven().zip(self.worker()) else {
            return Outcome::of(Status::EMPTY);
        };
        if release {
            driven.worker.store(ptr::null_mut(), Relaxed);
        }
        driven.driver.report(Outcome {
            context: driven.context,
            ..outcome_of(worker, release)
        })
    }

    /// Answers whether that was the last owner.
    fn let_go(&self) -> bool {
        let before = |driven: &Driven| {
            driven
                .owners
                .fetch_sub(1, std::sync::atomic::Ordering::AcqRel)
        };
        self.driven().map(before) == Some(1)
    }

    fn destroy(self) -> Result<()> {
        let (worker, slot) = (self.worker(), self.into_slot());
        // SAFETY: the box is from `driven_by`, and its last owner takes it out.
        let driven = unsafe { Box::from_raw(slot.0.driven.swap(ptr::null_mut(), Acquire)) };
        if let Some(channel) = slot.channel() {
            channel.lock().slots().release(slot);
        }
        worker.map_or(Ok(()), |worker| Self(worker).detach())?;
        driven.driver.free()
    }
}
