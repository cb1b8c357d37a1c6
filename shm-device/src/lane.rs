//! The lane: its own inbox, and routes to others'.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, slice};

use mpid_api::{
    Endpoint, Error, GlobalId, Header, Lane, LaneId, Packet, Payload, Result, Sent, Sleep, Target,
};

use crate::Shared;
use crate::bell::{Bell, BellName};
use crate::door::Room;
use crate::inbox::Inbox;
use crate::prefetch::{self, NextPacket, SHORT_PAYLOAD};
use crate::ring::{INLINE, MAX_PAYLOAD, Mark, Push, Reader, Rest};
use crate::roll::Roll;
use crate::route::{Progress, Routes};
use crate::tray::{LABELLED, Label};
use crate::watch::{End, Watch, death_of};

/// A lane that never sleeps looks at the clock once in this many empty polls.
const POLLS_PER_LOOK: u32 = 1024;
/// Nobody wakes a sender when there is room, so it sleeps for a share of the time that it has
/// been refused, within these bounds.
const NAPS: (Duration, Duration) = (Duration::from_micros(50), Duration::from_millis(10));

/// A lane of the shared-memory device.
pub struct ShmLane {
    reader: Reader,
    /// Who has sent to the inbox, by their numbers.
    senders: Vec<Option<(Endpoint, BellName)>>,
    routes: Routes,
    next_packet: NextPacket,
    empty_polls: u32,
    /// Whether a payload that does not fit a slot has come.
    warm: bool,
    /// The routes that have refused a packet.
    refusing: Vec<Endpoint>,
    napping_since: Option<Instant>,
    watch: Watch,
    roll: Roll,
    inbox: Inbox,
    bell: Bell,
    id: LaneId,
    shared: Arc<Shared>,
}

impl ShmLane {
    pub(crate) fn open(shared: Arc<Shared>, id: LaneId) -> io::Result<Self> {
        let file = Inbox::create()?;
        let (inbox, bell) = (
            Inbox::map(&file)?,
            Bell::new(BellName(shared.door.token(), id))?,
        );
        shared.door.rooms().insert(
            id.into(),
            Room {
                file: Some(file),
                ..Room::default()
            },
        );
        Ok(Self {
            // SAFETY: the inbox is new.
            reader: unsafe { Reader::new(inbox.ring()) },
            senders: Vec::new(),
            routes: Routes::default(),
            next_packet: NextPacket::UNKNOWN,
            empty_polls: 0,
            warm: false,
            refusing: Vec::new(),
            napping_since: None,
            watch: Watch::new(),
            roll: Roll::default(),
            inbox,
            bell,
            id,
            shared,
        })
    }

    /// Any send but that of a small packet on a route that is there.
    #[inline(never)]
    fn send_any(&mut self, to: Endpoint, header: Header, payload: Payload<'_>) -> Result<Sent> {
        if payload.len() > MAX_PAYLOAD {
            return Err(Error::failed(format_args!(
                "a payload of {} bytes is over the limit",
                payload.len()
            )));
        }
        let Some(route) = self.routes.get(to) else {
            return match self.make_route(to)? {
                Some(sent) => Ok(sent),
                None => self.send_any(to, header, payload),
            };
        };
        let (len, next) = (payload.len(), &mut self.next_packet);
        let push = if len > SHORT_PAYLOAD
            && let Some(push) = route.push_in_tray(&self.inbox, header, payload)
        {
            *next = NextPacket::UNKNOWN;
            push
        } else {
            let push = route.ring.push(route.sender, header, payload, next);
            if route.cold_for > 0 && len > INLINE {
                self.routes.warm(to, len);
            }
            push
        };
        match push {
            Push::Done => Ok(Sent::Gone),
            push => Ok(self.after_push(to, push, len)),
        }
    }

