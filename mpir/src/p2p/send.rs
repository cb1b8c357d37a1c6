//! The sender's half of the protocol.

use mpid_api::extension::{Bulk, Transfer};
use mpid_api::{Endpoint, Payload, Target};

use super::envelope::Envelope;
use super::link::{Answer, Link, Outgoing, cost};
use super::protocol::{Book, Protocol, Wire};
use super::span::with_payload;
use super::wire::{Announcement, Kind};
use crate::Result;
use crate::datatype::Buffer;
use crate::request::{Body, SlotRef, Stage};

const LONGEST_LEAD: usize = 256 << 10;

type DeviceResult<T> = mpid_api::Result<T>;

impl Protocol {
    /// Sends a small message at once if nothing stands in its way, and answers whether it did.
    #[inline(always)]
    pub fn send_now(&mut self, to: Target, envelope: Envelope, payload: Payload<'_>) -> bool {
        let (Some(wire), Some(link)) = (&mut self.wire, self.book.links.get(to.endpoint)) else {
            return false;
        };
        if payload.len() > link.whole || cost(payload.len()) > link.credit || link.in_backlog {
            return false;
        }
        match send_whole(wire, link, to, envelope, payload) {
            Ok(sent) => sent,
            Err(error) => {
                self.fail(error);
                false
            }
        }
    }

    /// Starts any send.
    #[inline(never)]
    pub fn start_send(
        &mut self,
        to: Endpoint,
        envelope: Envelope,
        buffer: Buffer<'_>,
        synchronous: bool,
    ) -> Result<SlotRef> {
        let book = &mut self.book;
        book.losses.check_source(to)?;
        book.links.open(to)?;
        let slot = book
            .slots
            .take(Stage::Queued, envelope, buffer.into(), to)?;
        let body = &mut book.slots[slot];
        body.awaits_answer = synchronous;
        body.total = buffer.packed_len();
        book.links
            .backlogged(to)
            .queue
            .push_back(Outgoing::Start(slot));
        self.transmit();
        Ok(slot)
    }

    /// Counts a send of `len` bytes, and answers whether it should wait for its receive.
    pub(super) fn is_far_ahead(&mut self, to: Endpoint, len: usize) -> bool {
        self.book.links.get(to).is_some_and(|link| {
            let lead = link.lead + len;
            link.lead = lead % LONGEST_LEAD;
            lead >= LONGEST_LEAD
        })
    }

    /// Asks for a send to be taken back. It ends either way, once the receiver has answered.
    pub(super) fn cancel_send(&mut self, slot: SlotRef) {
        let Book { slots, links, .. } = &mut self.book;
        let Body {
            stage,
            envelope,
            peer,
            awaits_answer,
            ..
        } = slots[slot];
        let queue = &mut links.backlogged(peer).queue;
        if stage == Stage::Queued {
            let at = queue
                .iter()
                .rposition(|&entry| entry == Outgoing::Start(slot));
            queue.remove(at.expect("a queued send is in its link's queue"));
            slots.complete_cancelled(slot);
        } else if awaits_answer {
            queue.push_back(Outgoing::Cancel(envelope, slot.id()));
        }
        self.transmit();
    }

    /// Sends what waits, as far as there is room. Answers whether anything moved.
    #[inline(always)]
    pub(super) fn transmit(&mut self) -> bool {
        !self.book.links.backlog.is_empty() && self.transmit_backlog()
    }

    #[inline(never)]
    fn transmit_backlog(&mut self) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let (Some(wire), Some(&peer)) = (&mut self.wire, self.book.links.backlog.get(at)) {
            match self.book.transmit_one(wire, peer) {
                Ok(Some(true)) => moved = true,
                Ok(Some(false)) => at += 1,
                Ok(None) => {
                    self.book.links.known(peer).in_backlog = false;
                    self.book.links.backlog.swap_remove(at);
                }
                Err(error) => {
                    self.fail(error);
                    return true;
                }
            }
        }
        moved
    }
}

