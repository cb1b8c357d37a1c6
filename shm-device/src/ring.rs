//! The queue of many senders and one receiver.
//!
//! A packet takes one slot: a cache line with the ready mark, the header and a small payload, which
//! is the only line that the receiver polls. A larger payload goes in a ring of lines beside the
//! slots. One compare-and-swap on the tail claims both, and tells whether the receiver sleeps. The
//! receiver touches the tail only to go to sleep, so a lone sender keeps that line to itself.

use std::slice;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpid_api::{Header, OUTWARD_LEAST, Payload, copy_bytes, copy_outward};

use crate::parts::{AtomicU64, SLOTS, SLOTS_PER_RELEASE, UnsafeCell};
use crate::prefetch::{self, NextPacket, QUICK_PAYLOAD, SHORT_PAYLOAD};

pub const LINE: usize = 64;
pub const MAX_PAYLOAD: usize = 128 << 10;
pub const INLINE: usize = 40;
/// A mark has this many bits for the payload's length, as many for the sender, and the rest for
/// the packet's number.
pub const FIELD_BITS: u32 = 20;

/// How far ahead a sender asks for its slots' lines.
const PREFETCH_SLOTS: u32 = 4;
/// A cursor packs its count of slots above this bit, and its count of lines below.
const SLEEPING: u64 = 1 << 31;
const LINE_COUNT_MASK: u32 = u32::MAX >> 1;
const ONE_SLOT: u64 = 1 << 32;

/// The shared counters. Each pair of lines is apart from the others, since CPUs fetch lines in pairs.
#[derive(Default)]
#[repr(C)]
pub struct Counters {
    senders: SenderSide,
    head: Padded,
}

#[derive(Default)]
#[repr(C, align(128))]
struct SenderSide {
    tail: AtomicU64,
    /// The head, as last read by any sender.
    known_head: AtomicU64,
}

#[derive(Default)]
#[repr(C, align(128))]
struct Padded(AtomicU64);

#[repr(C, align(64))]
pub struct Slot {
    mark: AtomicU64,
    header: UnsafeCell<Header>,
    /// The payload, or the count of its first line.
    inline: UnsafeCell<[u8; INLINE]>,
}

impl Default for Slot {
    fn default() -> Self {
        Self {
            mark: AtomicU64::new(0),
            header: UnsafeCell::new(Header::default()),
            inline: UnsafeCell::new([0; INLINE]),
        }
    }
}

/// A view of the queue, for either side.
#[derive(Clone, Copy)]
pub struct Ring {
    counters: *const Counters,
    slots: *const Slot,
    lines: *mut u8,
    line_count: u32,
}

// SAFETY: the queue is made for use from many threads.
unsafe impl Send for Ring {}

/// What became of a push.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Push {
    Done,
    /// It is in, and the receiver must be woken.
    Wake,
    Full,
}

/// Whether the receiver may sleep.
pub enum Rest {
    /// Yes: the next sender will wake it.
    Armed,
    /// A sender that will not wake it is still writing.
    Briefly,
    /// A packet is ready.
    No,
}

/// The receiver's place.
pub struct Reader {
    ring: Ring,
    head: Cursor,
    /// Whether senders should hear of the head, once the packet before it has been read.
    release: bool,
    /// How many bytes of lines to poll along with the slot: as many as the last short payload had.
    watched: usize,
}

/// The slots that senders had claimed at some moment.
#[derive(Clone, Copy)]
pub struct Claims(Cursor);

/// Counts of slots and of lines, which both wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cursor {
    slot: u32,
    line: u32,
}

impl Cursor {
    #[inline(always)]
    fn unpack(word: u64) -> Self {
        Self {
            slot: (word >> 32) as u32,
            line: word as u32 & LINE_COUNT_MASK,
        }
    }

    #[inline(always)]
    fn pack(self) -> u64 {
        u64::from(self.slot) << 32 | u64::from(self.line & LINE_COUNT_MASK)
    }

    /// What the mark of this cursor's slot starts with, once it is ready. Never 0 in the first lap.
    #[inline(always)]
    fn stamp(self) -> u64 {
        u64::from(self.slot.wrapping_add(1)) << (2 * FIELD_BITS)
    }
}

