//! The receiver's half of the protocol: packets come in, and meet receives.

use mpid_api::extension::{Preview, Transfer};
use mpid_api::{Endpoint, Header};

use super::envelope::{Context, Envelope};
use super::link::{Answer, Incoming};
use super::protocol::{Book, Protocol};
use super::span::Span;
use super::standing::Taken;
use super::stash::Block;
use super::wire::{Announcement, Kind};
use crate::Result;
use crate::datatype::Buffer;
use crate::request::{ANYONE, SlotRef, Stage, Status};

/// A message that came before its receive.
pub struct Arrival {
    pub(super) from: Endpoint,
    pub(super) envelope: Envelope,
    pub(super) announcement: Announcement,
    /// What has been pushed so far, or the place of a mapped message.
    bytes: Block,
}

impl Protocol {
    /// Posts a receive if no message can be waiting for it.
    #[inline(always)]
    pub fn post_now(&mut self, source: Endpoint, pattern: Envelope, span: Span) -> Option<SlotRef> {
        if self.is_worth_probing() {
            return None;
        }
        let book = &mut self.book;
        let slot = book
            .slots
            .take_spare(Stage::Posted, pattern, span, source)?;
        book.posted.push(pattern, slot);
        Some(slot)
    }

    /// Starts any receive.
    #[inline(always)]
    pub fn start_receive(
        &mut self,
        source: Endpoint,
        pattern: Envelope,
        buffer: Buffer<'_>,
    ) -> Result<SlotRef> {
        let slots = &mut self.book.slots;
        let slot = slots.take(Stage::Posted, pattern, buffer.into(), source)?;
        if self.must_wait(slot) {
            self.book.posted.push(pattern, slot);
        }
        Ok(slot)
    }

    /// Gives a new receive its message if that has come, and fails it if none can.
    #[inline(always)]
    pub(super) fn must_wait(&mut self, slot: SlotRef) -> bool {
        let book = &mut self.book;
        let (pattern, source) = (book.slots[slot].envelope, book.slots[slot].peer);
        if let Some((found, id)) = book.unexpected.find(pattern, |_| true) {
            book.unexpected.remove(found);
            book.receive_arrival(slot, id);
            self.transmit();
            return false;
        }
        let hope = book.losses.check_wait(source, pattern.context);
        hope.map_err(|error| book.slots.fail(slot, error)).is_ok()
    }

    /// Whether a probe could have an answer.
    #[inline(always)]
    pub fn is_worth_probing(&self) -> bool {
        !self.book.unexpected.is_empty() || self.book.losses.any()
    }

    /// Looks for a message. If `claim`, no other receive or probe will find it.
    #[inline(always)]
    pub fn probe(
        &mut self,
        source: Endpoint,
        pattern: Envelope,
        claim: bool,
    ) -> Result<Option<(u32, Status)>> {
        let book = &mut self.book;
        let Some((found, id)) = book.unexpected.find(pattern, |_| true) else {
            return book
                .losses
                .check_wait(source, pattern.context)
                .map(|()| None);
        };
        if claim {
            book.unexpected.remove(found);
        }
        let Arrival {
            envelope,
            announcement,
            ..
        } = book.arrivals[id as usize];
        Ok(Some((id, Status::of(envelope, announcement.len as usize))))
    }

    /// Starts to receive a message that a probe has claimed.
    pub fn receive_claimed(&mut self, id: u32, buffer: Buffer<'_>) -> Result<SlotRef> {
        let slot = self.book.slots.take(
            Stage::Posted,
            Envelope::empty(Context::SELF),
            buffer.into(),
            ANYONE,
        )?;
        self.book.receive_arrival(slot, id);
        self.transmit();
        Ok(slot)
    }

    /// Asks for an operation to be taken back.
    pub fn cancel(&mut self, slot: SlotRef) {
        match self.book.slots[slot].stage {
            Stage::Posted => {
                self.book.unpost(slot);
                self.book.slots.complete_cancelled(slot);
            }
            Stage::Queued | Stage::Pushing | Stage::Offered => self.cancel_send(slot),
            Stage::Pulling | Stage::Receiving | Stage::Promised => {}
        }
    }
}

impl Book {
    /// Delivers a whole message that simply fits the oldest receive. Answers whether it did.
    #[inline(always)]
    pub(super) fn deliver_plain(&mut self, from: Endpoint, header: Header, payload: &[u8]) -> bool {
        let Some(envelope) = Kind::whole(header) else {
            return false;
        };
        let Some(slot) = self.posted.first_if_it_takes(envelope) else {
            return false;
        };
        let is_delivered = self.fill_plain(slot, from, envelope, payload);
        if is_delivered {
            self.posted.remove_first();
        }
        is_delivered
    }

