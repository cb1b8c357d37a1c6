//! Requests: operations that have begun, and the ways to wait for them.

mod driven;
mod promise;
pub mod set;
mod slot;
mod status;

use std::future::Future;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{self, Poll};

pub use driven::Driver;
pub use promise::Promise;
pub(crate) use slot::{ANYONE, Body, SlotRef, Slots, Stage};
use slot::{DONE, DRIVEN, PENDING};
pub use status::{Outcome, Status};

use crate::engine::{Channel, is_polled_in_a_loop};
use crate::p2p::Context;
use crate::{Result, error};

/// An operation that has begun: a message, a spawned future, or one that a [`Driver`] stands behind.
///
/// Dropping an unfinished request cancels it and waits, so its buffer is free afterwards.
/// Awaiting one gives its status.
#[must_use]
pub struct Request(SlotRef);

impl Request {
    /// An id has at most this many bits.
    pub const ID_BITS: u32 = slot::ID_BITS;

    /// A request that has succeeded already, with an empty status. It takes no memory.
    #[inline(always)]
    pub const fn succeeded() -> Self {
        Self(SlotRef::SUCCEEDED)
    }

    #[inline(always)]
    pub(crate) const fn from_nobody() -> Self {
        Self(SlotRef::FROM_NOBODY)
    }

    #[inline(always)]
    pub(crate) fn new(slot: SlotRef) -> Self {
        Self(slot)
    }

    /// Turns the request into a number, for a language that keeps handles.
    #[inline(always)]
    pub fn into_id(self) -> u32 {
        self.into_slot().id()
    }

    /// The number that [`Request::into_id`] would give.
    #[inline(always)]
    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    /// The request that [`Request::into_id`] gave this number for; `None` if it has been finished
    /// or freed, or never was one. `ManuallyDrop::into_inner` takes it back for good.
    ///
    /// # Safety
    /// The request is taken back at most once, and not while it is in use through another value.
    #[inline(always)]
    pub unsafe fn from_id(id: u32) -> Option<ManuallyDrop<Self>> {
        SlotRef::find(id).map(|slot| ManuallyDrop::new(Self(slot)))
    }