impl Ring {
    /// # Safety
    /// The three parts are zeroed at first, used for nothing else, and outlive the ring.
    /// `line_count` is a power of two, with room for several of the largest payloads.
    pub unsafe fn new(
        counters: *const Counters,
        slots: *const Slot,
        lines: *mut u8,
        line_count: u32,
    ) -> Self {
        Self {
            counters,
            slots,
            lines,
            line_count,
        }
    }

    /// Adds a packet that fits a slot, if there is room, nobody else is adding one, and the
    /// receiver is awake. Answers whether it did.
    #[inline(always)]
    pub fn push_plain(
        &self,
        sender: u32,
        header: Header,
        bytes: &[u8],
        next: &mut NextPacket,
    ) -> bool {
        let SenderSide { tail, known_head } = &self.counters().senders;
        // As in `claim`.
        let head = Cursor::unpack(known_head.load(Acquire));
        let before = tail.load(Relaxed) & !SLEEPING;
        let at = Cursor::unpack(before);
        if bytes.len() > INLINE
            || at.slot.wrapping_sub(head.slot) >= SLOTS as u32
            || tail
                .compare_exchange(before, before.wrapping_add(ONE_SLOT), Relaxed, Relaxed)
                .is_err()
        {
            return false;
        }
        let write = |inline: &mut [u8; INLINE]| copy_bytes(bytes, &mut inline[..bytes.len()]);
        // SAFETY: the slot is claimed.
        unsafe { self.fill(at, Mark::new(sender, bytes.len()), header, write) };
        *next = NextPacket::new(self.slot_line(at.slot.wrapping_add(1)), std::ptr::null(), 0);
        true
    }

    /// Adds a packet of at most [`MAX_PAYLOAD`] bytes from the sender with this number.
    #[inline(always)]
    pub fn push(
        &self,
        sender: u32,
        header: Header,
        payload: Payload<'_>,
        next: &mut NextPacket,
    ) -> Push {
        let len = payload.len();
        let Some((before, first_line)) = self.claim(len) else {
            return Push::Full;
        };
        let (at, in_lines) = (Cursor::unpack(before), if len > INLINE { len } else { 0 });
        if in_lines > SHORT_PAYLOAD {
            // Its way here from the receiver then overlaps with the copy.
            prefetch::for_writing(self.slot_line(at.slot), 1);
        }
        if in_lines > 0 {
            // SAFETY: the lines are claimed.
            let lines = unsafe { slice::from_raw_parts_mut(self.line(first_line), len) };
            match payload.as_bytes() {
                Some(bytes) if !next.has_taken(lines.as_ptr(), len) => copy_outward(bytes, lines),
                _ => payload.write_to(lines),
            }
        }
        let write = |inline: &mut [u8; INLINE]| match inline.get_mut(..len) {
            Some(inline) => payload.write_to(inline),
            None => inline[..4].copy_from_slice(&first_line.to_ne_bytes()),
        };
        // SAFETY: the slot is claimed.
        unsafe { self.fill(at, Mark::new(sender, len), header, write) };
        let after = self.line(first_line.wrapping_add(in_lines.div_ceil(LINE) as u32));
        *next = NextPacket::new(self.slot_line(at.slot.wrapping_add(1)), after, in_lines);
        if in_lines < OUTWARD_LEAST {
            // For a burst, in which nothing arrives between sends.
            prefetch::for_writing(after, in_lines);
        }
        if before & SLEEPING == 0 {
            Push::Done
        } else {
            Push::Wake
        }
    }

    /// Writes a slot and hands it to the receiver.
    ///
    /// # Safety
    /// The caller has claimed it.
    #[inline(always)]
    unsafe fn fill(
        &self,
        at: Cursor,
        mark: Mark,
        header: Header,
        write: impl FnOnce(&mut [u8; INLINE]),
    ) {
        let slot = self.slot(at.slot);
        // SAFETY: the slot is this sender's until the mark is stored.
        unsafe {
            write(&mut *slot.inline.get());
            *slot.header.get() = header;
        }
        slot.mark.store(at.stamp() | mark.0, Release);
        // The next claim is a full fence, which would wait for its slot's line if that were not ours.
        prefetch::for_writing(self.slot_line(at.slot.wrapping_add(PREFETCH_SLOTS)), 1);
    }

