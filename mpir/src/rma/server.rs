//! The target's side of access by messages: one task that carries out batches as they come.
//!
//! It waits for nothing that needs another task, so servers cannot deadlock each other.

use std::pin::pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use super::control::Ticket;
use super::remote::Remote;
use super::space::Exposure;
use super::update::Site;
use super::wire::{self, Action, CAPACITY, Header, Ports, buffer_of};
use crate::datatype::{Buffer, Datatype, Predefined, Scratch};
use crate::p2p::{ANY_TAG, Envelope, Port, Rank, Shortcut, Taken};
use crate::{Error, ErrorClass, Result, error};

/// Runs until it is told to stop, or a process is lost.
pub async fn serve(ports: Ports, exposure: Arc<Exposure>) -> Result<()> {
    let server = Arc::new(Server { ports, exposure });
    let (inbox, mut reply) = (Scratch::new(CAPACITY)?, Vec::new());
    loop {
        // SAFETY: the inbox outlives the receive, and is read only afterwards.
        let room = unsafe { Buffer::from_bytes(inbox.start(), CAPACITY) };
        let requests = &server.ports.requests;
        let status = requests.irecv_standing(room, ANY_TAG, server.clone())?;
        let status = status.await?;
        if status.tag == wire::STOP {
            return Ok(());
        }
        // SAFETY: the receive has written that many bytes.
        let batch = unsafe { std::slice::from_raw_parts(inbox.start(), status.bytes) };
        let mut visit = server.visit((status.source, status.tag), batch, &mut reply);
        if let Some(ticket) = visit.conclude().await? {
            visit.park(Arc::clone(&server), ticket)?;
        }
    }
}

struct Server {
    ports: Ports,
    exposure: Arc<Exposure>,
}

/// One batch being carried out.
struct Visit<'a> {
    ports: &'a Ports,
    exposure: &'a Exposure,
    /// Its rank, and its conduit's tag.
    origin: (Rank, i32),
    /// What is left of it.
    batch: &'a [u8],
    /// The results so far.
    reply: &'a mut Vec<u8>,
    complaint: Option<Error>,
}

/// How far a batch has come.
enum Reached {
    /// The reply is ready.
    End,
    /// The origin wants no reply.
    SilentEnd,
    /// A lock that it must wait for.
    Lock(Ticket),
}

/// Part of a command, and the memory that holds it if it travels apart.
struct Part(Buffer<'static>, Option<Scratch>);

impl Server {
    #[inline]
    fn visit<'a>(
        &'a self,
        origin: (Rank, i32),
        batch: &'a [u8],
        reply: &'a mut Vec<u8>,
    ) -> Visit<'a> {
        Visit {
            ports: &self.ports,
            exposure: &self.exposure,
            origin,
            batch,
            reply,
            complaint: None,
        }
    }
}

impl Shortcut for Server {
    fn take(&self, envelope: Envelope, batch: &[u8], reply: &mut Vec<u8>) -> Option<Taken> {
        if !wire::is_self_contained(batch) {
            return None;
        }
        let mut visit = self.visit((envelope.source(), envelope.tag()), batch, reply);
        let reached = pin!(visit.run()).poll(&mut task::Context::from_waker(Waker::noop()));
        let replies = &self.ports.replies;
        match reached {
            Poll::Ready(Ok(Reached::End)) => Some(Taken::WithReply(Envelope::new(
                replies.context(),
                replies.rank().into(),
                envelope.tag(),
            ))),
            Poll::Ready(Ok(Reached::SilentEnd)) => Some(Taken::Silently),
            _ => unreachable!("a self-contained batch neither waits nor fails"),
        }
    }
}

impl<'a> Visit<'a> {
    /// Goes to the end of the batch and replies, or gives the ticket for a lock that it must wait for.
    async fn conclude(&mut self) -> Result<Option<Ticket>> {
        let reached = self.run().await?;
        // A thread may be asleep, waiting for what the batch has counted.
        self.ports.requests.rouse();
        match reached {
            Reached::Lock(ticket) => return Ok(Some(ticket)),
            Reached::SilentEnd => {}
            Reached::End => {
                // SAFETY: the reply is left alone until the send ends.
                let reply = unsafe { buffer_of(&self.reply[..]) };
                self.send(&self.ports.replies, reply).await?;
                self.reply.clear();
            }
        }
        Ok(None)
    }

