//! The packets of the point-to-point protocol.
//!
//! A small message is one `Whole` packet. Any other starts with an `Announce`. If the sender has
//! credit and the message is not large, its bytes follow at once, as `Pushed` pieces. Otherwise
//! they wait for the receiver's `Accept`, and travel as `Pulled` pieces or by bulk transfer.
//! A message that lies in memory which the receiver can map is copied straight from there.
//! A ticket is the id of a request in the process that handed it out.

use bytemuck::{Pod, Zeroable};
use mpid_api::Header;

use super::envelope::{Context, Envelope};
use super::inspect::Aside;

/// What holding a message costs its receiver, besides the payload.
pub const MESSAGE_OVERHEAD: usize = 128;

/// A packet's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The payload is the message.
    Whole(Envelope),
    /// The payload is an [`Announcement`], then a short message or its place. Past
    /// [`Announcement::PADDED`] bytes, it is the announcement, padding and the first piece.
    Announce(Envelope),
    /// The next piece of the message last announced.
    Pushed,
    /// A receive has matched. It wants the first `len` bytes, of which none if they were pushed.
    Accept {
        sender: u32,
        receiver: u32,
        len: usize,
        bulk: bool,
    },
    /// The next piece of an accepted message.
    Pulled { receiver: u32 },
    /// Never sent: the lane's word that this side of a bulk transfer is done.
    Transferred { own: u32 },
    /// Never sent: the lane's word that a packet has begun to arrive. The payload is a `Preview`.
    Preview,
    /// The sender would take back a message. The payload is its ticket.
    Cancel(Envelope),
    /// It was not matched, and now never will be.
    Cancelled { sender: u32 },
    /// Messages that cost this much have been received.
    Credit(usize),
    /// For the watch alone.
    Aside(Aside),
}

/// The start of an `Announce` packet's payload.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Announcement {
    pub len: u64,
    pub ticket: u32,
    pub flags: u32,
}

impl Announcement {
    /// Where a long message's first piece starts in the payload, so that it is aligned.
    pub const PADDED: usize = 64;

    /// The bytes follow unasked.
    pub const PUSHED: u32 = 1;
    /// The sender waits for an `Accept`.
    pub const ANSWER: u32 = 2;
    /// The sender can do a bulk transfer.
    pub const BULK: u32 = 4;
    /// The sender would have pushed, given the credit.
    pub const STARVED: u32 = 8;
    /// The receiver can map the message, whose place follows.
    pub const MAPPED: u32 = 16;
    /// Under `--check`, the bits from here on tell the message's types.
    pub const TYPES_SHIFT: u32 = u32::BITS - crate::watch::check::Signature::BITS;

    /// Where the rest starts in a payload of `len` bytes, counted with its padding or without.
    pub fn head_len(len: usize) -> usize {
        if len > Self::PADDED {
            Self::PADDED
        } else {
            size_of::<Self>()
        }
    }

    /// What a `Whole` packet implies.
    pub fn whole(len: usize) -> Self {
        Self {
            len: len as u64,
            ticket: 0,
            flags: Self::PUSHED,
        }
    }

    pub fn has(self, flag: u32) -> bool {
        self.flags & flag != 0
    }
}

const CODE_SHIFT: u32 = 56;
const BELOW_CODE: u64 = (1 << CODE_SHIFT) - 1;

impl Kind {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let addressed = |code, Envelope { context, label }| (code, context.0, label);
        let (code, first, second): (u64, _, _) = match self {
            Self::Whole(envelope) => addressed(0, envelope),
            Self::Announce(envelope) => addressed(1, envelope),
            Self::Cancel(envelope) => addressed(2, envelope),
            Self::Pushed => (3, 0, 0),
            Self::Accept {
                sender,
                receiver,
                len,
                bulk,
            } => {
                let tickets = u64::from(sender) << 32 | u64::from(receiver);
                (4 + u64::from(bulk), tickets, len as u64)
            }
            Self::Pulled { receiver } => (6, receiver.into(), 0),
            Self::Transferred { own } => (7, own.into(), 0),
            Self::Cancelled { sender } => (8, sender.into(), 0),
            Self::Credit(cost) => (9, cost as u64, 0),
            Self::Preview => (10, 0, 0),
            Self::Aside(Aside::Marker { round }) => (40, round, 0),
            Self::Aside(Aside::Letter { is_last }) => (41, is_last.into(), 0),
        };
        Header(first, code << CODE_SHIFT | second)
    }

    /// The envelope of a `Whole` packet: the one case that is worth inlining.
    #[inline(always)]
    pub fn whole(header: Header) -> Option<Envelope> {
        (header.1 <= BELOW_CODE).then(|| envelope_of(header.0, header.1))
    }

    pub fn decode(Header(first, second): Header) -> Option<Self> {
        let (code, second) = (second >> CODE_SHIFT, second & BELOW_CODE);
        let ticket = first as u32;
        Some(match code {
            0 => Self::Whole(envelope_of(first, second)),
            1 => Self::Announce(envelope_of(first, second)),
            2 => Self::Cancel(envelope_of(first, second)),
            3 => Self::Pushed,
            4 | 5 => Self::Accept {
                sender: (first >> 32) as u32,
                receiver: ticket,
                len: second as usize,
                bulk: code == 5,
            },
            6 => Self::Pulled { receiver: ticket },
            7 => Self::Transferred { own: ticket },
            8 => Self::Cancelled { sender: ticket },
            9 => Self::Credit(first as usize),
            10 => Self::Preview,
            40 => Self::Aside(Aside::Marker { round: first }),
            41 => Self::Aside(Aside::Letter {
                is_last: first != 0,
            }),
            _ => return None,
        })
    }
}

#[inline(always)]
fn envelope_of(context: u64, label: u64) -> Envelope {
    let context = Context(context);
    Envelope { context, label }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::p2p::Rank;

    #[test]
    fn every_kind_survives_with_its_largest_values() {
        let source = Rank::from(Rank::LIMIT - 1);
        let envelope = Envelope::new(Context(u64::MAX), source, i32::MAX);
        let (sender, receiver, len) = (u32::MAX, u32::MAX - 1, BELOW_CODE as usize);
        for kind in [
            Kind::Whole(envelope),
            Kind::Announce(envelope),
            Kind::Cancel(envelope),
            Kind::Pushed,
            Kind::Preview,
            Kind::Accept {
                sender,
                receiver,
                len,
                bulk: false,
            },
            Kind::Accept {
                sender,
                receiver,
                len,
                bulk: true,
            },
            Kind::Pulled { receiver },
            Kind::Transferred { own: sender },
            Kind::Cancelled { sender },
            Kind::Credit(usize::MAX),
            Kind::Aside(Aside::Marker { round: u64::MAX }),
            Kind::Aside(Aside::Letter { is_last: true }),
        ] {
            assert_eq!(Kind::decode(kind.encode()), Some(kind));
            assert_eq!(
                Kind::whole(kind.encode()).is_some(),
                kind == Kind::Whole(envelope)
            );
        }
    }
}
