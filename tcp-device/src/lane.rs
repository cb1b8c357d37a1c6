//! A lane: decides when packets leave, and takes turns among its links for those that arrive.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use mpid_api::extension::{BulkBox, Extension, Offer};
use mpid_api::{
    Endpoint, Error, Header, Lane, LaneId, Packet, Payload, Result, Sent, Sleep, Target,
};
use rustc_hash::FxHashMap;

use crate::bulk::TcpBulk;
use crate::burst::Burst;
use crate::closing;
use crate::frame::MAX_PAYLOAD;
use crate::link::{BATCH, Ending, Link};
use crate::mailbox::{Mailbox, News};
use crate::reader::{Arrival, Reader};
use crate::readiness::{Interest, Readiness};
use crate::shared::Shared;

/// Up to this many sockets, trying each is quicker than asking epoll.
const FEW_SOCKETS: usize = 4;

/// After this many packets with no sleep, a lane with few sockets takes them out of epoll again.
const BUSY_PACKETS: u32 = 32;

/// Nothing wakes a sleeper when the kernel has sent its last byte, so it looks this often.
const FLUSH_MICROS: u32 = 1000;

/// A lane of the TCP device.
pub struct TcpLane {
    id: LaneId,
    shared: Arc<Shared>,
    mailbox: Arc<Mailbox>,
    readiness: Readiness,
    ways: Vec<Way>,
    way_to: FxHashMap<Endpoint, usize>,
    /// The ways that have a socket.
    connected: Vec<usize>,
    /// The ways that were sent on since the last poll, and so may hold packets.
    used: Vec<usize>,
    /// The ways whose outbox or kernel may hold something unsent.
    unflushed: Vec<usize>,
    /// The ways that have yet to take their turn in this round. The last one is taking it.
    round: Vec<usize>,
    /// Whether the way that is taking its turn has read its socket.
    has_read: bool,
    news: VecDeque<News>,
    /// The payload of the last letter that was yielded.
    letter: Vec<u8>,
    /// While this is not 0, the sockets stay in the epoll set for the sake of sleepers.
    packets_until_busy: u32,
    /// Whether the last `flush` answered false.
    flushing: bool,
    /// How many packets of a promised pair are still to come.
    pair_left: u8,
}

/// What only the lane knows of a link.
struct Way {
    link: Arc<Link>,
    reader: Option<Reader>,
    interest: Interest,
    /// Whether its outbox may have something.
    unwritten: bool,
    /// Whether it is in `TcpLane::unflushed`.
    unflushed: bool,
    /// Whether it is in `TcpLane::used`.
    used: bool,
    burst: Burst,
}

impl TcpLane {
    pub(crate) fn open(shared: Arc<Shared>, id: LaneId) -> Result<Self> {
        Ok(Self {
            id,
            mailbox: shared.mailbox(id)?.clone(),
            shared,
            readiness: Readiness::new()?,
            ways: Vec::new(),
            way_to: FxHashMap::default(),
            connected: Vec::new(),
            used: Vec::new(),
            unflushed: Vec::new(),
            round: Vec::new(),
            has_read: false,
            news: VecDeque::new(),
            letter: Vec::new(),
            packets_until_busy: 0,
            flushing: false,
            pair_left: 0,
        })
    }

    #[inline]
    fn way_to(&mut self, peer: Endpoint) -> Result<usize> {
        match self.way_to.get(&peer) {
            Some(&index) => Ok(index),
            None => self.add_way(peer),
        }
    }

    #[cold]
    fn add_way(&mut self, peer: Endpoint) -> Result<usize> {
        self.ways.push(Way {
            link: self.shared.link_to(self.id, peer)?,
            reader: None,
            interest: Interest::None,
            unwritten: false,
            unflushed: false,
            used: false,
            burst: Burst::default(),
        });
        self.way_to.insert(peer, self.ways.len() - 1);
        Ok(self.ways.len() - 1)
    }