    #[inline(always)]
    async fn run(&mut self) -> Result<Reached> {
        let control = &self.exposure.updater.own;
        while !self.batch.is_empty() {
            let header: Header = bytemuck::pod_read_unaligned(self.take(size_of::<Header>())?);
            match Action::decode(header.action).ok_or_else(malformed)? {
                Action::Lock(mode) => match control.lock.ask(mode) {
                    ticket if control.lock.admits(ticket) => {}
                    ticket => return Ok(Reached::Lock(ticket)),
                },
                Action::TryShare => self.reply.push(control.lock.try_share().into()),
                Action::Unlock(mode) => control.lock.release(mode),
                Action::Count {
                    counter,
                    wants_reply,
                } => {
                    control.count(counter);
                    if !wants_reply {
                        return Ok(Reached::SilentEnd);
                    }
                }
                Action::Copy if self.copy_plain(&header) => {}
                action => self.access(action, &header).await?,
            }
        }
        if let Some(complaint) = self.complaint.take() {
            let text = complaint.to_string();
            self.reply.extend(text.bytes().take(wire::MAX_COMPLAINT));
        }
        Ok(Reached::End)
    }

    /// Leaves the rest of the batch to a task of its own: the unlock that it waits for may have to
    /// come through the server.
    fn park(self, server: Arc<Server>, ticket: Ticket) -> Result<()> {
        let (origin, complaint) = (self.origin, self.complaint);
        let (batch, mut reply) = (self.batch.to_vec(), std::mem::take(self.reply));
        let resume = async move {
            let mut visit = Visit {
                complaint,
                ..server.visit(origin, &batch, &mut reply)
            };
            let mut awaited = Some(ticket);
            while let Some(ticket) = awaited {
                let is_granted = || server.exposure.updater.own.lock.admits(ticket);
                server.ports.requests.until(is_granted).await?;
                awaited = visit.conclude().await?;
            }
            Ok(())
        };
        self.ports.requests.serve(resume)?.detach()
    }

    /// The commonest command: a put or a get of a short run of attached bytes. Answers whether
    /// it was that, and is done.
    #[inline(always)]
    fn copy_plain(&mut self, header: &Header) -> bool {
        let (at, len) = (header.address, header.operand_len.max(header.result_len));
        if header.datatype_len > 0
            || header.is_apart(len)
            || header.operand_len > self.batch.len()
            || !self.exposure.ranges.lock().covers(at, len)
        {
            return false;
        }
        // SAFETY: the bytes are attached.
        let memory = unsafe { std::slice::from_raw_parts_mut(at as *mut u8, len) };
        match self.batch.split_off(..header.operand_len) {
            Some(operand @ [_, ..]) => mpid_api::copy_bytes(operand, memory),
            _ => self.reply.extend_from_slice(memory),
        }
        true
    }

    async fn access(&mut self, action: Action, header: &Header) -> Result<()> {
        let datatype = match header.datatype_len as usize {
            0 => Datatype::predefined(Predefined::Byte).clone(),
            len => self.datatype(header, len).await?,
        };
        let len = match action {
            Action::Update(update) if update.op.is_none() => update.unit(),
            _ => header.operand_len.max(header.result_len),
        };
        let items = Remote {
            rank: self.ports.requests.rank(),
            address: header.address,
            count: len.div_ceil(datatype.size().max(1)),
            datatype: &datatype,
        };
        let checked = self.exposure.ranges.lock().check(items);
        if let Err(complaint) = checked {
            return self.refuse(header, complaint).await;
        }
        // SAFETY: it lies in attached memory.
        let memory = unsafe { items.buffer() };
        let Action::Update(update) = action else {
            match header.operand_len {
                0 => self.give(header, memory).await?,
                len if header.is_apart(len) => self.receive(memory).await?,
                len => memory.unpack(0, self.take(len)?),
            }
            return Ok(());
        };
        let (operand, result) = match self.operands(header).await {
            Err(lack) if lack.class() == ErrorClass::NoMem => {
                return self.refuse(header, lack).await;
            }
            parts => parts?,
        };
        let (rank, control) = (items.rank as u32, &*self.exposure.updater.own);
        let site = Site {
            rank,
            control,
            memory,
        };
        (self.exposure.updater).apply(update, operand.0, site, result.0);
        match result.1 {
            Some(_) => self.send(&self.ports.inbound, result.0).await,
            None => Ok(()),
        }
    }

