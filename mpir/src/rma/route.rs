//! What a conduit keeps for one target: the batch that it is filling, and those under way.

use std::collections::VecDeque;

use mpid_api::Device;

use super::remote::Remote;
use super::wire::{Action, CAPACITY, Header, INLINE, Ports, buffer_of};
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::p2p::Span;
use crate::request::{Promise, Request};
use crate::{Result, error};

/// With this many batches on their way to one target, an origin waits before it adds more.
const MAX_FLYING: usize = 32;

/// One command, in the origin's terms.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub action: Action,
    pub operand: Buffer<'a>,
    pub target: Remote<'a>,
    /// Receives all of the target's data, or is empty.
    pub result: Buffer<'a>,
}

#[derive(Default)]
pub struct Route {
    pub filling: Box<Batch>,
    /// Oldest first, as their replies come.
    pub flying: VecDeque<Box<Batch>>,
    /// How many batches have been carried out.
    pub landed: u64,
    /// The program's buffers are free once this many have.
    pub borrows_until: u64,
    /// Whether the batch being filled leaves as soon as none is flying.
    pub is_urgent: bool,
    /// Whether it is on its conduit's list of routes that may have work.
    pub is_listed: bool,
    inline_kb: u8,
    /// The last batch that landed, for its memory.
    spare: Option<Box<Batch>>,
}

/// Commands that travel together, and what must last until their reply.
#[derive(Default)]
pub struct Batch {
    /// First, so that they end before the memory that they use goes.
    pub transfers: Vec<Request>,
    bytes: Vec<u8>,
    long_datatype: Vec<u8>,
    /// Where the reply's bytes go, and how many each takes.
    results: Vec<(Span, usize)>,
    pub reply_len: usize,
    pub promises: Vec<Promise>,
    takes_lock: bool,
}

/// How a route's messages are addressed.
#[derive(Clone, Copy)]
pub struct Way<'a> {
    pub ports: &'a Ports,
    pub rank: usize,
    pub tag: i32,
}

impl Command<'_> {
    /// A command to the control words of `rank`. They answer with at most one byte.
    pub fn signal(rank: usize, action: Action, result: Buffer<'_>) -> Command<'_> {
        let datatype = Datatype::predefined(Predefined::Byte);
        let target = Remote {
            rank,
            address: 0,
            count: 1,
            datatype,
        };
        Command {
            action,
            operand: Buffer::empty(),
            target,
            result,
        }
    }
}

impl Route {
    /// A device that likes long packets has a cost for each that is worth two more copies.
    pub fn new(way: Way<'_>) -> Result<Self> {
        let port = &way.ports.requests;
        let limits = port
            .engine()
            .devices()
            .limits(port.peers().lpid(way.rank as u32))?;
        let inline = (limits.min_piece as usize).clamp(INLINE.0, INLINE.1);
        Ok(Self {
            inline_kb: (inline >> 10) as u8,
            ..Self::default()
        })
    }

    /// How many batches must land for all that was added to be done.
    #[inline]
    pub fn issued(&self) -> u64 {
        self.landed + self.flying.len() as u64 + u64::from(!self.filling.bytes.is_empty())
    }

