//! One lane's point-to-point state, and the step that advances it.

use std::sync::Arc;

use mpid_api::extension::{Bulk, BulkBox};
use mpid_api::{Endpoint, Header, Lane, Lpid, Packet, Payload, Sent, Sleep, Target};
use mpir_devices::Lanes;
use slab::Slab;

use super::link::Links;
use super::loss::Losses;
use super::matching::{Posted, Unexpected};
use super::receive::Arrival;
use super::standing::Taken;
use super::stash::Stash;
use super::wire::Kind;
use crate::engine::{Directory, Engine, accept_extension};
use crate::memory::Heap;
use crate::request::{SlotRef, Slots};
use crate::watch::Watch;
use crate::{Result, error};

/// A lane, and everything that is under way on it.
pub struct Protocol {
    /// `None` once the device has failed or the engine has closed.
    pub(super) wire: Option<Wire>,
    pub(super) book: Book,
    /// The steps that moved something, but for asides and those of a wait that was soon over.
    pub steps: u64,
}

/// The state alone. It does no I/O: what it has to say waits in its links.
pub struct Book {
    pub slots: Slots,
    pub links: Links,
    pub posted: Posted<SlotRef>,
    pub standing: Posted<SlotRef>,
    /// Where a shortcut writes its reply.
    pub reply: Vec<u8>,
    /// Whom the caller of this step sends to next.
    pub next_peer: Option<Endpoint>,
    /// Places in `arrivals`.
    pub unexpected: Unexpected<u32>,
    pub arrivals: Slab<Arrival>,
    pub stash: Stash,
    pub losses: Losses,
    pub heap: Arc<Heap>,
    /// Beside the lane rather than in it, since a packet being read borrows the lane.
    pub bulk: Option<BulkBox>,
    pub watch: Arc<Watch>,
    pub directory: Arc<Directory>,
    /// The packets that were only for the watch.
    pub asides: u64,
}

/// The device's lane.
pub struct Wire {
    lane: Lanes,
    /// Whether the lane may be holding packets back to send them together.
    holding: bool,
}

impl Wire {
    /// Whether the lane took the packet.
    #[inline(always)]
    pub fn send(
        &mut self,
        to: Target,
        header: Header,
        payload: Payload<'_>,
    ) -> mpid_api::Result<bool> {
        let sent = self.lane.try_send(to, header, payload)?;
        if sent == Sent::Held {
            self.holding = true;
        }
        Ok(sent != Sent::Full)
    }
}

impl Book {
    pub fn bulk_carries(&mut self, peer: Lpid) -> bool {
        self.bulk.as_mut().is_some_and(|bulk| bulk.carries(peer))
    }
}

impl Protocol {
    pub fn new(engine: &Engine, mut lane: Lanes, slots: Slots) -> Self {
        let job_size = engine.directory().size();
        let mut bulk: Option<BulkBox> = accept_extension(|name| lane.extension(name));
        if let Some(bulk) = &mut bulk {
            bulk.preview(Kind::Preview.encode());
        }
        let book = Book {
            slots,
            links: Links::new(Arc::clone(engine.devices()), job_size),
            posted: Posted::default(),
            standing: Posted::default(),
            reply: Vec::new(),
            next_peer: None,
            unexpected: Unexpected::default(),
            arrivals: Slab::new(),
            stash: Stash::default(),
            losses: Losses::new(job_size),
            heap: Arc::clone(engine.heap()),
            bulk,
            watch: Arc::clone(engine.watch()),
            directory: engine.shared_directory(),
            asides: 0,
        };
        Self {
            wire: Some(Wire {
                lane,
                holding: false,
            }),
            book,
            steps: 0,
        }
    }

    #[inline(always)]
    pub fn slots(&mut self) -> &mut Slots {
        &mut self.book.slots
    }

    /// Takes in one packet and sends what waits. Answers whether anything moved.
    #[inline(always)]
    pub fn step(&mut self) -> bool {
        let Some(wire) = &mut self.wire else {
            return false;
        };
        wire.holding = false;
        match wire.lane.poll() {
            Ok(None) => return self.transmit(),
            Ok(Some(Packet {
                from,
                header,
                payload,
            })) => {
                if !self.book.deliver_plain(from, header, payload) {
                    match self.book.deliver(from, header, payload) {
                        Ok(Taken::Silently) => {}
                        Ok(Taken::WithReply(envelope)) => self.send_reply(from, envelope),
                        Err(error) => self.fail(error),
                    }
                }
            }
            Err(error) => self.fail(error),
        }
        self.transmit();
        true
    }

    /// Whether receives wait in order. A poll for nothing takes a cache line from the next sender.
    #[inline(always)]
    pub fn expects_more(&self) -> bool {
        self.book.posted.newest().is_some()
    }

    #[inline(always)]
    pub fn is_holding(&self) -> bool {
        self.wire.as_ref().is_some_and(|wire| wire.holding)
    }

    #[inline]
    pub fn pair_next(&mut self, peer: Endpoint) {
        if let Some(wire) = &mut self.wire {
            wire.lane.pair_next(peer);
        }
    }

    /// Pushes out what the lane holds. Answers whether the lane could now be dropped.
    #[cold]
    pub fn flush(&mut self) -> bool {
        let Some(wire) = &mut self.wire else {
            return true;
        };
        wire.holding = false;
        wire.lane.flush().map_err(|error| self.fail(error)) == Ok(true)
    }

    /// `None` if there is no lane to wait for.
    pub fn prepare_sleep(&mut self) -> Option<Sleep> {
        let sleep = self.wire.as_mut()?.lane.prepare_sleep();
        Some(sleep.unwrap_or_else(|error| {
            self.fail(error);
            Sleep::Busy
        }))
    }

    /// Ends the lane. Whatever is unfinished fails.
    pub fn close(&mut self) {
        self.shut(error!(Other, "MPI has been finalized"));
    }

    /// An error if a process of this job or of `context`, or the device, has been lost.
    pub fn check_members(&self, context: super::Context) -> Result<()> {
        self.book.losses.check_members(context)
    }
}
