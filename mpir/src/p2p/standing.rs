//! Standing receives: those of a service, which wait for anyone for as long as it lives.
//!
//! They have a queue of their own, so that they are not ahead of every other receive. A short
//! message need not even end one: its [`Shortcut`] deals with it as it arrives, where it lies.

use std::sync::Arc;

use mpid_api::{Endpoint, Payload};

use super::envelope::{Envelope, Rank};
use super::port::Port;
use super::protocol::{Book, Protocol};
use crate::Result;
use crate::datatype::Buffer;
use crate::request::{ANYONE, Request, Stage};

/// What a service does with a message that needs no waiting.
pub(crate) trait Shortcut: Send + Sync {
    /// Deals with `message` as the service would have, or changes nothing and gives `None`.
    ///
    /// The channel is locked, so it may use no port, and wait for no lock whose holder might.
    /// The service is waiting for its receive, so all earlier messages have been dealt with.
    fn take(&self, envelope: Envelope, message: &[u8], reply: &mut Vec<u8>) -> Option<Taken>;
}

/// What follows a message that a shortcut has taken.
#[derive(Clone, Copy)]
pub(crate) enum Taken {
    Silently,
    /// The reply goes to the message's sender, in this envelope.
    WithReply(Envelope),
}

impl Port {
    /// Starts a standing receive. No other kind may be used in this port's context.
    pub(crate) fn irecv_standing(
        &self,
        buffer: Buffer<'_>,
        tag: i32,
        shortcut: Arc<dyn Shortcut>,
    ) -> Result<Request> {
        let pattern = Envelope::new(self.context, Rank::ANY, tag);
        self.channel.change(|protocol| {
            let slots = protocol.slots();
            let slot = slots.take(Stage::Posted, pattern, buffer.into(), ANYONE)?;
            if protocol.must_wait(slot) {
                protocol.book.slots[slot].set_shortcut(shortcut);
                protocol.book.standing.push(pattern, slot);
            }
            Ok(Request::new(slot))
        })
    }

    /// Takes in a packet, if one is there, just before the caller sends to `dest`. If a shortcut
    /// replies to the same peer, the two may travel together: peers that ask each other then need half the messages.
    #[inline]
    pub(crate) fn reply_along(&self, dest: Rank) {
        if let Some(mut state) = self.channel.lock_if_favoured() {
            state.book.next_peer = self.endpoint(dest);
            let moved = state.step();
            state.book.next_peer = None;
            if moved {
                state.rouse_sleepers();
            }
        }
    }
}

impl Book {
    /// Offers a whole message to the shortcut of the standing receive that it is for.
    #[inline(always)]
    pub(super) fn offer(
        &mut self,
        from: Endpoint,
        envelope: Envelope,
        message: &[u8],
    ) -> Option<Taken> {
        let shortcut = self.slots[self.standing.peek(envelope)?].shortcut()?;
        let taken = shortcut.take(envelope, message, &mut self.reply)?;
        self.links.received(from, message.len());
        Some(taken)
    }
}

impl Protocol {
    /// Sends the reply that a shortcut has written.
    #[inline(never)]
    pub(super) fn send_reply(&mut self, to: Endpoint, envelope: Envelope) {
        let mut reply = std::mem::take(&mut self.book.reply);
        if self.book.next_peer == Some(to) {
            self.pair_next(to);
        }
        let target = self.book.links.known(to).target(to);
        if self.send_now(target, envelope, Payload::bytes(&reply)) {
            reply.clear();
            self.book.reply = reply;
            return;
        }
        // SAFETY: the slot keeps the bytes until the send has ended.
        let buffer = unsafe { Buffer::from_bytes(reply.as_ptr(), reply.len()) };
        match self.start_send(to, envelope, buffer, false) {
            Ok(slot) => self.book.slots.detach_with(slot, reply),
            Err(error) => tracing::warn!(%error, "a reply cannot be sent"),
        }
    }
}
