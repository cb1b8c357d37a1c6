//! The device over the [`Network`]. It has no extension, so ranks of one host use messages too.

use std::thread::{self, ThreadId};

use mpid_api::{
    Audience, Description, Device, Endpoint, Header, Host, Job, Lane, LaneId, Limits, Lpid, Packet,
    Payload, Plugin, Reach, Result, Sent, Sleep, Target,
};

use crate::heap::uncounted;
use crate::network::{Letter, Network};

/// Every message of an operation is one packet.
const LONGEST: u32 = 1 << 20;

pub struct Counted(Job);

pub struct CountedLane {
    rank: Lpid,
    /// A helper's polls would make the rank look stuck, so they find nothing.
    owner: ThreadId,
    lent: Option<Letter>,
}

impl Plugin for Counted {
    fn describe() -> Description {
        Description::new("counted", "Threads of one process", Reach::Network, 1)
    }

    fn open(job: Job, _: Host) -> Result<Self> {
        Ok(Self(job))
    }
}

impl Device for Counted {
    type Lane = CountedLane;

    fn address(&self, _: Audience) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn max_lanes(&self) -> LaneId {
        1
    }

    fn limits(&self, _: Lpid) -> Result<Limits> {
        Ok(Limits {
            max_payload: LONGEST,
            min_piece: LONGEST,
            eager: LONGEST,
        })
    }

    fn open_lane(&self, _: LaneId) -> Result<CountedLane> {
        Ok(CountedLane {
            rank: self.0.rank,
            owner: thread::current().id(),
            lent: None,
        })
    }
}

impl CountedLane {
    fn is_owners(&self) -> bool {
        thread::current().id() == self.owner
    }
}

impl Lane for CountedLane {
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        uncounted(|| {
            let (lpid, lane) = (self.rank, 0);
            let mut letter = Letter {
                from: Endpoint { lpid, lane },
                header,
                payload: Vec::new(),
            };
            payload.append_to(&mut letter.payload);
            Network::lock().send(to.endpoint.lpid as usize, letter);
        });
        Ok(Sent::Gone)
    }

    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        if !self.is_owners() {
            return Ok(None);
        }
        uncounted(|| self.lent = Network::lock().poll(self.rank as usize));
        Ok(self.lent.as_ref().map(|letter| Packet {
            from: letter.from,
            header: letter.header,
            payload: &letter.payload,
        }))
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        let network = Network::lock();
        let bell = match self.is_owners() {
            true => network.bell(self.rank as usize),
            false => Some(network.silence()),
        };
        Ok(bell.map_or(Sleep::Busy, |readable| Sleep::Until {
            readable,
            timeout_micros: u32::MAX,
        }))
    }
}