    /// Ends a receive with a whole message, if that simply fits. Answers whether it did.
    #[inline(always)]
    fn fill_plain(
        &mut self,
        slot: SlotRef,
        from: Endpoint,
        envelope: Envelope,
        payload: &[u8],
    ) -> bool {
        let body = &mut self.slots[slot];
        if !body.plainly_takes(payload.len()) || !self.links.received_quietly(from, payload.len()) {
            return false;
        }
        (body.envelope, body.total) = (envelope, payload.len());
        // SAFETY: a plain receive is contiguous, and has room.
        unsafe { body.span.store_contiguous(0, payload) };
        self.slots.complete_plain(slot);
        true
    }

    #[inline(never)]
    pub(super) fn deliver(
        &mut self,
        from: Endpoint,
        header: Header,
        payload: &[u8],
    ) -> mpid_api::Result<Taken> {
        if self.losses.check_source(from).is_err() {
            return Ok(Taken::Silently);
        }
        self.links.open(from).map_err(mpid_api::Error::failed)?;
        if let Some(envelope) = Kind::whole(header) {
            if let Some(taken) = self.offer(from, envelope, payload) {
                return Ok(taken);
            }
            self.announced(from, envelope, Announcement::whole(payload.len()), payload);
            return Ok(Taken::Silently);
        }
        match self.interpret(from, header, payload) {
            Some(()) => Ok(Taken::Silently),
            None => Err(mpid_api::Error::failed(format_args!(
                "a packet makes no sense: {header:x?} from {from:?}"
            ))),
        }
    }

    /// Removes a receive, if it still waits.
    pub(super) fn unpost(&mut self, slot: SlotRef) {
        let body = &self.slots[slot];
        match body.shortcut() {
            None => self.posted.remove(body.envelope, slot),
            Some(_) => self.standing.remove(body.envelope, slot),
        };
    }

    #[inline(never)]
    fn interpret(&mut self, from: Endpoint, header: Header, payload: &[u8]) -> Option<()> {
        match Kind::decode(header)? {
            Kind::Whole(_) => unreachable!("`deliver` takes these itself"),
            Kind::Announce(envelope) => {
                let head = payload.get(..size_of::<Announcement>())?;
                self.links.known(from).lead = 0;
                let first = &payload[Announcement::head_len(payload.len())..];
                self.announced(from, envelope, bytemuck::pod_read_unaligned(head), first);
            }
            Kind::Pushed => match self.links.known(from).incoming? {
                Incoming::Receive(slot) => self.store_piece(slot, payload),
                Incoming::Arrival(id) => self
                    .arrivals
                    .get_mut(id as usize)?
                    .bytes
                    .extend_from_slice(payload),
            },
            Kind::Accept {
                sender,
                receiver,
                len,
                bulk,
            } => {
                self.accepted(self.slots.find_pending(sender)?, receiver, len, bulk);
            }
            Kind::Pulled { receiver } => {
                self.store_piece(self.slots.find_pending(receiver)?, payload)
            }
            Kind::Transferred { own } => self.slots.complete(self.slots.find_pending(own)?),
            Kind::Preview => _ = self.divert(from, Preview::decode(payload)?),
            Kind::Cancel(envelope) => {
                self.withdraw(from, envelope, u32::from_le_bytes(payload.try_into().ok()?))
            }
            Kind::Cancelled { sender } => self
                .slots
                .complete_cancelled(self.slots.find_pending(sender)?),
            Kind::Credit(cost) => self.links.known(from).credit += cost,
            Kind::Aside(aside) => self.take_aside(from, aside, payload),
        }
        Some(())
    }

    #[inline(always)]
    fn announced(
        &mut self,
        from: Endpoint,
        envelope: Envelope,
        announcement: Announcement,
        first: &[u8],
    ) {
        if announcement.has(Announcement::STARVED) {
            self.links.return_credit(from);
        }
        let mut slot = self.posted.take(envelope);
        if slot.is_none() && !self.standing.is_empty() {
            slot = self.standing.take(envelope);
        }
        match slot {
            Some(slot) => self.matched(slot, from, envelope, announcement, first),
            None => self.keep(from, envelope, announcement, first),
        }
    }

    #[inline(always)]
    fn keep(
        &mut self,
        from: Endpoint,
        envelope: Envelope,
        announcement: Announcement,
        first: &[u8],
    ) {
        let pushed = if announcement.has(Announcement::PUSHED) {
            announcement.len as usize
        } else {
            0
        };
        let bytes = self.stash.keep(first, pushed);
        let id = self.arrivals.insert(Arrival {
            from,
            envelope,
            announcement,
            bytes,
        }) as u32;
        self.unexpected.push(envelope, id);
        if first.len() < pushed {
            self.links.known(from).incoming = Some(Incoming::Arrival(id));
        }
    }