    /// Ends the bursts, and writes what they hold.
    #[inline]
    fn write_held(&mut self) -> Result<()> {
        self.pair_left = 0;
        while let Some(index) = self.used.pop() {
            let way = &mut self.ways[index];
            way.used = false;
            way.burst.end(Instant::now);
            if way.unwritten {
                self.write(index)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, index: usize) -> Result<()> {
        let way = &mut self.ways[index];
        way.unwritten = !way.link.write() && !way.link.has_failed();
        self.update_interest(index)
    }

    fn uses_epoll(&self) -> bool {
        self.packets_until_busy > 0 || self.connected.len() > FEW_SOCKETS
    }

    fn update_interest(&mut self, index: usize) -> Result<()> {
        let interest = match (self.uses_epoll(), self.ways[index].unwritten) {
            (false, _) => Interest::None,
            (true, false) => Interest::Read,
            (true, true) => Interest::ReadAndWrite,
        };
        self.set_interest(index, interest)
    }

    fn set_interest(&mut self, index: usize, interest: Interest) -> Result<()> {
        let way = &mut self.ways[index];
        if let Some(reader) = way.reader.as_ref().filter(|_| way.interest != interest) {
            (self.readiness).change(&reader.socket, index, way.interest, interest)?;
            way.interest = interest;
        }
        Ok(())
    }

    /// Makes a change that may move all the sockets into the epoll set or out of it.
    fn reconsider_epoll(&mut self, change: impl FnOnce(&mut Self)) -> Result<()> {
        let used_epoll = self.uses_epoll();
        change(self);
        if self.uses_epoll() == used_epoll {
            return Ok(());
        }
        (0..self.connected.len()).try_for_each(|at| self.update_interest(self.connected[at]))
    }

    /// Catches up with what another thread, or the bulk extension, did to a link.
    fn review(&mut self, peer: Endpoint) -> Result<()> {
        let index = self.way_to(peer)?;
        let way = &mut self.ways[index];
        enlist(index, &mut way.unflushed, &mut self.unflushed);
        if way.reader.is_none() {
            // In this order, since a link that has failed gets no socket afterwards.
            let failed = way.link.has_failed();
            way.reader = way.link.socket().map(Reader::new);
            if way.reader.is_some() {
                self.reconsider_epoll(|lane| lane.connected.push(index))?;
            } else if failed {
                return self.conclude(index, Ending::lost("it was never connected"));
            }
        }
        self.write(index)
    }

    #[cold]
    fn conclude(&mut self, index: usize, ending: Ending) -> Result<()> {
        self.set_interest(index, Interest::None)?;
        let way = &mut self.ways[index];
        way.reader = None;
        let (peer, loss) = (way.link.peer.lpid, way.link.conclude(ending));
        self.reconsider_epoll(|lane| lane.connected.retain(|&other| other != index))?;
        match loss {
            Some(loss) if !self.shared.removed.lock().contains(&peer) => Err(loss),
            _ => Ok(()),
        }
    }

    /// Gathers what may have something: the mailbox and the sockets.
    #[inline]
    fn begin_round(&mut self) -> Result<()> {
        if self.mailbox.has_news() {
            self.mailbox.collect(&mut self.news);
        }
        if self.connected.len() > FEW_SOCKETS {
            self.readiness.collect(&mut self.round)?;
        } else {
            self.round.extend(self.connected.iter().copied());
        }
        Ok(())
    }

    /// Goes on with the turn of a way: one write, one read, and the packets that the read brought.
    #[inline]
    fn take_turn(&mut self, index: usize) -> Result<Option<Arrival>> {
        if !self.has_read && self.ways[index].unwritten {
            self.write(index)?;
        }
        let Way { link, reader, .. } = &mut self.ways[index];
        let arrival = match reader {
            None => Ok(None),
            Some(reader) if self.has_read => reader.buffered(link),
            Some(reader) => reader.read(link),
        };
        self.has_read = matches!(arrival, Ok(Some(_)));
        if !self.has_read {
            self.round.pop();
        }
        arrival.or_else(|ending| self.conclude(index, ending).map(|()| None))
    }

    #[inline]
    fn yield_arrival(&mut self, index: usize, arrival: Arrival) -> Result<Option<Packet<'_>>> {
        if self.packets_until_busy > 0 {
            self.reconsider_epoll(|lane| lane.packets_until_busy -= 1)?;
        }
        let way = &mut self.ways[index];
        Ok(way.reader.as_mut().map(|reader| Packet {
            from: way.link.peer,
            header: arrival.header,
            payload: reader.payload(arrival.len),
        }))
    }
}

impl Lane for TcpLane {
    #[inline]
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        if payload.len() > MAX_PAYLOAD {
            let message = format_args!("a payload of {} bytes is too large", payload.len());
            return Err(Error::failed(message));
        }
        let Endpoint { lpid, lane } = to.endpoint;
        if lpid == self.shared.job.rank {
            let (mailbox, lane) = (self.shared.mailbox(lane)?, self.id);
            return Ok(mailbox.try_send(&self.mailbox, Endpoint { lpid, lane }, header, payload));
        }
        let index = self.way_to(to.endpoint)?;
        let way = &mut self.ways[index];
        let pair_left = self.pair_left;
        self.pair_left = pair_left.saturating_sub(1);
        let holds = way.burst.holds_next(Instant::now);
        let in_burst = holds || pair_left == 2;
        let sent = (way.link).try_send(header, payload, in_burst, &self.shared.reminders)?;
        way.unwritten |= sent != Sent::Gone;
        if payload.len() >= BATCH {
            // What follows a large packet may be the rest of its message, which the peer awaits.
            way.burst.end(Instant::now);
        } else if sent == Sent::Gone || !holds {
            way.burst.resume(Instant::now());
        }
        enlist(index, &mut way.unflushed, &mut self.unflushed);
        enlist(index, &mut way.used, &mut self.used);
        if pair_left == 1 {
            self.write_held()?;
            if sent == Sent::Held && !self.ways[index].unwritten {
                return Ok(Sent::Gone);
            }
        }
        Ok(sent)
    }