impl Book {
    /// Sends the link's next packet, and answers whether there was room; `None` if it has none.
    fn transmit_one(&mut self, wire: &mut Wire, peer: Endpoint) -> DeviceResult<Option<bool>> {
        let link = self.links.known(peer);
        let to = link.target(peer);
        if let Some(&answer) = link.answers.front() {
            let sent = self.send_answer(wire, to, answer)?;
            self.links.known(peer).answers.pop_front_if(|_| sent);
            return Ok(Some(sent));
        }
        let (sent, slot) = match link.queue.front().copied() {
            None => return Ok(None),
            Some(Outgoing::Start(slot)) => (self.send_start(wire, to, slot)?, slot),
            Some(Outgoing::Pieces(slot)) => {
                let (len, exchange) = (self.slots[slot].total, self.is_exchange(slot));
                let piece = self.links.known(peer).piece(len, exchange);
                (send_piece(wire, piece, to, &mut self.slots[slot])?, slot)
            }
            Some(Outgoing::Cancel(envelope, ticket)) => {
                let ticket = ticket.to_le_bytes();
                let sent =
                    wire.send(to, Kind::Cancel(envelope).encode(), Payload::bytes(&ticket))?;
                link.queue.pop_front_if(|_| sent);
                return Ok(Some(sent));
            }
        };
        if sent {
            self.advance_send(peer, slot);
        }
        Ok(Some(sent))
    }

    fn send_answer(&mut self, wire: &mut Wire, to: Target, answer: Answer) -> DeviceResult<bool> {
        let started = match (answer, &mut self.bulk) {
            (Answer::Packet(kind), _) => return wire.send(to, kind.encode(), Payload::bytes(&[])),
            // SAFETY: the request that lent the buffer ends only when the transfer does, its peer
            // is lost, or the lane is dropped.
            (Answer::Expect(transfer), Some(bulk)) => unsafe { bulk.expect(transfer) },
            // SAFETY: as above.
            (Answer::Transfer(transfer), Some(bulk)) => unsafe { bulk.send(transfer) },
            (_, None) => Err(mpid_api::Error::failed(
                "a peer asks for a bulk transfer unoffered",
            )),
        };
        started.map(|()| true)
    }

    /// Chooses how a message travels, and sends its first packet.
    fn send_start(&mut self, wire: &mut Wire, to: Target, slot: SlotRef) -> DeviceResult<bool> {
        let exchange = self.is_exchange(slot);
        let is_typed = crate::watch::is_checking() && self.slots[slot].awaits_answer;
        let types = if is_typed { self.type_flags(slot) } else { 0 };
        let (link, body) = (self.links.known(to.endpoint), &mut self.slots[slot]);
        let len = body.total;
        let (small, affordable) = (len <= link.limits.eager as usize, cost(len) <= link.credit);
        if affordable && len <= link.whole && !body.awaits_answer {
            let send = |payload: Payload<'_>| send_whole(wire, link, to, body.envelope, payload);
            let sent = with_payload(body.span.buffer(), 0, len, send)?;
            if sent {
                (body.stage, body.moved) = (Stage::Pushing, len);
            }
            return Ok(sent);
        }

        let place = (body.span.contiguous().filter(|_| len > link.whole))
            .and_then(|data| self.heap.locate(data, len))
            .filter(|_| self.heap.reaches(to.endpoint.lpid));
        let pushed = small && affordable && place.is_none();
        let answer = body.awaits_answer || !pushed;
        let bulk = !small
            && body.span.contiguous().is_some()
            && self
                .bulk
                .as_mut()
                .is_some_and(|bulk| bulk.carries(to.endpoint.lpid));
        let flags = (u32::from(pushed) * Announcement::PUSHED)
            | (u32::from(answer) * Announcement::ANSWER)
            | (u32::from(bulk) * Announcement::BULK)
            | (u32::from(place.is_some()) * Announcement::MAPPED)
            | (u32::from(small && !affordable) * Announcement::STARVED)
            | types;
        let announcement = Announcement {
            len: len as u64,
            ticket: slot.id(),
            flags,
        };
        let head = bytemuck::bytes_of(&announcement);
        let room = (link.limits.max_payload as usize - Announcement::PADDED) / Announcement::PADDED
            * Announcement::PADDED;
        let first = if pushed {
            len.min(link.piece(len, exchange)).min(room)
        } else {
            0
        };
        let place = place.as_ref().map_or(&[][..], bytemuck::bytes_of);
        let start = Announcement::head_len(head.len() + first);
        let pack = |into: &mut [u8]| {
            let (into_head, into_rest) = into.split_at_mut(start);
            into_head[..head.len()].copy_from_slice(head);
            match first {
                0 => into_rest.copy_from_slice(place),
                _ => body.span.buffer().pack_outward(0, into_rest),
            }
        };
        let payload = Payload::packed(start + first + place.len(), &pack);
        if !wire.send(to, Kind::Announce(body.envelope).encode(), payload)? {
            return Ok(false);
        }
        link.credit -= if pushed { cost(len) } else { 0 };
        body.stage = if pushed {
            Stage::Pushing
        } else {
            Stage::Offered
        };
        (body.moved, body.awaits_answer) = (first, answer);
        Ok(true)
    }

