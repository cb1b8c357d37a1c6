//! The memory of requests: slots that never move, which a small number names.
//!
//! The process has one directory of chunks. Each chunk belongs to one channel, which hands out its
//! slots and guards their bodies with its own lock. Chunks are never freed, so looking up a stale
//! number reads valid memory.

use std::cell::UnsafeCell;
use std::ops::{Index, IndexMut};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32};
use std::task::Waker;

use mpid_api::{Endpoint, Lpid};
use parking_lot::Mutex;

use super::driven::Driven;
use super::{Outcome, Status};
use crate::engine::Channel;
use crate::p2p::{Context, Envelope, Shortcut, Span};
use crate::{Error, Result, ensure, error};

const INDEX_BITS: u32 = 22;
/// An id is a slot's index below a generation, which changes each time the slot is freed.
pub const ID_BITS: u32 = 27;
const CHUNK: usize = 128;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK;

/// The peer of a receive from any rank.
pub const ANYONE: Endpoint = Endpoint {
    lpid: Lpid::MAX,
    lane: 0,
};

pub const FREE: u8 = 0;
pub const PENDING: u8 = 1;
pub const DONE: u8 = 2;
/// A driver stands behind the request, and another request does its work.
pub const DRIVEN: u8 = 3;

#[repr(C, align(64))]
pub struct Slot {
    /// Changes only under the channel's lock.
    state: AtomicU8,
    id: AtomicU32,
    channel: AtomicPtr<Channel>,
    body: UnsafeCell<Body>,
    pub(super) driven: AtomicPtr<Driven>,
}

// SAFETY: the body is reached only through the `Slots` that owns it, which is behind a lock.
unsafe impl Sync for Slot {}

/// An operation's state.
pub struct Body {
    /// A receive's pattern, until the message's envelope replaces it.
    pub envelope: Envelope,
    pub span: Span,
    /// The message's length, or for an accepted send the part that the receiver wants.
    pub total: usize,
    pub moved: usize,
    /// How much a matched receive will be sent.
    pub expected: usize,
    pub peer: Endpoint,
    /// The receiver's ticket for an accepted send.
    pub ticket: u32,
    pub stage: Stage,
    pub awaits_answer: bool,
    /// Whether it is none of these: scattered, truncated, awaited by a waker, or rare.
    plain: bool,
    /// What few operations have, kept apart so that the rest need not look at it.
    rare: Option<Box<Rare>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// A receive that no message has matched, or that one matched and filled at once.
    Posted,
    /// A matched receive.
    Receiving,
    /// A send of which nothing has left.
    Queued,
    /// A send whose bytes leave unasked.
    Pushing,
    /// A send that waits to be accepted.
    Offered,
    /// An accepted send.
    Pulling,
    /// Not a message: whoever holds its promise ends it.
    Promised,
}

#[derive(Default)]
struct Rare {
    error: Option<Error>,
    status: Option<Status>,
    detached: bool,
    /// A standing receive's.
    shortcut: Option<Arc<dyn Shortcut>>,
    /// The bytes of a send that nobody else keeps.
    owned: Vec<u8>,
}

impl Body {
    /// Whether a message of `len` bytes can end this receive by [`Slots::complete_plain`].
    #[inline(always)]
    pub fn plainly_takes(&self, len: usize) -> bool {
        self.plain && len <= self.span.len()
    }

    #[inline(always)]
    pub(crate) fn shortcut(&self) -> Option<&dyn Shortcut> {
        self.rare.as_ref()?.shortcut.as_deref()
    }

    pub(crate) fn set_shortcut(&mut self, shortcut: Arc<dyn Shortcut>) {
        self.make_rare().shortcut = Some(shortcut);
    }

    fn make_rare(&mut self) -> &mut Rare {
        self.plain = false;
        self.rare.get_or_insert_default()
    }
}