    /// Whether a packet of `len` bytes would fit now.
    pub fn has_room(&self, len: usize) -> bool {
        let head = Cursor::unpack(self.counters().head.0.load(Acquire));
        let tail = Cursor::unpack(self.counters().senders.tail.load(Relaxed));
        self.fits(self.place(tail, len).1, head)
    }

    /// Whether a small packet would fit now. It starts to fetch the slot that one would take.
    #[inline]
    pub fn prepare_slot(&self) -> bool {
        let tail = Cursor::unpack(self.counters().senders.tail.load(Relaxed));
        prefetch::for_writing(self.slot_line(tail.slot), 1);
        self.has_room(0)
    }

    /// Gives the tail as it was, and the payload's first line.
    #[inline(always)]
    fn claim(&self, len: usize) -> Option<(u64, u32)> {
        let SenderSide { tail, known_head } = &self.counters().senders;
        loop {
            // Before the tail, so that it is never ahead of it. Acquires the receiver's reads.
            let head = known_head.load(Acquire);
            let before = tail.load(Relaxed);
            let (first_line, after) = self.place(Cursor::unpack(before), len);
            if !self.fits(after, Cursor::unpack(head)) {
                let newer = self.counters().head.0.load(Acquire);
                if newer == head {
                    return None;
                }
                // If another sender was quicker, its value is as good.
                let _ = known_head.compare_exchange(head, newer, Release, Relaxed);
            } else if tail
                .compare_exchange(before, after.pack(), Relaxed, Relaxed)
                .is_ok()
            {
                return Some((before, first_line));
            }
        }
    }

    /// A payload's first line, and the tail after its packet. A payload never wraps.
    #[inline(always)]
    fn place(&self, tail: Cursor, len: usize) -> (u32, Cursor) {
        let slot = tail.slot.wrapping_add(1);
        if len <= INLINE {
            return (0, Cursor { slot, ..tail });
        }
        let lines = len.div_ceil(LINE) as u32;
        let to_end = self.line_count - (tail.line & (self.line_count - 1));
        let first = tail
            .line
            .wrapping_add(if lines > to_end { to_end } else { 0 });
        (
            first,
            Cursor {
                slot,
                line: first.wrapping_add(lines),
            },
        )
    }

    #[inline(always)]
    fn fits(&self, tail: Cursor, head: Cursor) -> bool {
        tail.slot.wrapping_sub(head.slot) <= SLOTS as u32
            && tail.line.wrapping_sub(head.line) & LINE_COUNT_MASK <= self.line_count
    }

    #[inline(always)]
    fn counters(&self) -> &Counters {
        // SAFETY: promised to `new`.
        unsafe { &*self.counters }
    }

    #[inline(always)]
    fn slot(&self, count: u32) -> &Slot {
        // SAFETY: promised to `new`.
        unsafe { &*self.slots.add(count as usize % SLOTS) }
    }

    #[inline(always)]
    fn slot_line(&self, count: u32) -> *const u8 {
        std::ptr::from_ref(self.slot(count)).cast()
    }

    #[inline(always)]
    fn line(&self, count: u32) -> *mut u8 {
        self.lines
            .wrapping_add((count & (self.line_count - 1)) as usize * LINE)
    }
}

impl Reader {
    /// # Safety
    /// A ring has one reader in its life.
    pub unsafe fn new(ring: Ring) -> Self {
        Self {
            ring,
            head: Cursor::default(),
            release: false,
            watched: 0,
        }
    }

    /// The mark of the next packet, if it is ready. The packet before is given back first.
    #[inline(always)]
    pub fn ready(&mut self) -> Option<Mark> {
        if self.release {
            self.release = false;
            self.ring.counters().head.0.store(self.head.pack(), Release);
        }
        // Pairs with the store in `push`.
        let rest = self.ring.slot(self.head.slot).mark.load(Acquire) ^ self.head.stamp();
        (rest >> (2 * FIELD_BITS) == 0).then_some(Mark(rest))
    }

