//! The messages between an origin and a target's server.
//!
//! A *batch* is a series of commands, and gets one *reply* unless its last command asks for none.
//! A command is a [`Header`], the target's datatype unless its memory is contiguous, and an operand.
//! The reply holds what each command fetched, and then a complaint if one failed. A long datatype,
//! operand or result travels *apart* instead: as a message of its own, between the two buffers.

use bytemuck::{Pod, Zeroable};
use mpid_api::LaneId;

use super::control::{Counter, LockMode};
use super::update::Update;
use crate::datatype::{Buffer, Element, Predefined};
use crate::op::Builtin;
use crate::p2p::Port;

/// Whatever the device, a part up to the first length is copied into its batch or reply, and one
/// past the second travels apart.
pub const INLINE: (usize, usize) = (8 << 10, 60 << 10);
/// The longest batch, and the longest reply but for its complaint.
pub const CAPACITY: usize = size_of::<Header>() + 2 * INLINE.1;
pub const MAX_COMPLAINT: usize = 256;

/// The tag that stops a server. No conduit has it.
pub const STOP: i32 = 0;
/// A conduit's tag holds its number, from 1, above the lane that it wants its replies on.
const LANE_BITS: u32 = 8;
pub const MAX_CONDUITS: usize = (1 << (31 - LANE_BITS)) - 1;

/// One port for each stream of messages, so that a wildcard receive on one sees no other.
#[derive(Clone)]
pub struct Ports {
    pub requests: Port,
    pub replies: Port,
    /// Datatypes and operands that travel apart.
    pub outbound: Port,
    /// Results that do.
    pub inbound: Port,
}

/// What a command does.
#[derive(Clone, Copy)]
pub enum Action {
    /// A put or a get.
    Copy,
    Update(Update),
    /// Holds up the rest of the batch until the lock is granted. The origin sends no further
    /// batch until it has the reply.
    Lock(LockMode),
    /// Fetches a byte: whether a shared lock was free, and is now held.
    TryShare,
    Unlock(LockMode),
    /// Ends a batch, and counts one in the target's control words.
    Count {
        counter: Counter,
        wants_reply: bool,
    },
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Header {
    /// In the target's address space.
    pub address: usize,
    pub operand_len: usize,
    pub result_len: usize,
    pub datatype_len: u32,
    pub action: [u8; 3],
    /// The longest part that does not travel apart, in kilobytes.
    pub inline_kb: u8,
}

const UPDATE: u8 = 0x80;
const NONE: u8 = 0x7f;

impl Ports {
    /// These take variants 2 to 5 of the port's context.
    pub fn new(port: &Port) -> Self {
        let variant = |number| port.in_context(port.context().variant(number));
        Self {
            requests: variant(2),
            replies: variant(3),
            outbound: variant(4),
            inbound: variant(5),
        }
    }
}

impl Header {
    #[inline]
    pub fn is_apart(&self, len: usize) -> bool {
        len > usize::from(self.inline_kb) << 10
    }

    /// How many of a part's `len` bytes are in the batch or the reply.
    #[inline]
    pub fn inline_len(&self, len: usize) -> usize {
        if self.is_apart(len) { 0 } else { len }
    }
}

impl Action {
    #[inline]
    pub fn encode(self) -> [u8; 3] {
        match self {
            Self::Copy => [0; 3],
            Self::Lock(mode) => [1, mode as u8, 0],
            Self::TryShare => [2, 0, 0],
            Self::Unlock(mode) => [3, mode as u8, 0],
            Self::Count {
                counter,
                wants_reply,
            } => [4, counter as u8, wants_reply.into()],
            Self::Update(Update { op, element, .. }) => [
                UPDATE | op.map_or(NONE, |op| op as u8),
                element.value as u8,
                element.index.map_or(NONE, |index| index as u8),
            ],
        }
    }

    #[inline(always)]
    pub fn decode([kind, first, second]: [u8; 3]) -> Option<Self> {
        let mode = || {
            [LockMode::Shared, LockMode::Exclusive]
                .get(usize::from(first))
                .copied()
        };
        let named = |code| Predefined::ALL.get(usize::from(code)).copied();
        Some(match kind {
            0 => Self::Copy,
            1 => Self::Lock(mode()?),
            2 => Self::TryShare,
            3 => Self::Unlock(mode()?),
            4 => Self::Count {
                counter: *[Counter::Completions, Counter::Fences].get(usize::from(first))?,
                wants_reply: second != 0,
            },
            UPDATE.. => {
                let (value, index) = (named(first)?, named(second));
                let op = Builtin::ALL.get(usize::from(kind - UPDATE)).copied();
                Self::Update(Update::new(op, Element { value, index })?)
            }
            _ => return None,
        })
    }
}

/// Whether a batch has commands, which are well formed and need no lock, datatype or other message.
#[inline]
pub fn is_self_contained(mut batch: &[u8]) -> bool {
    while let Some(header) = batch.split_off(..size_of::<Header>()) {
        let header: Header = bytemuck::pod_read_unaligned(header);
        if header.datatype_len > 0
            || header.is_apart(header.operand_len.max(header.result_len))
            || matches!(Action::decode(header.action), None | Some(Action::Lock(_)))
            || batch.split_off(..header.operand_len).is_none()
        {
            return false;
        }
        if batch.is_empty() {
            return true;
        }
    }
    false
}

pub fn conduit_tag(number: usize, lane: LaneId) -> i32 {
    (number << LANE_BITS) as i32 | lane as i32
}

pub fn lane_in(tag: i32) -> LaneId {
    (tag % (1 << LANE_BITS)) as LaneId
}

/// The bytes as a buffer.
///
/// # Safety
/// They stay in place until the operation given the buffer ends. If it writes, they are its alone.
#[inline]
pub unsafe fn buffer_of(bytes: *const [u8]) -> Buffer<'static> {
    // SAFETY: the caller's promise.
    unsafe { Buffer::from_bytes(bytes.cast(), bytes.len()) }
}
