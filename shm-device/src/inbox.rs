//! A lane's shared memory: its queue, and the flags that tell an orderly end from a death.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use mpid_api::Trays;

use crate::memory::{self, Mapping};
use crate::parts::SLOTS;
use crate::ring::{Counters, LINE, Ring, Slot};
use crate::roll::Presence;
use crate::tray::{self, Label};

/// How many remote lanes can send to one inbox in its life.
pub const MAX_SENDERS: usize = tray::LABELLED as usize;

/// The least and the most bytes for payloads.
const PAYLOAD_BYTES: (usize, usize) = (2 << 20, 4 << 20);

/// A whole number of pages, whatever their size.
const PAGES: usize = 64 << 10;
const TRAYS_OFFSET: usize = size_of::<Layout>().next_multiple_of(PAGES);
const LINES_OFFSET: usize = TRAYS_OFFSET + tray::BYTES.next_multiple_of(PAGES);

/// The start of an inbox. The trays and the ring's lines follow. Pages that nobody touches cost nothing.
#[repr(C)]
struct Layout {
    counters: Counters,
    closed: AtomicBool,
    tray_sets_claimed: AtomicU32,
    senders: [Presence; MAX_SENDERS],
    slots: [Slot; SLOTS],
}

/// An inbox, mapped by its owner or by a sender.
pub struct Inbox(Mapping);

impl Inbox {
    /// The memory for a new inbox.
    pub fn create() -> io::Result<OwnedFd> {
        memory::create(Self::size())
    }

    pub fn size() -> usize {
        // Lines that are still in the receiver's own cache are slow to write again, so the ring
        // must be larger than that cache.
        // SAFETY: `sysconf` has no preconditions.
        let cache = unsafe { libc::sysconf(libc::_SC_LEVEL2_CACHE_SIZE) }.max(0) as usize;
        let payloads = (2 * cache)
            .next_power_of_two()
            .clamp(PAYLOAD_BYTES.0, PAYLOAD_BYTES.1);
        LINES_OFFSET + payloads
    }

    pub fn map(file: impl AsFd) -> io::Result<Self> {
        let mapping = Mapping::of(file)?;
        let payloads = mapping.len().saturating_sub(LINES_OFFSET);
        if !payloads.is_power_of_two() || !(PAYLOAD_BYTES.0..=PAYLOAD_BYTES.1).contains(&payloads) {
            return Err(io::Error::other("the peer's inbox is of another version"));
        }
        Ok(Self(mapping))
    }

    /// Whoever keeps the ring keeps the inbox too.
    pub fn ring(&self) -> Ring {
        let (layout, line_count) = (self.layout(), (self.0.len() - LINES_OFFSET) / LINE);
        let lines = self.0.base().wrapping_add(LINES_OFFSET);
        // SAFETY: the parts lie in the mapping, whose size `map` has checked.
        unsafe {
            Ring::new(
                &layout.counters,
                layout.slots.as_ptr(),
                lines,
                line_count as u32,
            )
        }
    }

    /// Gets ready for payloads that do not fit a slot.
    pub fn prefault(&self) {
        self.0.prefault(LINES_OFFSET);
    }

    /// Trays that nobody has had, if any are left.
    pub fn claim_trays(&self) -> Trays {
        let mut trays = Trays::default();
        if let set @ ..tray::SETS = self.layout().tray_sets_claimed.fetch_add(1, Relaxed) {
            trays.gain(set * tray::SET as u32, tray::SET);
        }
        trays
    }

    /// The start of some bytes among its trays.
    #[inline]
    pub fn tray(&self, label: Label) -> *mut u8 {
        self.0.base().wrapping_add(TRAYS_OFFSET + label.offset())
    }

    pub fn close(&self) {
        self.layout().closed.store(true, Release);
    }

    pub fn is_closed(&self) -> bool {
        self.layout().closed.load(Acquire)
    }

    pub fn presence(&self, sender: u32) -> &Presence {
        &self.layout().senders[sender as usize]
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the mapping is large enough, and zeroes are a valid layout.
        unsafe { &*self.0.base().cast() }
    }
}