    /// A packet whose payload is in a tray, which this lane holds from now on.
    #[inline(never)]
    fn take_labelled(&mut self, mark: Mark) -> Result<Packet<'_>> {
        let from = self.sender(mark.sender() - LABELLED as usize)?;
        let (header, label) = self.reader.take(mark);
        let label = Label::decode(label).ok_or_else(overwritten)?;
        let (route, len) = (self.routes.get(from), label.len as usize);
        let start = match (label.is_at_home(), &route) {
            (true, _) => self.inbox.tray(label),
            (false, Some(route)) => route.inbox.tray(label),
            (false, None) => return Err(overwritten()),
        };
        prefetch::for_reading(start, SHORT_PAYLOAD);
        self.reader.expect_more();
        // With no way back yet, the tray goes unused.
        if let Some(route) = route {
            route.trays().gain(label.place, len);
        }
        Ok(Packet {
            from,
            header,
            // SAFETY: the label was checked, and its mark hands the bytes over.
            payload: unsafe { slice::from_raw_parts(start, len) },
        })
    }

    #[inline(always)]
    fn sender(&mut self, number: usize) -> Result<Endpoint> {
        match self.senders.get(number) {
            Some(Some((from, _))) => Ok(*from),
            _ => self.meet(number),
        }
    }

    fn after_push(&mut self, to: Endpoint, push: Push, len: usize) -> Sent {
        let route = self.routes.get(to).expect("it was just pushed to");
        if push == Push::Wake {
            self.bell.ring(route.bell);
        } else if !route.inbox.is_closed() {
            if route.refused.replace(len).is_none() {
                self.refusing.push(to);
            }
            return Sent::Full;
        }
        Sent::Gone
    }

    /// `None` if the route is there now, or else what becomes of a packet for it.
    #[cold]
    fn make_route(&mut self, to: Endpoint) -> Result<Option<Sent>> {
        if self.watch.end_of(to).is_none() {
            match self.routes.make(&self.shared, self.id, to)? {
                Progress::Made => return Ok(None),
                Progress::NotYet => return Ok(Some(Sent::Full)),
                Progress::Closed => self.watch.note(to, End::Orderly),
                Progress::Gone if self.left_in_order(to) => self.watch.note(to, End::Orderly),
                Progress::Gone => self.watch.note(to, End::Death),
            }
        }
        match self.watch.end_of(to) {
            Some(End::Death) => Err(death_of(to.lpid)),
            _ => Ok(Some(Sent::Gone)),
        }
    }

    /// Whether a process that is gone gave any sign that it meant to go.
    fn left_in_order(&mut self, peer: Endpoint) -> bool {
        let id = self.shared.host.peer(peer.lpid).map(|card| card.id()).ok();
        let said_farewell = |(number, visitor): (u32, &crate::door::Visitor)| {
            Some(GlobalId {
                job: visitor.job,
                rank: visitor.rank,
            }) == id
                && self.inbox.presence(number).has_left()
        };
        let visited = (0..)
            .zip(&self.shared.door.rooms()[&self.id.into()].visitors)
            .any(said_farewell);
        visited
            || self.shared.removed.lock().contains(&peer.lpid)
            || self
                .routes
                .iter_mut()
                .any(|(to, route)| to.lpid == peer.lpid && route.inbox.is_closed())
    }

    /// Finds out who is behind a sender's number.
    #[cold]
    fn meet(&mut self, number: usize) -> Result<Endpoint> {
        let visitor = self.shared.door.rooms()[&self.id.into()]
            .visitors
            .get(number)
            .copied();
        let visitor = visitor.ok_or_else(overwritten)?;
        let lpid = self.shared.host.lpid_of(GlobalId {
            job: visitor.job,
            rank: visitor.rank,
        })?;
        let from = Endpoint {
            lpid,
            lane: visitor.lane,
        };
        self.senders
            .resize(self.senders.len().max(number + 1), None);
        self.senders[number] = Some((from, BellName(visitor.token, visitor.lane)));
        Ok(from)
    }

    /// Looks for peers that have ended, if it is time. Gives how long until the next look.
    #[cold]
    fn look_around(&mut self) -> Duration {
        let due_in = self.watch.due_in();
        if !due_in.is_zero() {
            return due_in;
        }
        let visitors = || self.shared.door.rooms()[&self.id.into()].visitors.clone();
        self.roll.advance(&mut self.reader, &self.inbox, visitors);
        let removed = self.shared.removed.lock();
        let mut ended = Vec::new();
        for (to, route) in self.routes.iter_mut() {
            route.inbox.presence(route.sender).answer();
            self.watch.check(to, route.bell, || {
                route.inbox.is_closed() || removed.contains(&to.lpid)
            });
            ended.extend(self.watch.end_of(to).map(|_| to));
        }
        // Their last packets may be in their own trays.
        if self.reader.is_drained() {
            ended.into_iter().for_each(|to| self.routes.remove(to));
        }
        for (number, sender) in (0..).zip(&self.senders) {
            if let Some((from, bell)) = *sender
                && self.routes.get(from).is_none()
            {
                self.watch.check(from, bell, || {
                    self.inbox.presence(number).has_left() || removed.contains(&from.lpid)
                });
            }
        }
        due_in
    }

    /// Whether a route that refused a packet would now take it.
    fn room_has_come(&mut self) -> bool {
        let before = self.refusing.len();
        self.refusing.retain(|&to| {
            self.routes.get(to).is_some_and(|route| {
                route.refused = route
                    .refused
                    .filter(|&len| !route.ring.has_room(len) && !route.inbox.is_closed());
                route.refused.is_some()
            })
        });
        self.refusing.len() < before
    }
}

