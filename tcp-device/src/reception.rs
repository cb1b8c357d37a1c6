//! Answering calls. Until a caller has proved itself it costs one descriptor, of a bounded number.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpid_api::{Endpoint, GlobalId, Level, Result};
use socket2::Socket;

use crate::handshake::{Challenge, Greeting, Proof, Purpose, Response};
use crate::link::{Ending, Link};
use crate::shared::Shared;
use crate::sys::{self, Bell, Ready};

/// How many callers may be unproved at once. More wait in the kernel's queue.
const MAX_STRANGERS: usize = 64;

/// How long a stranger keeps its place when others want it. A peer that loses it calls again.
const GRACE: Duration = Duration::from_millis(50);

/// How long descriptors may be lacking before a caller is lost for it.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Reception {
    listeners: Vec<Socket>,
    /// Oldest first.
    strangers: VecDeque<Stranger>,
    guests: Vec<Guest>,
    /// While this lies ahead, no call is taken.
    paused_until: Option<Instant>,
    failing_since: Option<Instant>,
    /// A descriptor to give up, so as to learn who calls when there is no other.
    spare: io::Result<Bell>,
}

struct Stranger {
    greeting: Greeting,
    challenge: Challenge,
    since: Instant,
}

/// A caller that has proved itself, and awaits the verdict on its connection.
struct Guest {
    greeting: Greeting,
    link: Arc<Link>,
    own_id: GlobalId,
}

impl Reception {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            listeners: Vec::new(),
            strangers: VecDeque::new(),
            guests: Vec::new(),
            paused_until: None,
            failing_since: None,
            spare: Ok(Bell::new()?),
        })
    }

    pub fn add_listener(&mut self, listener: Socket) {
        self.listeners.push(listener);
    }

    /// The sockets that it waits to read.
    pub fn sockets(&self) -> impl Iterator<Item = &Socket> {
        (self
            .listeners
            .iter()
            .filter(|_| self.paused_until.is_none()))
        .chain(self.strangers.iter().map(|caller| &caller.greeting.socket))
        .chain(self.guests.iter().map(|caller| &caller.greeting.socket))
    }

    /// When it next has something to do unprompted.
    pub fn alarm(&self, timeout: Duration) -> Option<Instant> {
        let oldest = self.strangers.front().map(|oldest| oldest.since + timeout);
        self.paused_until.or(oldest)
    }

    /// Whether the peer of `link` is about to connect it.
    pub fn is_called_for(&self, link: &Arc<Link>) -> bool {
        (self.guests.iter()).any(|guest| Arc::ptr_eq(&guest.link, link))
    }

    pub fn advance(&mut self, shared: &Shared, ready: &Ready) {
        for guest in std::mem::take(&mut self.guests) {
            self.hear_verdict(shared, guest);
        }
        for mut stranger in std::mem::take(&mut self.strangers) {
            let response = match ready.includes(&stranger.greeting.socket) {
                true => stranger.greeting.receive(),
                false => Ok(None),
            };
            match response {
                Ok(Some(response)) => match stranger.admit(shared, &response) {
                    Ok(Some(guest)) => match self.restock() {
                        Ok(()) => self.hear_verdict(shared, guest),
                        Err(cause) => guest.link.fail(Ending::lost(format_args!(
                            "cannot accept its connection: {cause}"
                        ))),
                    },
                    Ok(None) => {}
                    Err(error) => shared
                        .host
                        .log(Level::Debug, &format!("dropped a call: {error}")),
                },
                Ok(None) if stranger.since.elapsed() < shared.settings.timeout => {
                    self.strangers.push_back(stranger);
                }
                _ => {}
            }
        }
        self.paused_until.take_if(|until| *until <= Instant::now());
        for index in 0..self.listeners.len() {
            if ready.includes(&self.listeners[index]) {
                self.take_calls(shared, index);
            }
        }
    }

    fn take_calls(&mut self, shared: &Shared, listener: usize) {
        for _ in 0..MAX_STRANGERS {
            let crowded = self.strangers.len() >= MAX_STRANGERS;
            if crowded && self.strangers[0].since.elapsed() < GRACE {
                self.paused_until = Some(self.strangers[0].since + GRACE);
                return;
            }
            let socket = match sys::accept(&self.listeners[listener]) {
                Ok(Some(socket)) => socket,
                Ok(None) => return,
                Err(error) => {
                    self.make_room(error);
                    match self.paused_until {
                        Some(_) => return,
                        None => continue,
                    }
                }
            };
            self.failing_since = None;
            if crowded {
                self.strangers.pop_front();
            }
            self.strangers
                .extend(Stranger::challenge(socket, shared.settings.timeout));
        }
    }

    /// Accepting failed, most likely for want of descriptors.
    fn make_room(&mut self, error: io::Error) {
        let now = Instant::now();
        self.paused_until = Some(now + GRACE);
        // With no other place to give, a caller keeps the spare's for as long as a peer may need.
        let grace = if self.spare.is_ok() { GRACE } else { PATIENCE };
        (self.strangers).retain(|stranger| now - stranger.since < grace);
        if now - *self.failing_since.get_or_insert(now) > PATIENCE {
            // At once, before another thread takes the descriptor.
            if std::mem::replace(&mut self.spare, Err(error)).is_ok() {
                self.paused_until = None;
            }
        }
    }

    fn restock(&mut self) -> Result<(), &io::Error> {
        if self.spare.is_err() {
            self.spare = Bell::new();
        }
        self.spare.as_ref().map(drop)
    }

    fn hear_verdict(&mut self, shared: &Shared, mut guest: Guest) {
        match guest.greeting.verdict(guest.own_id, &guest.link) {
            Ok(None) if guest.link.is_connecting() => self.guests.push(guest),
            Ok(Some(true)) => shared.attach(&guest.link, guest.greeting.socket),
            _ => {}
        }
    }
}

impl Stranger {
    fn challenge(socket: Socket, timeout: Duration) -> io::Result<Self> {
        sys::tune(&socket, timeout)?;
        let (greeting, challenge) = (Greeting::new(socket), Challenge::new()?);
        greeting.send(&challenge)?;
        Ok(Self {
            greeting,
            challenge,
            since: Instant::now(),
        })
    }

    /// Checks the response, and answers it. A caller that is refused gets a proof that is wrong,
    /// so that it can tell this from being crowded out.
    fn admit(self, shared: &Shared, response: &Response) -> Result<Option<Guest>> {
        let own = shared.host.peer(shared.job.rank)?;
        let admitted = self.challenge.admit(own.key(), response);
        let Some((claim, proof)) = admitted.filter(|(claim, _)| claim.to.id() == own.id()) else {
            self.greeting.send(&Proof::default())?;
            return Err(
                io::Error::other("it lacks the job's key, or is for another process").into(),
            );
        };
        let peer = Endpoint {
            lpid: shared.host.lpid_of(claim.from.id())?,
            lane: claim.from.lane,
        };
        let link = shared.link_with(claim.to.lane, peer, claim.from.id())?;
        if claim.purpose == Purpose::Farewell as u64 {
            link.fail(Ending::Orderly);
            self.greeting.send(&proof)?;
            return Ok(None);
        }
        self.greeting.send(&proof)?;
        Ok(Some(Guest {
            greeting: self.greeting,
            link,
            own_id: own.id(),
        }))
    }
}