    /// Whether as much is about to be received as this send sends.
    fn is_exchange(&self, send: SlotRef) -> bool {
        let receive = self.posted.newest();
        receive.is_some_and(|receive| self.slots[receive].span.len() >= self.slots[send].total)
    }

    /// Moves on from a packet that the send at the head of the link's queue has sent.
    fn advance_send(&mut self, peer: Endpoint, slot: SlotRef) {
        let (queue, body) = (&mut self.links.known(peer).queue, &self.slots[slot]);
        if body.stage != Stage::Offered && body.moved < body.total {
            queue[0] = Outgoing::Pieces(slot);
            return;
        }
        queue.pop_front();
        if !body.awaits_answer {
            self.slots.complete(slot);
        }
    }

    /// The receiver has matched the send, and wants `len` more bytes of it.
    pub(super) fn accepted(&mut self, slot: SlotRef, receiver: u32, len: usize, bulk: bool) {
        let body = &mut self.slots[slot];
        body.awaits_answer = false;
        if body.stage == Stage::Offered {
            (body.stage, body.ticket, body.total) = (Stage::Pulling, receiver, len.min(body.total));
            let link = self.links.backlogged(body.peer);
            match body.span.contiguous().filter(|_| bulk) {
                Some(buffer) => {
                    let (peer, ticket) = (body.peer, receiver.into());
                    let done = Kind::Transferred { own: slot.id() }.encode();
                    let transfer = Transfer {
                        peer,
                        ticket,
                        buffer,
                        len: body.total,
                        done,
                    };
                    link.answers.push_back(Answer::Transfer(transfer));
                }
                None if body.total > 0 => link.queue.push_back(Outgoing::Pieces(slot)),
                None => {}
            }
        }
        if body.moved == body.total {
            self.slots.complete(slot);
        }
    }
}

#[inline(always)]
fn send_whole(
    wire: &mut Wire,
    link: &mut Link,
    to: Target,
    envelope: Envelope,
    payload: Payload<'_>,
) -> DeviceResult<bool> {
    let sent = wire.send(to, Kind::Whole(envelope).encode(), payload)?;
    if sent {
        link.credit -= cost(payload.len());
    }
    Ok(sent)
}

fn send_piece(wire: &mut Wire, piece: usize, to: Target, body: &mut Body) -> DeviceResult<bool> {
    let kind = match body.stage {
        Stage::Pulling => Kind::Pulled {
            receiver: body.ticket,
        },
        _ => Kind::Pushed,
    };
    let len = piece.min(body.total - body.moved);
    let send = |payload: Payload<'_>| wire.send(to, kind.encode(), payload);
    let sent = with_payload(body.span.buffer(), body.moved, len, send)?;
    if sent {
        body.moved += len;
    }
    Ok(sent)
}
