//! A lane's ways to the inboxes that it sends to.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use mpid_api::{Endpoint, LaneId, PerEndpoint, Result};
use rustc_hash::FxHashMap;

use crate::Shared;
use crate::bell::BellName;
use crate::door::{Answer, Knock, Visitor};
use crate::inbox::Inbox;
use crate::ring::Ring;

/// How long a first send waits at a door. A live process answers far sooner.
const PATIENCE: Duration = Duration::from_millis(50);
/// How soon to ask again for a lane that is not open yet.
const RETRY: Duration = Duration::from_micros(100);
/// Faulting in a whole inbox pays for the few peers that a rank talks to most, not for hundreds.
const PREFAULTS: usize = 8;

/// The way to one inbox.
pub struct Route {
    pub ring: Ring,
    /// This lane's number there.
    pub sender: u32,
    /// Whether it has carried a payload that does not fit a slot.
    pub warm: bool,
    /// The length of the packet that last found it full, until there is room for that.
    pub refused: Option<usize>,
    pub inbox: Inbox,
    pub bell: BellName,
}

/// How far the making of a route has come.
pub enum Progress {
    Made,
    NotYet,
    /// The lane ended in an orderly way.
    Closed,
    /// Its process is no more.
    Gone,
}

#[derive(Default)]
pub struct Routes {
    made: PerEndpoint<Route>,
    attempts: FxHashMap<Endpoint, Attempt>,
    prefaults: usize,
}

enum Attempt {
    Knocking(Knock),
    TurnedAway(Instant),
}

impl Routes {
    #[inline(always)]
    pub fn get(&mut self, to: Endpoint) -> Option<&mut Route> {
        self.made.get_mut(to)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Endpoint, &mut Route)> {
        self.made.iter_mut()
    }

    /// Whether a send has been refused for want of a route.
    pub fn any_unmade(&self) -> bool {
        !self.attempts.is_empty()
    }

    pub fn remove(&mut self, to: Endpoint) {
        self.attempts.remove(&to);
        self.made.remove(to);
    }

    /// Gets a route ready for large payloads.
    #[cold]
    pub fn warm(&mut self, to: Endpoint) {
        let prefault = self.prefaults < PREFAULTS;
        self.prefaults += 1;
        if let Some(route) = self.get(to) {
            route.warm = true;
            if prefault {
                route.inbox.prefault();
            }
        }
    }

    /// Takes the making of a route from lane `from` as far as it can go now.
    pub fn make(&mut self, shared: &Shared, from: LaneId, to: Endpoint) -> Result<Progress> {
        let (own, token) = (
            shared.host.peer(shared.job.rank)?.id(),
            shared.token_of(to.lpid)?,
        );
        let visitor = Visitor {
            wants: to.lane.into(),
            token: shared.door.token(),
            job: own.job,
            rank: own.rank,
            lane: from,
        };
        match self.knock(visitor, BellName(token, to.lane), to) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(Progress::Gone),
            progress => progress.map_err(|cause| {
                mpid_api::Error::failed(format_args!(
                    "cannot reach a peer's shared memory: {cause}"
                ))
            }),
        }
    }

    fn knock(&mut self, visitor: Visitor, bell: BellName, to: Endpoint) -> io::Result<Progress> {
        let (mut knock, patience) = match self.attempts.remove(&to) {
            Some(Attempt::Knocking(knock)) => (knock, Duration::ZERO),
            Some(Attempt::TurnedAway(at)) if at.elapsed() < RETRY => {
                return Ok(self.later(to, Attempt::TurnedAway(at)));
            }
            _ => (Knock::new(bell.0, visitor)?, PATIENCE),
        };
        let (file, sender) = match knock.answer(patience)? {
            Some(Answer::Welcome(file, sender)) => (file, sender),
            Some(Answer::Unknown) => return Ok(self.later(to, Attempt::TurnedAway(Instant::now()))),
            Some(Answer::Closed) => return Ok(Progress::Closed),
            Some(Answer::Crowded) => return Err(io::Error::other("it has had too many senders")),
            None => return Ok(self.later(to, Attempt::Knocking(knock))),
        };
        let inbox = Inbox::map(file)?;
        inbox.presence(sender).arrive();
        let route = Route {
            ring: inbox.ring(),
            sender,
            warm: false,
            refused: None,
            inbox,
            bell,
        };
        self.made.insert(to, route);
        Ok(Progress::Made)
    }

    fn later(&mut self, to: Endpoint, attempt: Attempt) -> Progress {
        self.attempts.insert(to, attempt);
        Progress::NotYet
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.inbox.presence(self.sender).leave();
    }
}