    /// An update's operand, and room for its result. Lacking memory, it has taken in nothing.
    async fn operands(&mut self, header: &Header) -> Result<(Part, Part)> {
        let len = header.result_len;
        let apart = header
            .is_apart(len)
            .then(|| Part::scratch(len))
            .transpose()?;
        let operand = self.part(header, header.operand_len).await?;
        Ok((operand, apart.unwrap_or_else(|| Part(self.room(len), None))))
    }

    /// Skips a command, but takes and gives the messages that its origin waits for.
    async fn refuse(&mut self, header: &Header, complaint: Error) -> Result<()> {
        self.complaint.get_or_insert(complaint);
        self.take(header.inline_len(header.operand_len))?;
        if header.is_apart(header.operand_len) {
            match self.receive(Buffer::empty()).await {
                Err(error) if error.class() != ErrorClass::Truncate => return Err(error),
                _ => {}
            }
        }
        self.give(header, Buffer::empty()).await
    }

    async fn datatype(&mut self, header: &Header, len: usize) -> Result<Datatype> {
        let encoded = self.part(header, len).await?;
        // SAFETY: the part holds that many bytes.
        Datatype::decode(&mut unsafe { std::slice::from_raw_parts(encoded.0.base(), len) })
    }

    /// The command's next `len` bytes, from wherever they travel.
    async fn part(&mut self, header: &Header, len: usize) -> Result<Part> {
        if !header.is_apart(len) {
            // SAFETY: the batch outlives its commands.
            return Ok(Part(unsafe { buffer_of(self.take(len)?) }, None));
        }
        let part = Part::scratch(len)?;
        self.receive(part.0).await?;
        Ok(part)
    }

    /// Adds `len` bytes to the reply, for the current command to write.
    fn room(&mut self, len: usize) -> Buffer<'static> {
        let (start, results) = (self.reply.len(), &mut *self.reply);
        results.resize(start + len, 0);
        // SAFETY: the reply does not grow again during this command.
        unsafe { buffer_of(&raw mut results[start..]) }
    }

    /// Gives `memory` as the command's result. It is empty after a failure.
    async fn give(&mut self, header: &Header, memory: Buffer<'_>) -> Result<()> {
        if header.is_apart(header.result_len) {
            return self.send(&self.ports.inbound, memory).await;
        }
        self.room(header.result_len).copy_from(memory);
        Ok(())
    }

    async fn receive(&self, into: Buffer<'_>) -> Result<()> {
        let (rank, tag) = self.origin;
        self.ports.outbound.irecv(into, rank, tag)?.await.map(drop)
    }

    async fn send(&self, port: &Port, data: Buffer<'_>) -> Result<()> {
        let (rank, tag) = self.origin;
        let send = match wire::lane_in(tag) {
            lane if lane == port.own_lane() => port.isend(data, rank, tag),
            lane => port.toward_lane(lane).isend(data, rank, tag),
        };
        send?.await.map(drop)
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.batch.split_off(..len).ok_or_else(malformed)
    }
}

impl Part {
    fn scratch(len: usize) -> Result<Self> {
        let scratch = Scratch::new(len)?;
        // SAFETY: the scratch stays beside the buffer.
        let buffer = unsafe { Buffer::from_bytes(scratch.start(), len) };
        Ok(Self(buffer, Some(scratch)))
    }
}

fn malformed() -> Error {
    error!(Intern, "a one-sided command is malformed")
}