    /// Whether the oldest batch must land before a command is added.
    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.flying.len() > MAX_FLYING || self.flying.back().is_some_and(|it| it.takes_lock)
    }

    /// Adds a command, which leaves at once if a part of it travels apart. If the batch has no room
    /// for it, this sends the batch instead, and answers `false`.
    pub fn add(&mut self, way: Way<'_>, command: &Command<'_>) -> Result<bool> {
        let &Command {
            action,
            operand,
            target,
            result,
        } = command;
        let mut datatype = Vec::new();
        let address = target.contiguous().unwrap_or_else(|| {
            target.datatype.encode(&mut datatype);
            target.address
        });
        let too_long = |_| error!(Type, "the target datatype's description exceeds 4 GB");
        let operand_len = operand.packed_len();
        let result_len = (result.packed_len()).min(target.count * target.datatype.size());
        let header = Header {
            address,
            operand_len,
            result_len,
            datatype_len: datatype.len().try_into().map_err(too_long)?,
            action: action.encode(),
            inline_kb: self.inline_kb,
        };
        if !self.filling.write(&header, &datatype, operand, result) {
            return self.push(way).map(|()| false);
        }
        self.filling.takes_lock |= matches!(action, Action::Lock(_));
        if result_len > 0 || header.is_apart(operand_len) {
            self.borrows_until = self.issued();
        }
        if header.is_apart(datatype.len().max(operand_len).max(result_len)) {
            self.push_with_parts(way, &header, datatype, command)?;
        }
        Ok(true)
    }

    /// Sends the batch that is being filled, if it has anything.
    pub fn push(&mut self, way: Way<'_>) -> Result<()> {
        self.is_urgent = false;
        if self.filling.bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the batch keeps its bytes, unchanged, until its transfers have ended.
        let bytes = unsafe { buffer_of(&self.filling.bytes[..]) };
        let Way { ports, rank, tag } = way;
        // Where packets are cheap, the extra poll costs more than it can save.
        if self.flying.is_empty() && usize::from(self.inline_kb) << 10 == INLINE.1 {
            ports.requests.reply_along(rank.into());
        }
        if ports.requests.send_plain(bytes, rank.into(), tag).is_none() {
            (self.filling.transfers).push(ports.requests.isend(bytes, rank, tag)?);
        }
        let next = self.spare.take().unwrap_or_default();
        (self.flying).push_back(std::mem::replace(&mut self.filling, next));
        Ok(())
    }

    /// Sends it now if no batch is flying, and otherwise when the last one lands. So a lone
    /// command leaves at once, and a stream of them travels in few messages.
    pub fn hurry(&mut self, way: Way<'_>) -> Result<()> {
        self.is_urgent = true;
        match self.flying.is_empty() {
            true => self.push(way),
            false => Ok(()),
        }
    }

    /// Whether anything here waits for the reply to the batch that is being filled.
    pub fn needs_reply(&self) -> bool {
        !(self.filling.results.is_empty() && self.filling.promises.is_empty())
    }

    /// Ends the oldest batch, whose results are in and whose promises have been taken.
    #[inline]
    pub fn land(&mut self) {
        let batch = self.flying.pop_front().expect("a reply has its batch");
        self.recycle(batch);
        self.landed += 1;
    }

    /// A batch is done with, and lends its memory to a later one.
    #[inline]
    pub fn recycle(&mut self, mut batch: Box<Batch>) {
        batch.bytes.clear();
        (batch.long_datatype, batch.reply_len, batch.takes_lock) = (Vec::new(), 0, false);
        self.spare = Some(batch);
    }

    /// The batch with the last command, unless that has landed.
    pub fn last_batch(&mut self) -> Option<&mut Batch> {
        match self.filling.bytes.is_empty() {
            true => self.flying.back_mut().map(Box::as_mut),
            false => Some(&mut self.filling),
        }
    }

    /// The result's receive goes before the batch, and the other parts after it: each message then
    /// finds its receive waiting.
    fn push_with_parts(
        &mut self,
        way: Way<'_>,
        header: &Header,
        datatype: Vec<u8>,
        command: &Command<'_>,
    ) -> Result<()> {
        let Way { ports, rank, tag } = way;
        if header.is_apart(header.result_len) {
            (self.filling.transfers).push(ports.inbound.irecv(command.result, rank, tag)?);
        }
        self.push(way)?;
        let batch = self.flying.back_mut().expect("it was just sent");
        batch.long_datatype = datatype;
        // SAFETY: as for the batch's bytes.
        let datatype = unsafe { buffer_of(&batch.long_datatype[..]) };
        for part in [datatype, command.operand] {
            if header.is_apart(part.packed_len()) {
                batch.transfers.push(ports.outbound.isend(part, rank, tag)?);
            }
        }
        Ok(())
    }
}

impl Batch {
    /// Stores the results, and gives what follows them in the reply.
    #[inline]
    pub fn store<'a>(&mut self, mut reply: &'a [u8]) -> Result<&'a [u8]> {
        for (span, len) in self.results.drain(..) {
            let short = || error!(Intern, "a one-sided reply is too short");
            span.store(0, reply.split_off(..len).ok_or_else(short)?);
        }
        Ok(reply)
    }

    /// Answers whether there was room.
    fn write(
        &mut self,
        header: &Header,
        datatype: &[u8],
        operand: Buffer<'_>,
        result: Buffer<'_>,
    ) -> bool {
        let datatype = &datatype[..header.inline_len(datatype.len())];
        let start = self.bytes.len() + size_of::<Header>() + datatype.len();
        let [operand_len, result_len] =
            [header.operand_len, header.result_len].map(|len| header.inline_len(len));
        if start + operand_len > CAPACITY || self.reply_len + result_len > CAPACITY {
            return false;
        }
        self.bytes.extend_from_slice(bytemuck::bytes_of(header));
        self.bytes.extend_from_slice(datatype);
        self.bytes.reserve(operand_len);
        // SAFETY: there is room for the operand, which packing initialises.
        unsafe {
            operand.pack_raw(0, self.bytes.as_mut_ptr().add(start), operand_len);
            self.bytes.set_len(start + operand_len);
        }
        if result_len > 0 {
            self.results.push((result.into(), result_len));
            self.reply_len += result_len;
        }
        true
    }
}
