//! A lane's ways to the inboxes that it sends to.

use std::io::{self, ErrorKind};
use std::slice;
use std::time::{Duration, Instant};

use mpid_api::{Endpoint, Header, LaneId, Payload, PerEndpoint, Result, Trays, copy_outward};
use rustc_hash::FxHashMap;

use crate::Shared;
use crate::bell::BellName;
use crate::door::{Answer, Knock, Visitor};
use crate::inbox::Inbox;
use crate::prefetch::NextPacket;
use crate::ring::{Push, Ring};
use crate::tray::{LABELLED, Label};

/// How long a first send waits at a door. A live process answers far sooner.
const PATIENCE: Duration = Duration::from_millis(50);
/// How soon to ask again for a lane that is not open yet.
const RETRY: Duration = Duration::from_micros(100);
/// Faulting in a whole inbox pays for the few peers that a rank talks to most, not for hundreds.
const PREFAULTS: usize = 8;
/// Others pay for it once they have carried this much.
const HEAVY_USE: usize = 64 << 10;

/// The way to one inbox.
pub struct Route {
    pub ring: Ring,
    /// This lane's number there.
    pub sender: u32,
    /// The bytes that it has yet to carry outside slots before its inbox is faulted in whole.
    pub cold_for: usize,
    /// The length of the packet that last found it full, until there is room for that.
    pub refused: Option<usize>,
    /// What this lane holds for sending there; `None` until it has had a use for any.
    pub trays: Option<Trays>,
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

    /// Counts a payload of `len` bytes that a cold route has carried.
    #[cold]
    pub fn warm(&mut self, to: Endpoint, len: usize) {
        let Some(route) = self.made.get_mut(to) else {
            return;
        };
        route.cold_for = route.cold_for.saturating_sub(len);
        if route.cold_for == 0 || self.prefaults < PREFAULTS {
            (route.cold_for, self.prefaults) = (0, self.prefaults + 1);
            route.inbox.prefault();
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
            cold_for: HEAVY_USE,
            refused: None,
            trays: None,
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

impl Route {
    /// Sends a payload in a tray, if this lane, whose inbox is `own`, holds one that it fits.
    #[inline]
    pub fn push_in_tray(
        &mut self,
        own: &Inbox,
        header: Header,
        payload: Payload<'_>,
    ) -> Option<Push> {
        let len = payload.len();
        let label = Label {
            place: self.trays().spend(len)?,
            len: len as u32,
        };
        let mut push = Push::Full;
        if self.ring.prepare_slot() {
            let home = if label.is_at_home() { own } else { &self.inbox };
            // SAFETY: this lane holds the bytes, and has ended its loan of what was in them.
            let room = unsafe { slice::from_raw_parts_mut(home.tray(label), len) };
            match payload.as_bytes() {
                Some(bytes) => copy_outward(bytes, room),
                None => payload.write_to(room),
            }
            let (theirs, mut next) = (label.for_peer(), NextPacket::UNKNOWN);
            let theirs = Payload::bytes(bytemuck::bytes_of(&theirs));
            push = (self.ring).push(self.sender | LABELLED, header, theirs, &mut next);
        }
        if push == Push::Full {
            self.trays().gain(label.place, len);
        }
        Some(push)
    }

    #[inline]
    pub fn trays(&mut self) -> &mut Trays {
        (self.trays).get_or_insert_with(|| self.inbox.claim_trays())
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.inbox.presence(self.sender).leave();
    }
}
