//! A rank's socket to its launcher: requests, their replies, and the barrier that may overtake them.

use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{read, retry_on_intr};
use rustix::net::{SendFlags, send};

use crate::wire::{Decoder, Line, Message};
use crate::{Error, Result};

/// A line that is no request and no reply. Its `data` is hexadecimal.
pub const WATCH_COMMAND: &str = "watch";

/// Another thread may read the end of a barrier, which then wakes no thread that waits for it.
const BARRIER_NAP: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

pub(crate) struct Connection {
    socket: UnixStream,
    /// Held from a request to its reply.
    turn: Mutex<Incoming>,
    /// Keeps the lines of different threads apart.
    sending: Mutex<()>,
}

#[derive(Default)]
struct Incoming {
    decoder: Decoder,
    in_barrier: bool,
    unasked: Vec<Message>,
}

impl Connection {
    pub fn new(socket: UnixStream) -> Self {
        Self {
            socket,
            turn: Mutex::default(),
            sending: Mutex::default(),
        }
    }

    /// Sends a request and waits for the reply named `expected`, which may report a failure.
    pub fn exchange(&self, request: &[u8], expected: &str) -> Result<Message> {
        let mut incoming = self.take_turn();
        self.interject(request)?;
        match self.receive(&mut incoming)? {
            reply if reply.command() == expected => Ok(reply),
            reply => Err(reply.malformed(format!("expected `{expected}`"))),
        }
    }

    /// Sends a request that must succeed.
    pub fn ask(&self, request: &Line, expected: &str) -> Result<Message> {
        succeeded(
            request.command(),
            self.exchange(request.as_bytes(), expected)?,
        )
    }

    /// Sends a request that has no reply.
    pub fn tell(&self, request: &Line) -> Result<()> {
        let _turn = self.take_turn();
        self.interject(request.as_bytes())
    }

    /// Sends without waiting for another thread's reply.
    pub fn interject(&self, mut bytes: &[u8]) -> Result<()> {
        let _sending = self.sending.lock();
        while !bytes.is_empty() {
            let sent = retry_on_intr(|| send(&self.socket, bytes, SendFlags::NOSIGNAL))?;
            bytes = &bytes[sent..];
        }
        Ok(())
    }

    pub fn enter_barrier(&self) -> Result<()> {
        let mut incoming = self.turn_outside_barrier()?;
        incoming.in_barrier = true;
        self.interject(Line::new("barrier_in").as_bytes())
    }

    pub fn leave_barrier(&self) -> Result<()> {
        self.turn_outside_barrier().map(drop)
    }

    /// The `watch` lines that have come, unless another thread is waiting for a reply.
    pub fn take_unasked(&self) -> Vec<Message> {
        let Ok(mut incoming) = self.turn.try_lock() else {
            return Vec::new();
        };
        // Whoever next needs the launcher meets the same failure.
        let _ = self.take_in(&mut incoming);
        std::mem::take(&mut incoming.unasked)
    }

    /// Other threads may ask and be answered while this one waits.
    fn turn_outside_barrier(&self) -> Result<MutexGuard<'_, Incoming>> {
        let mut incoming = self.take_turn();
        while incoming.in_barrier {
            drop(incoming);
            self.is_readable_within(&BARRIER_NAP);
            incoming = self.take_turn();
            if incoming.in_barrier {
                self.take_in(&mut incoming)?;
            }
        }
        Ok(incoming)
    }

    /// Reads once if anything has come, while no request is waiting for a reply.
    fn take_in(&self, incoming: &mut Incoming) -> Result<()> {
        if self.is_readable_within(&Timespec::default()) {
            self.read_more(incoming)?;
        }
        match incoming.next_reply()? {
            Some(reply) => Err(reply.malformed("nothing has been asked")),
            None => Ok(()),
        }
    }

    fn is_readable_within(&self, time: &Timespec) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(time)) == Ok(1)
    }

    fn take_turn(&self) -> MutexGuard<'_, Incoming> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a reply, and takes in what has come with it.
    fn receive(&self, incoming: &mut Incoming) -> Result<Message> {
        loop {
            match incoming.next_reply()? {
                Some(reply) => return incoming.next_reply().map(|_| reply),
                None => self.read_more(incoming)?,
            }
        }
    }

    fn read_more(&self, incoming: &mut Incoming) -> Result<()> {
        let mut bytes = [0; 2048];
        match retry_on_intr(|| read(&self.socket, &mut bytes))? {
            0 => return Err(Error::Closed),
            count => incoming.decoder.push(&bytes[..count]),
        }
        Ok(())
    }
}

impl Incoming {
    /// The next reply that has been read, past the end of a barrier and what came unasked.
    fn next_reply(&mut self) -> Result<Option<Message>> {
        while let Some(message) = self.decoder.next_message()? {
            match message.command() {
                "barrier_out" => self.in_barrier = false,
                WATCH_COMMAND => self.unasked.push(message),
                _ => return Ok(Some(message)),
            }
        }
        Ok(None)
    }
}

/// `reply`, unless it refuses `request`.
pub(crate) fn succeeded(request: &str, reply: Message) -> Result<Message> {
    let request = request.into();
    reply
        .failure()
        .map_or(Ok(reply), |reason| Err(Error::Refused { request, reason }))
}
