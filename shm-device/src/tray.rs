//! Where two lanes' [trays](mpid_api::Trays) lie, and the small packet that hands one over.
//!
//! Each lane starts with a set in the other's inbox, and gains what it reads.

use bytemuck::{Pod, Zeroable};

use crate::ring::{FIELD_BITS, MAX_PAYLOAD};

/// Added to the sender's number of a packet whose payload is a [`Label`].
pub const LABELLED: u32 = 1 << (FIELD_BITS - 1);
/// Each inbox has this many sets, for the first senders that have a use for one.
pub const SETS: u32 = 8;
pub const SET: usize = 768 << 10;
/// What an inbox's trays take.
pub const BYTES: usize = SETS as usize * SET;
/// Added to the place of a tray that lies in its holder's inbox rather than the peer's.
const AT_HOME: u32 = 1 << 30;

/// A payload's place among trays, as their holder sees it.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Label {
    pub place: u32,
    pub len: u32,
}

impl Label {
    /// `None` unless it names bytes that exist.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let label: Self = bytemuck::try_pod_read_unaligned(bytes).ok()?;
        let len = label.len as usize;
        (len <= MAX_PAYLOAD && label.offset() + len <= BYTES).then_some(label)
    }

    #[inline]
    pub fn is_at_home(self) -> bool {
        self.place & AT_HOME != 0
    }

    /// Where it starts among its inbox's trays.
    #[inline]
    pub fn offset(self) -> usize {
        (self.place & !AT_HOME) as usize
    }

    /// The same bytes as the peer sees them.
    #[inline]
    pub fn for_peer(self) -> Self {
        let place = self.place ^ AT_HOME;
        Self { place, ..self }
    }
}
