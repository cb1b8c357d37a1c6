//! Noticing that a peer has died. Shared memory gives no sign of that, so a lane that is idle
//! tries its peers' bells now and then.

use std::time::{Duration, Instant};

use mpid_api::{Endpoint, Error, Lpid};
use rustc_hash::FxHashMap;

use crate::bell::BellName;

const INTERVAL: Duration = Duration::from_secs(1);
/// Rounds are further apart among many peers, or a host's probes would grow with their square.
const INTERVAL_PER_PEER: Duration = Duration::from_millis(30);

/// What a lane knows of its peers' ends.
pub struct Watch {
    last_round: Instant,
    /// How many peers it tried.
    tried: u32,
    ended: FxHashMap<Endpoint, End>,
    unreported: Vec<Lpid>,
}

/// How a remote lane ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Orderly,
    Death,
}

impl Watch {
    pub fn new() -> Self {
        Self {
            last_round: Instant::now(),
            tried: 0,
            ended: FxHashMap::default(),
            unreported: Vec::new(),
        }
    }

    /// How long until the next round. If that is now, the one after it is planned.
    pub fn due_in(&mut self) -> Duration {
        let now = Instant::now();
        let interval = INTERVAL.max(self.tried * INTERVAL_PER_PEER);
        let left = interval.saturating_sub(now - self.last_round);
        if left.is_zero() {
            (self.last_round, self.tried) = (now, 0);
        }
        left
    }

    /// Tries a peer's bell. `orderly` is asked afterwards, since a lane says so before it goes.
    pub fn check(&mut self, peer: Endpoint, bell: BellName, orderly: impl FnOnce() -> bool) {
        self.tried += 1;
        if !self.ended.contains_key(&peer) && bell.is_gone() {
            let end = if orderly() { End::Orderly } else { End::Death };
            self.unreported
                .extend((end == End::Death).then_some(peer.lpid));
            self.note(peer, end);
        }
    }

    pub fn note(&mut self, peer: Endpoint, end: End) {
        self.ended.insert(peer, end);
    }

    pub fn end_of(&self, peer: Endpoint) -> Option<End> {
        self.ended.get(&peer).copied()
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        !self.unreported.is_empty()
    }

    pub fn news(&mut self) -> Option<Error> {
        self.unreported.pop().map(death_of)
    }
}

pub fn death_of(peer: Lpid) -> Error {
    Error::peer_lost(peer, "its process ended without finalizing")
}