    /// Whether there is nothing to wait for. That holds for an inactive persistent request too.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        match self.0.state() {
            DONE => true,
            DRIVEN => self.worker().is_none_or(|worker| worker.state() == DONE),
            _ => false,
        }
    }

    /// Whether it succeeded as it began, so that dropping it is as good as waiting.
    #[inline(always)]
    pub(crate) fn is_trivial(&self) -> bool {
        self.0 == SlotRef::SUCCEEDED
    }

    /// Whether this is anything but a persistent request that waits to be started.
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.0.state() != DRIVEN || self.worker().is_some()
    }

    /// Makes some progress, and answers whether the request is done.
    #[inline]
    pub fn test(&self) -> bool {
        self.is_done()
            || self
                .channel()
                .is_none_or(|channel| channel.test(|| self.is_done()))
    }

    /// Makes progress until the request is done.
    #[inline(always)]
    pub fn wait_until_done(&self) {
        if let Some(slot) = self.working_slot().filter(|slot| !slot.is_done())
            && let Some(channel) = slot.channel()
        {
            channel.wait_for(slot, 0);
        }
    }

    /// Waits for the status of a request that succeeds and is not persistent, as nearly all do.
    /// Others may come back instead, for [`Request::finish`]. The caller will wait for `more`
    /// requests next, so that many packets are worth taking in if they are there.
    #[inline(always)]
    pub fn finish_plain(self, more: usize) -> Result<Status, Self> {
        let slot = self.into_slot();
        let Some(channel) = slot.channel() else {
            return Ok(constant_status(slot));
        };
        match slot.state() {
            DONE => {}
            PENDING => channel.wait_for(slot, more),
            _ => return Err(Self(slot)),
        }
        if let Some(mut protocol) = channel.lock_if_favoured()
            && !protocol.is_holding()
            && let Some(status) = protocol.slots().release_plain(slot)
        {
            return Ok(status);
        }
        Err(Self(slot))
    }

    /// Waits for the outcome. A persistent request comes back, inactive.
    #[inline(never)]
    pub fn finish(self) -> (Outcome, Option<Self>) {
        self.wait_until_done();
        if self.0.state() == DRIVEN {
            return self.finish_driven();
        }
        (outcome_of(self.into_slot(), true), None)
    }

    /// Waits for the outcome of a request that is not needed again.
    #[inline(always)]
    pub fn wait(self) -> Outcome {
        match self.finish_plain(0) {
            Ok(status) => Outcome::of(status),
            Err(request) => request.finish().0,
        }
    }

    /// The outcome if the request is done. The request stays as it is.
    pub fn peek(&self) -> Option<Outcome> {
        self.is_done().then(|| match self.0.state() {
            DRIVEN => self.peek_driven(),
            _ => outcome_of(self.0, false),
        })
    }

    /// Asks for the operation to be taken back. Its status will say whether it was.
    pub fn cancel(&self) -> Result<()> {
        if self.0.state() == DRIVEN {
            return self.cancel_driven();
        }
        if let Some(channel) = self.0.channel() {
            channel.change(|protocol| {
                if self.0.state() != DONE {
                    protocol.cancel(self.0);
                }
            });
        }
        Ok(())
    }

    /// Lets the operation run to its end unwatched. Its buffer must last until then.
    pub fn detach(self) -> Result<()> {
        if self.0.state() == DRIVEN {
            return self.detach_driven();
        }
        let slot = self.into_slot();
        if let Some(channel) = slot.channel() {
            channel.lock().slots().detach(slot);
        }
        Ok(())
    }

    /// Where it runs, which leads to the error handler.
    pub fn context(&self) -> Context {
        let of_slot = |channel: &Channel| channel.lock().slots()[self.0].envelope.context;
        self.channel().map_or(Context::SELF, of_slot)
    }

    #[inline(always)]
    pub(crate) fn channel(&self) -> Option<&Channel> {
        self.0.channel()
    }

    #[inline(always)]
    pub(crate) fn slot(&self) -> SlotRef {
        self.0
    }

    /// The slot of the operation under way, which an inactive request lacks.
    #[inline(always)]
    fn working_slot(&self) -> Option<SlotRef> {
        if self.0.state() == DRIVEN {
            self.worker()
        } else {
            Some(self.0)
        }
    }

    #[inline(always)]
    fn into_slot(self) -> SlotRef {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Request {
    #[inline]
    fn drop(&mut self) {
        if self.channel().is_some() {
            abandon(Self(self.0));
        }
    }
}

#[cold]
fn abandon(request: Request) {
    if !request.is_done() {
        // Cancelling fails only where waiting is the one way left.
        let _ = request.cancel();
    }
    if let (_, Some(persistent)) = request.finish() {
        // Nobody is left to hear of an error.
        let _ = persistent.detach();
    }
}

impl Future for Request {
    type Output = Result<Status>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        if !self.is_done()
            && (is_polled_in_a_loop(context.waker()) || self.wake_when_done(context.waker()))
        {
            return Poll::Pending;
        }
        let (outcome, persistent) =
            match std::mem::replace(&mut *self, Self::succeeded()).finish_plain(0) {
                Ok(status) => return Poll::Ready(Ok(status)),
                Err(request) => request.finish(),
            };
        if let Some(persistent) = persistent {
            *self = persistent;
        }
        Poll::Ready(outcome.result())
    }
}

impl Request {
    /// Answers `false` if it is too late for that.
    pub(crate) fn wake_when_done(&self, waker: &task::Waker) -> bool {
        let slot = self.working_slot();
        let Some((slot, channel)) = slot.and_then(|slot| Some((slot, slot.channel()?))) else {
            return false;
        };
        let mut protocol = channel.lock();
        let pending = slot.state() != DONE;
        if pending {
            protocol.slots().wake_when_done(slot, waker);
        }
        pending
    }
}

#[inline(always)]
fn constant_status(slot: SlotRef) -> Status {
    if slot == SlotRef::FROM_NOBODY {
        Status::FROM_NOBODY
    } else {
        Status::EMPTY
    }
}

/// The outcome of a slot that is done.
fn outcome_of(slot: SlotRef, release: bool) -> Outcome {
    let Some(channel) = slot.channel() else {
        return Outcome::of(constant_status(slot));
    };
    let mut protocol = channel.lock();
    let outcome = protocol.slots().outcome(slot);
    if release {
        protocol.slots().release(slot);
    }
    // A wait ends a burst of sends: the program may not call again for a long time.
    if protocol.is_holding() {
        protocol.flush();
    }
    outcome
}

#[cold]
fn not_persistent() -> crate::Error {
    error!(Request, "the request is not persistent")
}
