//! The lane: an independent channel that one thread uses at a time.

use std::os::fd::RawFd;

use abi_stable::StableAbi;

use crate::extension::Offer;
use crate::{Lpid, Payload, Result, Vcrt};

/// A lane's number within its process.
pub type LaneId = u32;

/// A channel to every lane of every peer, this process included.
///
/// Delivery is reliable, and ordered for each pair of lanes. No call waits for a peer to call its
/// device. A peer that never polls holds up no traffic to others, and only so much is accepted for
/// it. A peer that this lane has sent to or heard from, and that ends without dropping its lane,
/// is reported by
/// [`Error::peer_lost`](crate::Error::peer_lost) within seconds, after the packets that did arrive.
///
/// Dropping a lane is its orderly end: peers do not report it, and what they send to it afterwards
/// is accepted and discarded. Lanes are dropped before their device.
pub trait Lane: Send + 'static {
    /// Sends one packet, or answers [`Sent::Full`] and sends nothing. A remote lane that is not
    /// open yet is either full or keeps the packet until it opens.
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent>;

    /// A hint that the next two packets are for `peer`, and that the second follows the first at
    /// once. A device whose packets are costly may hold the first, to send both together.
    fn pair_next(&mut self, _peer: Endpoint) {}

    /// The next packet that has arrived. It lies in the device's buffer until the next call.
    fn poll(&mut self) -> Result<Option<Packet<'_>>>;

    /// Pushes out what is held. Answers whether every accepted packet would now arrive even if
    /// this lane were dropped.
    fn flush(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Gets ready for the caller to sleep.
    ///
    /// After [`Sleep::Until`], the descriptor turns readable, or the timeout passes, as soon as
    /// `poll` has something or a refused send may be accepted. That holds while other threads go
    /// on using the lane, until `poll` yields a packet or a send is refused anew: then the caller
    /// prepares again. Waking for nothing is allowed, but an idle lane does so seldom.
    fn prepare_sleep(&mut self) -> Result<Sleep>;

    /// The extension called `name`, if the lane has it. It is used only where the lane itself
    /// could be, and dropped first.
    fn extension(&mut self, _name: &str) -> Option<Offer> {
        None
    }
}

/// Sixteen bytes that a device carries unread with each packet.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Header(pub u64, pub u64);

/// One lane of one process.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
pub struct Endpoint {
    /// The process.
    pub lpid: Lpid,
    /// Its lane.
    pub lane: LaneId,
}

/// Where a packet goes.
#[repr(C)]
#[derive(Clone, Copy, Debug, StableAbi)]
pub struct Target {
    /// A table of this device's, alive during the call.
    pub table: Vcrt,
    /// The peer's place in that table.
    pub index: u32,
    /// What `vcr_get_lpid` answers for that place, and the remote lane. The sender has it at hand,
    /// so a device that keeps nothing else in its tables need not look again.
    pub endpoint: Endpoint,
}

/// A packet that has arrived.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// Who sent it.
    pub from: Endpoint,
    /// The header, as sent.
    pub header: Header,
    /// The payload, as sent. It has no particular alignment.
    pub payload: &'a [u8],
}

/// What became of a packet.
// A whole word: reading one where a byte was just stored would wait for the packet to leave.
#[repr(u64)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Sent {
    /// It is on its way.
    Gone,
    /// It is accepted, and waits to travel with others. It leaves at the next `poll`, `flush` or
    /// `prepare_sleep`, or within a millisecond if there is none.
    Held,
    /// There is no room now. Poll, and try again.
    Full,
}

/// Whether the caller may sleep, and on what.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum Sleep {
    /// There is work: poll and retry refused sends instead.
    Busy,
    /// Sleep, then poll.
    Until {
        /// Wake when this is readable. It stays open as long as the lane; the caller never reads it.
        readable: RawFd,
        /// Wake after this long at the latest. `u32::MAX` asks for no timeout.
        timeout_micros: u32,
    },
}