    #[inline(always)]
    fn receive_arrival(&mut self, slot: SlotRef, id: u32) {
        let Arrival {
            from,
            envelope,
            announcement,
            bytes,
        } = self.arrivals.remove(id as usize);
        let is_whole = bytes.len() == announcement.len as usize;
        if !is_whole && let Err(error) = self.losses.check_source(from) {
            return self.slots.fail(slot, error);
        }
        let is_plain = is_whole && announcement.flags == Announcement::PUSHED;
        if !(is_plain && self.fill_plain(slot, from, envelope, &bytes)) {
            self.matched(slot, from, envelope, announcement, &bytes);
        }
        self.stash.give_back(bytes);
    }

    /// A receive has met a message, of which `first` is what has come so far.
    #[inline]
    fn matched(
        &mut self,
        slot: SlotRef,
        from: Endpoint,
        envelope: Envelope,
        announcement: Announcement,
        first: &[u8],
    ) {
        let total = announcement.len as usize;
        let body = &mut self.slots[slot];
        (body.stage, body.peer, body.envelope) = (Stage::Receiving, from, envelope);
        (body.total, body.moved, body.expected) = (total, 0, total);
        if announcement.flags >> Announcement::TYPES_SHIFT != 0 {
            self.check_types(slot, announcement);
        }
        let first = if announcement.has(Announcement::PUSHED) {
            self.links.received(from, total);
            first
        } else if announcement.has(Announcement::MAPPED)
            && let Some(mapped) = self.map(from, first, total)
        {
            // SAFETY: the sender leaves its buffer alone until our answer, which leaves after this call.
            unsafe { std::slice::from_raw_parts(mapped, total) }
        } else {
            return self.pull(slot, announcement);
        };
        if first.len() < total {
            self.links.known(from).incoming = Some(Incoming::Receive(slot));
        }
        if announcement.has(Announcement::ANSWER) {
            let sender = announcement.ticket;
            self.links.answer(
                from,
                Kind::Accept {
                    sender,
                    receiver: 0,
                    len: 0,
                    bulk: false,
                },
            );
        }
        self.store_piece(slot, first);
    }

    /// Where an offered message is in this process, if it can be mapped after all.
    fn map(&self, from: Endpoint, place: &[u8], len: usize) -> Option<*mut u8> {
        let place = bytemuck::try_pod_read_unaligned(place).ok()?;
        self.heap.map(from.lpid, place, len).ok()
    }

    /// Asks for as much of an offered message as fits.
    fn pull(&mut self, slot: SlotRef, announcement: Announcement) {
        let body = &mut self.slots[slot];
        let (peer, len, receiver) = (body.peer, body.total.min(body.span.len()), slot.id());
        body.expected = len;
        let buffer = body.span.contiguous();
        let buffer = buffer.filter(|_| {
            len > 0 && announcement.has(Announcement::BULK) && self.bulk_carries(peer.lpid)
        });
        if let Some(buffer) = buffer {
            let done = Kind::Transferred { own: receiver }.encode();
            let transfer = Transfer {
                peer,
                ticket: receiver.into(),
                buffer,
                len,
                done,
            };
            self.links
                .backlogged(peer)
                .answers
                .push_back(Answer::Expect(transfer));
        }
        let (sender, bulk) = (announcement.ticket, buffer.is_some());
        self.links.answer(
            peer,
            Kind::Accept {
                sender,
                receiver,
                len,
                bulk,
            },
        );
        if len == 0 {
            self.slots.complete(slot);
        }
    }

    #[inline]
    fn store_piece(&mut self, slot: SlotRef, piece: &[u8]) {
        let body = &mut self.slots[slot];
        body.span.store_piece(body.moved, piece, body.expected);
        body.moved += piece.len();
        if body.moved >= body.expected {
            self.slots.complete(slot);
        }
    }

    /// Gives up a message at its sender's wish. If it has been matched, an `Accept` is the answer.
    fn withdraw(&mut self, from: Endpoint, envelope: Envelope, ticket: u32) {
        let is_it = |id: u32| {
            let Arrival {
                from: sender,
                announcement,
                ..
            } = self.arrivals[id as usize];
            sender == from
                && announcement.has(Announcement::ANSWER)
                && announcement.ticket == ticket
        };
        let Some((found, id)) = self.unexpected.find(envelope, is_it) else {
            return;
        };
        self.unexpected.remove(found);
        let announcement = self.arrivals.remove(id as usize).announcement;
        if announcement.has(Announcement::PUSHED) {
            self.links.received(from, announcement.len as usize);
        }
        self.links.answer(from, Kind::Cancelled { sender: ticket });
    }
}
