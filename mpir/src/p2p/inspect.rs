//! What the watch needs of a lane's state: its operations, its links, and packets of its own.

use mpid_api::{Endpoint, Lpid, Payload};
use mpir_watch::Role;

use super::envelope::{ANY_TAG, Context, Envelope};
use super::protocol::{Book, Protocol};
use super::receive::Arrival;
use super::wire::{Announcement, Kind};
use crate::request::{ANYONE, SlotRef, Stage};
use crate::watch::check::{self, Signature};

/// A packet that is no part of any message. Taking one in does not count as moving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside {
    /// Everything that was sent over this link before has arrived.
    Marker { round: u64 },
    /// The payload is a piece of a letter between a rank and its judge.
    Letter { is_last: bool },
}

/// A request, or a message that none has matched.
#[derive(Clone, Copy)]
pub struct Operation {
    /// `None` if it is no message.
    pub role: Option<Role>,
    pub context: Context,
    /// `None` for any.
    pub peer: Option<Lpid>,
    /// `None` for any.
    pub tag: Option<i32>,
    /// The length of a message that was sent.
    pub bytes: usize,
}

impl Operation {
    pub(crate) fn new(
        role: Option<Role>,
        peer: Endpoint,
        envelope: Envelope,
        bytes: usize,
    ) -> Self {
        Self {
            role,
            context: envelope.context,
            peer: (peer != ANYONE).then_some(peer.lpid),
            tag: Some(envelope.tag()).filter(|&tag| tag != ANY_TAG),
            bytes,
        }
    }

    /// Whether it is a message that only a call of the program's can match.
    pub fn is_of_program(&self) -> bool {
        self.role.is_some() && self.context == self.context.base()
    }

    pub fn is_collective(&self) -> bool {
        self.role.is_none() && self.context == self.context.base().variant(1)
    }
}

impl Protocol {
    pub fn operation(&self, slot: SlotRef) -> Operation {
        let body = &self.book.slots[slot];
        let (role, bytes) = match body.stage {
            Stage::Promised => (None, 0),
            Stage::Posted | Stage::Receiving => (Some(Role::Receive), 0),
            _ => (Some(Role::Send), body.span.len()),
        };
        Operation::new(role, body.peer, body.envelope, bytes)
    }

    pub fn unfinished(&self) -> Vec<Operation> {
        let begun = self.book.slots.pending().into_iter();
        let unmatched = self.book.arrivals.iter().map(|(_, arrival)| {
            let Arrival {
                from,
                envelope,
                announcement,
                ..
            } = *arrival;
            Operation::new(
                Some(Role::Unmatched),
                from,
                envelope,
                announcement.len as usize,
            )
        });
        begun
            .map(|slot| self.operation(slot))
            .chain(unmatched)
            .collect()
    }

    /// The requests that the program has yet to complete or free.
    pub fn held_by_program(&self) -> Vec<Operation> {
        let held = self.book.slots.held().map(|slot| self.operation(slot));
        held.filter(|it| it.context == it.context.base() || it.is_collective())
            .collect()
    }

    /// How many asides have come.
    #[inline(always)]
    pub fn asides(&self) -> u64 {
        self.book.asides
    }

    /// How many steps have moved something; `None` while a transfer needs only time to end.
    pub fn moves(&self) -> Option<u64> {
        let Book { slots, links, .. } = &self.book;
        let is_flowing = |slot| matches!(slots[slot].stage, Stage::Receiving | Stage::Pulling);
        let is_busy = !links.backlog.is_empty() || slots.pending().into_iter().any(is_flowing);
        (!is_busy).then_some(self.steps)
    }

    pub fn has_losses(&self) -> bool {
        self.book.losses.any()
    }

    /// Whether every process of another job that shares a context with this lane is `known`.
    pub fn has_only_guests(&self, known: impl Fn(&Lpid) -> bool) -> bool {
        (self.book.losses.guests().iter()).all(|guests| guests.iter().all(&known))
    }

    /// The remote lanes that this one has sent to or heard from, unless they are lost.
    pub fn linked_peers(&mut self) -> Vec<Endpoint> {
        let Book { links, losses, .. } = &mut self.book;
        (links
            .peers()
            .filter(|peer| losses.check(Some(peer.lpid)).is_ok()))
        .collect()
    }

    /// Answers `false` if there is no room now. What cannot be sent at all is dropped.
    pub fn send_aside(&mut self, to: Endpoint, aside: Aside, payload: &[u8]) -> bool {
        let book = &mut self.book;
        let is_open = book.losses.check_source(to).is_ok() && book.links.open(to).is_ok();
        let Some(wire) = self.wire.as_mut().filter(|_| is_open) else {
            return true;
        };
        let target = book.links.known(to).target(to);
        let sent = wire.send(target, Kind::Aside(aside).encode(), Payload::bytes(payload));
        sent.map_err(|error| self.fail(error)) != Ok(false)
    }
}

impl Book {
    #[cold]
    pub(super) fn take_aside(&mut self, from: Endpoint, aside: Aside, payload: &[u8]) {
        self.asides += 1;
        self.watch.mailbox.take_in(from.lpid, aside, payload);
    }

    /// The flags that tell a synchronous send's types, under `--check`.
    #[cold]
    pub(super) fn type_flags(&self, send: SlotRef) -> u32 {
        Signature::of(self.slots[send].span.buffer()).code << Announcement::TYPES_SHIFT
    }

    /// Ends the job if a receive has other types than the message that it has matched.
    #[cold]
    pub(super) fn check_types(&self, receive: SlotRef, announcement: Announcement) {
        let body = &self.slots[receive];
        if body.total > body.span.len() {
            // Truncation is reported as it always is.
            return;
        }
        let sent = Signature {
            bytes: announcement.len,
            code: announcement.flags >> Announcement::TYPES_SHIFT,
        };
        let taken = Signature::of_start(body.span.buffer().datatype(), body.total);
        if !sent.fits(taken) {
            let sender = check::rank_name(&self.directory, body.peer.lpid);
            let (tag, place) = (body.envelope.tag(), self.watch.name(body.envelope.context));
            let message = format!("{sender} sent {sent} with tag {tag} on {place}");
            let mistake = format!("types differ: {message}, which are received as {taken}");
            check::fail(&self.directory, &mistake);
        }
    }
}
