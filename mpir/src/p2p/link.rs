//! What a lane keeps for each remote lane that it talks to: credit, and what waits to be sent.

use std::collections::VecDeque;
use std::sync::Arc;

use mpid_api::extension::Transfer;
use mpid_api::{Device, Endpoint, Limits, PerEndpoint, Target};
use mpir_devices::{Devices, Table};

use super::envelope::Envelope;
use super::wire::{Kind, MESSAGE_OVERHEAD};
use crate::Result;
use crate::request::SlotRef;

/// What all ranks together may push to one lane ahead of its receives.
const TOTAL_BUDGET: usize = 256 << 20;
/// The least and the most that one of them may.
const LINK_BUDGET: (usize, usize) = (256 << 10, 64 << 20);
/// Copies are quickest between addresses that are alike within a cache line.
const PIECE_ALIGNMENT: usize = 64;

/// One lane's side of its traffic with one remote lane.
pub struct Link {
    /// What may still be pushed before the peer has received more.
    pub credit: usize,
    /// The largest message that goes as one packet.
    pub whole: usize,
    /// In MPI's order.
    pub queue: VecDeque<Outgoing>,
    /// These overtake the queue, so that two large messages can cross.
    pub answers: VecDeque<Answer>,
    /// The cost of the peer's messages that were received since it was last told.
    pub owed: usize,
    /// Where the pieces that the peer is pushing go.
    pub incoming: Option<Incoming>,
    /// The bytes of long collective messages sent since anything long came from the peer.
    pub lead: usize,
    pub in_backlog: bool,
    pub limits: Limits,
    /// Holds the peer alone: a request may outlive its communicator's table.
    pub table: Table,
}

/// Something of a send's that waits for room.
#[derive(Clone, Copy, PartialEq)]
pub enum Outgoing {
    Start(SlotRef),
    Pieces(SlotRef),
    Cancel(Envelope, u32),
}

/// A reply that waits for room.
#[derive(Clone, Copy)]
pub enum Answer {
    Packet(Kind),
    Expect(Transfer),
    Transfer(Transfer),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Incoming {
    Receive(SlotRef),
    Arrival(u32),
}

impl Link {
    /// Where packets go for `peer`, whose link this is.
    #[inline]
    pub fn target(&self, peer: Endpoint) -> Target {
        Target {
            table: self.table.vcrt(),
            index: 0,
            endpoint: peer,
        }
    }

    /// The size of the pieces of a message of `len` bytes. The receiver copies one while the next
    /// is sent, but each has a fixed cost, so the best size grows with the root of the length.
    /// In an `exchange` both sides are busy anyway.
    pub fn piece(&self, len: usize, exchange: bool) -> usize {
        let Limits {
            min_piece,
            max_payload,
            ..
        } = self.limits;
        if len <= min_piece.min(max_payload) as usize {
            return len.max(1);
        }
        let balanced = len
            .saturating_mul(min_piece as usize / 2)
            .isqrt()
            .max(min_piece as usize);
        let most = if exchange { len.max(1) } else { balanced };
        let pieces = len.div_ceil(most.min(max_payload as usize)).max(1);
        let even = len.div_ceil(pieces).next_multiple_of(PIECE_ALIGNMENT);
        even.min(max_payload as usize)
    }
}

/// What a message of `len` bytes takes from its sender's credit.
#[inline(always)]
pub fn cost(len: usize) -> usize {
    len + MESSAGE_OVERHEAD
}

/// A lane's links, made as they are needed.
pub struct Links {
    all: PerEndpoint<Link>,
    /// The links that have something to send.
    pub backlog: Vec<Endpoint>,
    budget: usize,
    devices: Arc<Devices>,
}

impl Links {
    pub fn new(devices: Arc<Devices>, job_size: usize) -> Self {
        Self {
            all: PerEndpoint::default(),
            backlog: Vec::new(),
            budget: (TOTAL_BUDGET / job_size).clamp(LINK_BUDGET.0, LINK_BUDGET.1),
            devices,
        }
    }

    #[inline(always)]
    pub fn get(&mut self, peer: Endpoint) -> Option<&mut Link> {
        self.all.get_mut(peer)
    }

    /// A link that a request or an arrival refers to.
    #[inline(always)]
    pub fn known(&mut self, peer: Endpoint) -> &mut Link {
        self.get(peer)
            .expect("links are opened first, and never closed")
    }

    #[inline(always)]
    pub fn open(&mut self, peer: Endpoint) -> Result<()> {
        if self.get(peer).is_some() {
            Ok(())
        } else {
            self.add(peer)
        }
    }

    /// Every link to a process for which `wanted` holds.
    pub fn to(&mut self, wanted: impl Fn(u32) -> bool) -> impl Iterator<Item = &mut Link> {
        (self.all.iter_mut()).filter_map(move |(peer, link)| wanted(peer.lpid).then_some(link))
    }

    /// The remote lanes that there are links to.
    pub fn peers(&mut self) -> impl Iterator<Item = Endpoint> {
        self.all.iter_mut().map(|(peer, _)| peer)
    }

    /// The link, for adding to what it has to send.
    #[inline]
    pub fn backlogged(&mut self, peer: Endpoint) -> &mut Link {
        if !std::mem::replace(&mut self.known(peer).in_backlog, true) {
            self.backlog.push(peer);
        }
        self.known(peer)
    }

    pub fn answer(&mut self, peer: Endpoint, kind: Kind) {
        self.backlogged(peer)
            .answers
            .push_back(Answer::Packet(kind));
    }

    /// A message of `len` bytes that `peer` pushed takes no more room here.
    #[inline]
    pub fn received(&mut self, peer: Endpoint, len: usize) {
        if !self.received_quietly(peer, len) {
            self.known(peer).owed += cost(len);
            self.return_credit(peer);
        }
    }

    /// The same, unless the link is new or it is time to tell the peer. Answers whether it did.
    #[inline(always)]
    pub fn received_quietly(&mut self, peer: Endpoint, len: usize) -> bool {
        let batch = self.budget / 4;
        let link = self.get(peer).filter(|link| link.owed < batch);
        link.map(|link| link.owed += cost(len)).is_some()
    }

    #[cold]
    pub fn return_credit(&mut self, peer: Endpoint) {
        match std::mem::take(&mut self.known(peer).owed) {
            0 => {}
            owed => self.answer(peer, Kind::Credit(owed)),
        }
    }

    #[cold]
    fn add(&mut self, peer: Endpoint) -> Result<()> {
        let limits = self.devices.limits(peer.lpid)?;
        // Two pieces that are much smaller than that gain less than they cost.
        let whole = limits
            .min_piece
            .saturating_add(limits.min_piece / 2)
            .min(limits.max_payload)
            .min(limits.eager);
        let link = Link {
            credit: self.budget,
            whole: whole as usize,
            queue: VecDeque::new(),
            answers: VecDeque::new(),
            owed: 0,
            incoming: None,
            lead: 0,
            in_backlog: false,
            limits,
            table: Table::consecutive(&self.devices, peer.lpid, 1)?,
        };
        self.all.insert(peer, link);
        Ok(())
    }
}