/// A slot, which is valid memory for ever.
#[derive(Clone, Copy)]
pub struct SlotRef(pub(super) &'static Slot);

impl PartialEq for SlotRef {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

/// The slots of operations that ended as they began. They have no channel.
static CONSTANTS: [Slot; 2] = [Slot::new(0, DONE), Slot::new(1, DONE)];
static DIRECTORY: [AtomicPtr<[Slot; CHUNK]>; CHUNKS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; CHUNKS];
static STOCK: Mutex<Stock> = Mutex::new(Stock {
    made: 1,
    spare: Vec::new(),
});

struct Stock {
    /// Chunk 0 is never made: its ids are the constants'.
    made: usize,
    spare: Vec<&'static [Slot; CHUNK]>,
}

impl Slot {
    const fn new(id: u32, state: u8) -> Self {
        let body = Body {
            envelope: Envelope::empty(Context::SELF),
            span: Span::EMPTY,
            total: 0,
            moved: 0,
            expected: 0,
            peer: ANYONE,
            ticket: 0,
            stage: Stage::Promised,
            awaits_answer: false,
            plain: false,
            rare: None,
        };
        Self {
            state: AtomicU8::new(state),
            id: AtomicU32::new(id),
            channel: AtomicPtr::new(ptr::null_mut()),
            body: UnsafeCell::new(body),
            driven: AtomicPtr::new(ptr::null_mut()),
        }
    }
}

impl SlotRef {
    pub(super) const SUCCEEDED: Self = Self(&CONSTANTS[0]);
    pub(super) const FROM_NOBODY: Self = Self(&CONSTANTS[1]);

    /// The slot in use that has this id.
    #[inline(always)]
    pub fn find(id: u32) -> Option<Self> {
        if let Some(constant) = CONSTANTS.get(id as usize) {
            return Some(Self(constant));
        }
        let chunk = DIRECTORY[id as usize / CHUNK % CHUNKS].load(Acquire);
        // SAFETY: the directory holds only chunks that were leaked.
        let slot = Self(&unsafe { chunk.as_ref() }?[id as usize % CHUNK]);
        (slot.id() == id && slot.state() != FREE).then_some(slot)
    }

    #[inline(always)]
    pub fn id(self) -> u32 {
        self.0.id.load(Relaxed)
    }

    /// Pairs with the release in `complete`: once this says done, the buffer has its data.
    #[inline(always)]
    pub fn state(self) -> u8 {
        self.0.state.load(Acquire)
    }

    #[inline(always)]
    pub fn is_done(self) -> bool {
        self.state() == DONE
    }

    /// The channel of a slot in use, unless it is a constant.
    #[inline(always)]
    pub fn channel<'a>(self) -> Option<&'a Channel> {
        // SAFETY: a channel is not freed while any of its slots is in use.
        unsafe { self.0.channel.load(Relaxed).as_ref() }
    }
}

/// One channel's slots.
pub struct Slots {
    free: Vec<SlotRef>,
    chunks: Vec<&'static [Slot; CHUNK]>,
    channel: AtomicPtr<Channel>,
    /// Who awaits each slot, by id. Most programs never await one.
    wakers: rustc_hash::FxHashMap<u32, Waker>,
}

impl Index<SlotRef> for Slots {
    type Output = Body;

    #[inline(always)]
    fn index(&self, slot: SlotRef) -> &Body {
        debug_assert!(self.owns(slot));
        // SAFETY: the slot is this channel's, whose bodies are borrowed with `self`.
        unsafe { &*slot.0.body.get() }
    }
}

impl IndexMut<SlotRef> for Slots {
    #[inline(always)]
    fn index_mut(&mut self, slot: SlotRef) -> &mut Body {
        debug_assert!(self.owns(slot));
        // SAFETY: as in `index`.
        unsafe { &mut *slot.0.body.get() }
    }
}

impl Slots {
    pub fn new(channel: *const Channel) -> Self {
        let channel = AtomicPtr::new(channel.cast_mut());
        Self {
            free: Vec::new(),
            chunks: Vec::new(),
            channel,
            wakers: Default::default(),
        }
    }

    /// Starts an operation.
    #[inline(always)]
    pub fn take(
        &mut self,
        stage: Stage,
        envelope: Envelope,
        span: Span,
        peer: Endpoint,
    ) -> Result<SlotRef> {
        if self.free.is_empty() {
            self.grow()?;
        }
        Ok(self
            .take_spare(stage, envelope, span, peer)
            .expect("there is one now"))
    }

    /// Starts an operation, unless that would take a new chunk.
    #[inline(always)]
    pub fn take_spare(
        &mut self,
        stage: Stage,
        envelope: Envelope,
        span: Span,
        peer: Endpoint,
    ) -> Option<SlotRef> {
        let slot = self.free.pop()?;
        let body = &mut self[slot];
        (body.stage, body.envelope, body.peer) = (stage, envelope, peer);
        body.plain = span.contiguous().is_some();
        // A free slot's span owns nothing.
        std::mem::forget(std::mem::replace(&mut body.span, span));
        slot.0.state.store(PENDING, Relaxed);
        Some(slot)
    }

    /// Starts something that is not a message.
    pub fn take_promised(&mut self, envelope: Envelope, state: u8) -> Result<SlotRef> {
        let slot = self.take(Stage::Promised, envelope, Span::EMPTY, ANYONE)?;
        self[slot].total = 0;
        slot.0.state.store(state, Relaxed);
        Ok(slot)
    }

    /// Stands for a send that is over.
    #[inline(never)]
    pub fn take_done(&mut self, envelope: Envelope) -> Result<SlotRef> {
        self.take_promised(envelope, DONE)
    }

    /// The unfinished operation that a ticket of this channel's names.
    pub fn find_pending(&self, ticket: u32) -> Option<SlotRef> {
        SlotRef::find(ticket).filter(|&slot| self.owns(slot) && slot.state() == PENDING)
    }

    pub fn pending(&self) -> Vec<SlotRef> {
        let all = self
            .chunks
            .iter()
            .flat_map(|chunk| chunk.iter().map(SlotRef));
        all.filter(|slot| slot.state() == PENDING).collect()
    }

    /// The slots in use that have not been detached.
    pub fn held(&self) -> impl Iterator<Item = SlotRef> {
        let all = (self.chunks.iter()).flat_map(|chunk| chunk.iter().map(SlotRef));
        let is_detached = |slot| self[slot].rare.as_ref().is_some_and(|rare| rare.detached);
        all.filter(move |&slot| slot.state() != FREE && !is_detached(slot))
    }

    /// Ends an operation. Its buffer is not touched after this.
    #[inline(always)]
    pub fn complete(&mut self, slot: SlotRef) {
        let body = &mut self[slot];
        body.plain = body.plainly_takes(body.total);
        self.complete_plain(slot);
        if !self[slot].plain {
            self.notify(slot);
        }
    }

    #[inline(always)]
    pub fn complete_plain(&mut self, slot: SlotRef) {
        slot.0.state.store(DONE, Release);
    }

    pub fn complete_cancelled(&mut self, slot: SlotRef) {
        self.complete_with(
            slot,
            Ok(Status {
                cancelled: true,
                ..Status::EMPTY
            }),
        );
    }

    pub fn fail(&mut self, slot: SlotRef, error: Error) {
        self.complete_with(slot, Err(error));
    }

    pub fn complete_with(&mut self, slot: SlotRef, result: Result<Status>) {
        if result != Ok(Status::EMPTY) {
            let rare = self[slot].make_rare();
            rare.status = Some(*result.as_ref().unwrap_or(&Status::EMPTY));
            rare.error = result.err();
        }
        self.complete(slot);
    }

    pub(super) fn wake_when_done(&mut self, slot: SlotRef, waker: &Waker) {
        self[slot].plain = false;
        let held = self.wakers.entry(slot.id());
        held.and_modify(|held| held.clone_from(waker))
            .or_insert_with(|| waker.clone());
    }

    /// Has the slot freed as soon as it is done.
    pub(super) fn detach(&mut self, slot: SlotRef) {
        match slot.state() {
            PENDING => self[slot].make_rare().detached = true,
            _ => self.release(slot),
        }
    }

    /// The same for a send from `bytes`, which are freed with it.
    pub fn detach_with(&mut self, slot: SlotRef, bytes: Vec<u8>) {
        self[slot].make_rare().owned = bytes;
        self.detach(slot);
    }

    /// Frees a slot that is done and gives its status, if that is all there is to it.
    #[inline(always)]
    pub(super) fn release_plain(&mut self, slot: SlotRef) -> Option<Status> {
        let Body {
            plain,
            envelope,
            total,
            ..
        } = self[slot];
        plain
            .then(|| self.recycle(slot))
            .map(|()| Status::of(envelope, total))
    }

    pub(super) fn release(&mut self, slot: SlotRef) {
        let body = &mut self[slot];
        body.span.release_datatype();
        body.rare = None;
        self.recycle(slot);
    }

    #[inline(always)]
    fn recycle(&mut self, slot: SlotRef) {
        let next_generation = (slot.id() + (1 << INDEX_BITS)) % (1 << ID_BITS);
        slot.0.id.store(next_generation, Relaxed);
        slot.0.state.store(FREE, Relaxed);
        self.free.push(slot);
    }

    /// Hands the chunks to other channels, unless a request still needs this one.
    pub fn retire(&mut self) -> bool {
        let idle = self.free.len() == self.chunks.len() * CHUNK;
        if idle {
            self.free.clear();
            STOCK.lock().spare.append(&mut self.chunks);
        }
        idle
    }

    fn owns(&self, slot: SlotRef) -> bool {
        slot.0.channel.load(Relaxed) == self.channel.load(Relaxed)
    }

    #[inline(never)]
    fn notify(&mut self, slot: SlotRef) {
        if let Some(waker) = self.wakers.remove(&slot.id()) {
            waker.wake();
        }
        if self[slot].rare.as_ref().is_some_and(|rare| rare.detached) {
            self.release(slot);
        }
    }

    pub(super) fn outcome(&self, slot: SlotRef) -> Outcome {
        let Body {
            envelope,
            total,
            ref span,
            ref rare,
            ..
        } = self[slot];
        let context = envelope.context;
        if let Some(Rare {
            status: Some(status),
            error,
            ..
        }) = rare.as_deref()
        {
            return Outcome {
                status: *status,
                error: error.clone(),
                context,
            };
        }
        let (room, source, tag) = (span.len(), envelope.source(), envelope.tag());
        let message =
            format_args!("a message of {total} bytes from rank {source:?} with tag {tag}");
        let is_receive = matches!(self[slot].stage, Stage::Posted | Stage::Receiving);
        let error = if total > room {
            Some(error!(
                Truncate,
                "{message} does not fit a buffer of {room}"
            ))
        } else {
            (total < room && is_receive && span.is_element_cut_at(total))
                .then(|| error!(Type, "{message} ends inside an element of the datatype"))
        };
        Outcome {
            status: Status::of(envelope, total.min(room)),
            error,
            context,
        }
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let chunk = STOCK.lock().chunk()?;
        for slot in chunk {
            slot.channel.store(self.channel.load(Relaxed), Relaxed);
        }
        self.chunks.push(chunk);
        self.free.extend(chunk.iter().rev().map(SlotRef));
        Ok(())
    }
}

impl Stock {
    fn chunk(&mut self) -> Result<&'static [Slot; CHUNK]> {
        if let Some(chunk) = self.spare.pop() {
            return Ok(chunk);
        }
        ensure!(
            self.made < CHUNKS,
            Other,
            "all {} requests are in use",
            (CHUNKS - 1) * CHUNK
        );
        let first = self.made * CHUNK;
        let chunk = std::array::from_fn(|at| Slot::new((first + at) as u32, FREE));
        let chunk: &'static _ = Box::leak(Box::new(chunk));
        DIRECTORY[self.made].store(ptr::from_ref(chunk).cast_mut(), Release);
        self.made += 1;
        Ok(chunk)
    }
}