impl Lane for ShmLane {
    #[inline(always)]
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        if let Some(bytes) = payload.as_bytes()
            && let Some(route) = self.routes.get(to.endpoint)
            && route
                .ring
                .push_plain(route.sender, header, bytes, &mut self.next_packet)
        {
            return Ok(Sent::Gone);
        }
        self.send_any(to.endpoint, header, payload)
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        let Some(mark) = self.reader.ready() else {
            self.reader.watch_lines();
            // News is from an earlier look, so all that the dead peer sent has been read.
            if self.watch.has_news() {
                return self.watch.news().map_or(Ok(None), Err);
            }
            self.empty_polls = self.empty_polls.wrapping_add(1);
            if self.empty_polls.is_multiple_of(POLLS_PER_LOOK) {
                self.look_around();
            }
            return Ok(None);
        };
        let from = match self.senders.get(mark.sender()) {
            Some(Some((from, _))) => *from,
            _ if mark.sender() >= LABELLED as usize => return self.take_labelled(mark).map(Some),
            _ => self.meet(mark.sender())?,
        };
        if mark.len() > INLINE && !self.warm {
            self.warm = true;
            self.inbox.prefault();
        }
        let (header, payload) = self.reader.take(mark);
        self.next_packet.expect();
        Ok(Some(Packet {
            from,
            header,
            payload,
        }))
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        self.bell.silence();
        let mut timeout = self.look_around();
        let rest = self.reader.rest();
        if self.room_has_come() || self.watch.has_news() || matches!(rest, Rest::No) {
            self.napping_since = None;
            return Ok(Sleep::Busy);
        }
        if matches!(rest, Rest::Briefly) || !self.refusing.is_empty() || self.routes.any_unmade() {
            let napped = self
                .napping_since
                .get_or_insert_with(Instant::now)
                .elapsed();
            timeout = timeout.min((napped / 16).clamp(NAPS.0, NAPS.1));
        } else {
            self.napping_since = None;
        }
        Ok(Sleep::Until {
            readable: self.bell.descriptor(),
            timeout_micros: timeout.as_micros().try_into().unwrap_or(u32::MAX),
        })
    }
}

fn overwritten() -> Error {
    Error::failed("the inbox has been overwritten")
}

impl Drop for ShmLane {
    /// The routes say their farewells as they are dropped, which is before the bell goes.
    fn drop(&mut self) {
        self.inbox.close();
        self.shared
            .door
            .rooms()
            .insert(self.id.into(), Room::default());
    }
}
