//! The router's lane. While only the first child is in use, it adds one branch to a call.

use std::sync::Arc;

use mpid_api::extension::Offer;
use mpid_api::{
    Device, Endpoint, Header, Lane, LaneBox, LaneId, Lpid, Packet, Payload, Result, Sent, Sleep,
    Target,
};

use super::children::Children;
use super::later::Later;

/// The lanes of one number, one from each open device.
pub struct Lanes {
    /// Dropped before `first`, whose extension it holds.
    later: Box<Later>,
    first: LaneBox,
    direct: Lpid,
    children: Arc<Children>,
}

impl Lanes {
    pub(super) fn open(children: &Arc<Children>, id: LaneId) -> Result<Self> {
        let first = children.first.device.open_lane(id)?;
        Ok(Self {
            later: Box::new(Later::open(children, id)?),
            first,
            direct: children.direct,
            children: Arc::clone(children),
        })
    }
}

impl Lane for Lanes {
    #[inline(always)]
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        let later = match to.endpoint.lpid < self.direct {
            true => None,
            false => self.later.lane_to(to.endpoint.lpid)?,
        };
        let (lane, table, index) = match later {
            None => (&mut self.first, to.table, to.index),
            Some((lane, table)) => (lane, table, 0),
        };
        lane.try_send(Target { table, index, ..to }, header, payload)
    }

    fn pair_next(&mut self, peer: Endpoint) {
        match (peer.lpid >= self.direct).then(|| self.later.lane_to(peer.lpid)) {
            None | Some(Ok(None)) => self.first.pair_next(peer),
            Some(Ok(Some((lane, _)))) => lane.pair_next(peer),
            // The send meets the same failure.
            Some(Err(_)) => {}
        }
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        if self.children.later().is_none() {
            return self.first.poll();
        }
        // Taken apart, or the two results would meet in memory and slow the common one.
        let Some(Packet {
            from: Endpoint { lpid, lane },
            header: Header(first, second),
            payload,
        }) = self.later.poll(&mut self.first)?
        else {
            return Ok(None);
        };
        Ok(Some(Packet {
            from: Endpoint { lpid, lane },
            header: Header(first, second),
            payload,
        }))
    }

    fn flush(&mut self) -> Result<bool> {
        Ok(self.first.flush()? & self.later.flush()?)
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        if self.children.is_single() {
            return self.first.prepare_sleep();
        }
        self.later.prepare_sleep(&mut self.first)
    }

    fn extension(&mut self, name: &str) -> Option<Offer> {
        if self.children.is_single() {
            return self.first.extension(name);
        }
        self.later.extension(&mut self.first, name)
    }
}