    /// Nothing is ready. If the next payload is like the last, it will now arrive with its mark.
    #[inline(always)]
    pub fn watch_lines(&self) {
        prefetch::for_reading(self.ring.line(self.head.line), self.watched);
    }

    /// The packet whose mark `ready` has just given.
    #[inline(always)]
    pub fn take(&mut self, mark: Mark) -> (Header, &[u8]) {
        let (slot, len) = (self.ring.slot(self.head.slot), mark.len());
        self.head.slot = self.head.slot.wrapping_add(1);
        // SAFETY: the mark hands the slot and its lines over, until `ready` is called again.
        let (header, inline) = unsafe { (*slot.header.get(), &*slot.inline.get()) };
        if len <= INLINE {
            self.release = self.head.slot.is_multiple_of(SLOTS_PER_RELEASE);
            self.watched = 0;
            return (header, &inline[..len]);
        }
        let [a, b, c, d, ..] = *inline;
        let first_line = u32::from_ne_bytes([a, b, c, d]);
        self.head.line = first_line.wrapping_add(len.div_ceil(LINE) as u32);
        self.release = true;
        self.watched = if len <= QUICK_PAYLOAD { len } else { 0 };
        prefetch::for_reading(self.ring.line(first_line), len.min(SHORT_PAYLOAD));
        if len > SHORT_PAYLOAD {
            self.expect_more();
        }
        // SAFETY: as above.
        (header, unsafe {
            slice::from_raw_parts(self.ring.line(first_line), len)
        })
    }

    /// The last packet was large, so it may well be one piece of several.
    #[inline(always)]
    pub fn expect_more(&self) {
        prefetch::for_reading(self.ring.slot_line(self.head.slot), 1);
    }

    /// Whether every packet that has been claimed has been taken.
    pub fn is_drained(&self) -> bool {
        let tail = self.ring.counters().senders.tail.load(Relaxed);
        Cursor::unpack(tail).slot == self.head.slot
    }

    /// Asks to be woken by the next sender. The tail orders this against every claim.
    pub fn rest(&mut self) -> Rest {
        if self.ready().is_some() {
            return Rest::No;
        }
        let empty = self.head.pack();
        let tail = &self.ring.counters().senders.tail;
        match tail.compare_exchange(empty, empty | SLEEPING, Relaxed, Relaxed) {
            Err(now) if now != empty | SLEEPING => Rest::Briefly,
            _ => Rest::Armed,
        }
    }

    pub fn claims(&self) -> Claims {
        let tail = &self.ring.counters().senders.tail;
        Claims(Cursor::unpack(tail.load(Acquire)))
    }

    /// Whether the next slot is among `claims`, and is not marked.
    pub fn is_held_up_by(&mut self, Claims(end): Claims) -> bool {
        (1..=SLOTS as u32).contains(&end.slot.wrapping_sub(self.head.slot))
            && self.ready().is_none()
    }

    /// Passes the slots among `claims` that hold it up.
    ///
    /// # Safety
    /// No sender will write to any of `claims` again.
    pub unsafe fn skip_abandoned(&mut self, claims @ Claims(end): Claims) {
        while self.is_held_up_by(claims) {
            self.head.slot = self.head.slot.wrapping_add(1);
            self.release = true;
            // Taking a later payload passes the abandoned lines too.
            let has_lines = |ahead| {
                let slot = self.head.slot.wrapping_add(ahead);
                let stamp = Cursor { slot, line: 0 }.stamp();
                let rest = self.ring.slot(slot).mark.load(Acquire) ^ stamp;
                rest >> (2 * FIELD_BITS) == 0 && Mark(rest).len() > INLINE
            };
            if !(0..end.slot.wrapping_sub(self.head.slot)).any(has_lines) {
                self.head.line = end.line;
            }
        }
    }
}

/// Who sent a ready packet, and its payload's length.
pub struct Mark(u64);

impl Mark {
    #[inline(always)]
    fn new(sender: u32, len: usize) -> Self {
        Self(u64::from(sender) << FIELD_BITS | len as u64)
    }

    #[inline(always)]
    pub fn sender(&self) -> usize {
        (self.0 >> FIELD_BITS) as usize
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0 as usize % (1 << FIELD_BITS)
    }
}
