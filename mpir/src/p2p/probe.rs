//! Looking at messages before receiving them.

use std::sync::Arc;

use mpid_api::Endpoint;

use super::envelope::{Context, Envelope, Rank};
use super::port::Port;
use crate::Result;
use crate::datatype::Buffer;
use crate::engine::Channel;
use crate::request::{Request, Status};
use crate::watch::Awaited;

/// A message that a matched probe has claimed, which only [`Message::irecv`] can receive.
#[must_use]
pub struct Message {
    status: Status,
    context: Context,
    /// `None` for the message from [`Rank::NULL`].
    arrival: Option<(Arc<Channel>, u32)>,
}

impl Message {
    /// The message from [`Rank::NULL`].
    pub const fn from_nobody() -> Self {
        Self {
            status: Status::FROM_NOBODY,
            context: Context::SELF,
            arrival: None,
        }
    }

    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Where it was sent, which leads to the error handler.
    pub fn context(&self) -> Context {
        self.context
    }

    /// Starts to receive it.
    pub fn irecv(self, buffer: Buffer<'_>) -> Result<Request> {
        let Some((channel, id)) = self.arrival else {
            return Ok(Request::from_nobody());
        };
        channel
            .change(|protocol| protocol.receive_claimed(id, buffer))
            .map(Request::new)
    }
}

impl Port {
    /// Waits for a message that a receive would match, and describes it.
    pub fn probe(&self, source: impl Into<Rank>, tag: i32) -> Result<Status> {
        self.wait_for_message(source.into(), tag, false)
            .map(|(_, status)| status)
    }

    /// Makes some progress, and describes a message that a receive would match.
    pub fn iprobe(&self, source: impl Into<Rank>, tag: i32) -> Result<Option<Status>> {
        let found = self.test_for_message(source.into(), tag, false)?;
        Ok(found.map(|(_, status)| status))
    }

    /// Waits for a message that a receive would match, and claims it.
    pub fn mprobe(&self, source: impl Into<Rank>, tag: i32) -> Result<Message> {
        self.wait_for_message(source.into(), tag, true)
            .map(|found| self.claimed(found))
    }

    /// Makes some progress, and claims a message that a receive would match.
    pub fn improbe(&self, source: impl Into<Rank>, tag: i32) -> Result<Option<Message>> {
        let found = self.test_for_message(source.into(), tag, true)?;
        Ok(found.map(|found| self.claimed(found)))
    }

    #[inline]
    fn wait_for_message(&self, source: Rank, tag: i32, claim: bool) -> Result<(u32, Status)> {
        let found = self.look(source, tag, claim, |wanted, look| {
            self.channel.wait_until(Awaited::Probe(wanted), look)
        })?;
        Ok(found.expect("the wait ends when there is an answer"))
    }

    #[inline]
    fn test_for_message(
        &self,
        source: Rank,
        tag: i32,
        claim: bool,
    ) -> Result<Option<(u32, Status)>> {
        self.look(source, tag, claim, |_, look| _ = self.channel.test(look))
    }

    /// Lends `drive` a function that looks, and answers whether there is an answer.
    #[inline(always)]
    fn look(
        &self,
        source: Rank,
        tag: i32,
        claim: bool,
        drive: impl FnOnce(&(Endpoint, Envelope), &mut dyn FnMut() -> bool),
    ) -> Result<Option<(u32, Status)>> {
        let Some(wanted @ (from, pattern)) = self.pattern(source, tag)? else {
            return Ok(Some((0, Status::FROM_NOBODY)));
        };
        let mut found = Ok(None);
        drive(&wanted, &mut || {
            let mut protocol = self.channel.lock();
            if protocol.is_worth_probing() {
                found = protocol.probe(from, pattern, claim);
            }
            !matches!(found, Ok(None))
        });
        found
    }

    /// As [`Port::improbe`], with no progress: for a task, which progress runs.
    pub(crate) fn claim_arrived(&self, source: Rank, tag: i32) -> Result<Option<Message>> {
        let found = self.look(source, tag, true, |_, look| _ = look())?;
        Ok(found.map(|found| self.claimed(found)))
    }

    fn claimed(&self, (id, status): (u32, Status)) -> Message {
        let arrival = (status.source != Rank::NULL).then(|| (Arc::clone(&self.channel), id));
        Message {
            status,
            context: self.context,
            arrival,
        }
    }
}
