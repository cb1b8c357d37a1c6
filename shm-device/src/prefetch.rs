//! Which cache lines to ask for early. A line takes longer to come from another CPU
//! than all the code of a small message takes to run.

use std::ptr;

pub use mpid_api::prefetch::{for_reading, for_writing};

/// Up to this length, fetching a payload's lines all at once beats finding them one by one.
pub const SHORT_PAYLOAD: usize = 2048;
/// A longer payload takes so long to write that the receiver's polling has its slot back by then.
pub const QUICK_PAYLOAD: usize = 512;

/// Where a lane's next packet goes, if it is like the last.
pub struct NextPacket {
    /// Null once it has been asked for.
    slot: *const u8,
    lines: *const u8,
    len: usize,
}

// SAFETY: its addresses are only ever prefetched.
unsafe impl Send for NextPacket {}

impl NextPacket {
    pub const UNKNOWN: Self = Self {
        slot: ptr::null(),
        lines: ptr::null(),
        len: 0,
    };

    /// One that takes `slot`, and `len` bytes at `lines`.
    #[inline(always)]
    pub fn new(slot: *const u8, lines: *const u8, len: usize) -> Self {
        Self { slot, lines, len }
    }

    /// A packet that arrives is often answered. Taking the answer's lines now hides that wait
    /// behind the time until it is sent.
    #[inline(always)]
    pub fn expect(&mut self) {
        if self.slot.is_null() {
            return;
        }
        if self.len <= QUICK_PAYLOAD {
            for_writing(self.slot, 1);
        }
        if self.len <= SHORT_PAYLOAD {
            for_writing(self.lines, self.len);
        }
        self.slot = ptr::null();
    }

    /// Whether `expect` has asked for the `len` bytes at `lines`.
    #[inline(always)]
    pub fn has_taken(&self, lines: *const u8, len: usize) -> bool {
        self.slot.is_null() && self.lines == lines && (len..=SHORT_PAYLOAD).contains(&self.len)
    }
}