    fn pair_next(&mut self, _peer: Endpoint) {
        self.pair_left = 2;
    }

    #[inline]
    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        self.write_held()?;
        let mut began_round = false;
        loop {
            if let Some(news) = self.news.pop_front() {
                match news {
                    News::Link(peer) => self.review(peer)?,
                    News::Letter {
                        from,
                        header,
                        payload,
                    } => {
                        self.letter = payload;
                        let payload = &self.letter;
                        return Ok(Some(Packet {
                            from,
                            header,
                            payload,
                        }));
                    }
                }
            } else if let Some(&index) = self.round.last() {
                if let Some(arrival) = self.take_turn(index)? {
                    return self.yield_arrival(index, arrival);
                }
            } else if std::mem::replace(&mut began_round, true) {
                return Ok(None);
            } else {
                self.begin_round()?;
            }
        }
    }

    fn flush(&mut self) -> Result<bool> {
        self.write_held()?;
        self.unflushed.retain(|&index| {
            let way = &mut self.ways[index];
            way.unflushed = !way.link.flush();
            way.unflushed
        });
        self.flushing = !self.unflushed.is_empty();
        Ok(!self.flushing)
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        self.write_held()?;
        let in_round = !self.round.is_empty() || !self.news.is_empty();
        if in_round || !self.mailbox.prepare_sleep(&self.readiness.bell) {
            return Ok(Sleep::Busy);
        }
        self.reconsider_epoll(|lane| lane.packets_until_busy = BUSY_PACKETS)?;
        if self.flushing && self.flush()? {
            return Ok(Sleep::Busy);
        }
        Ok(Sleep::Until {
            readable: self.readiness.descriptor(),
            timeout_micros: if self.flushing {
                FLUSH_MICROS
            } else {
                u32::MAX
            },
        })
    }

    fn extension(&mut self, name: &str) -> Option<Offer> {
        (name == BulkBox::NAME).then(|| {
            let (shared, lane) = (self.shared.clone(), self.id);
            Offer::new(BulkBox::new(TcpBulk { shared, lane }))
        })
    }
}

impl Drop for TcpLane {
    fn drop(&mut self) {
        closing::close(&self.shared, self.id..self.id + 1);
    }
}

#[inline]
fn enlist(index: usize, listed: &mut bool, list: &mut Vec<usize>) {
    if !std::mem::replace(listed, true) {
        list.push(index);
    }
}
