//! A wrapper that makes other devices as awkward as the contract allows.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mpid_api::extension::Offer;
use mpid_api::{
    Description, Device, Endpoint, Error, Header, Host, Job, Lane, LaneId, Limits, Lpid, Packet,
    Payload, Plugin, PluginRef, Reach, Result, Sent, Sleep, Target,
};

use crate::{Candidate, Devices, Lanes, Selection};

/// How many packets a lane keeps back at most.
const MAX_DELAYED: usize = 16;
/// Keeps a waiter from spinning while the packets that wake it are held back.
const PAUSE: Duration = Duration::from_millis(1);

/// The device `unruly`. From a seed it shrinks limits, refuses sends, delays packets so that
/// those of different senders overtake each other, and hides extensions.
///
/// Even seeds hide every extension. Seeds 1 and 2 have the smallest limits, and each further two
/// have larger ones, up to 10.
pub struct Unruly<R> {
    inner: Devices,
    seed: u64,
    rank: u32,
    recipe: PhantomData<fn() -> R>,
}

/// What an [`Unruly`] wraps, and its seed. All ranks must have the same.
pub trait Recipe: 'static {
    /// The devices inside.
    fn selection() -> Result<Selection>;

    /// The seed.
    fn seed() -> Result<u64>;

    /// How long after its opening a lane begins to deliver.
    fn lag() -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

/// The recipe for a device that is linked in: `Unruly<Seeded<MemoryDevice, 1>>`.
pub struct Seeded<P, const SEED: u64>(PhantomData<P>);

/// A lane of an [`Unruly`].
pub struct UnrulyLane {
    inner: Lanes,
    seed: u64,
    rng: Rng,
    delayed: VecDeque<(Endpoint, Header, Vec<u8>)>,
    /// Waits behind the packets that came before it.
    error: Option<Error>,
    current: Vec<u8>,
    refused: bool,
    /// A thread may be asleep, and only a packet makes it prepare again.
    has_sleeper: bool,
    deaf_until: Instant,
}

impl<P: Plugin, const SEED: u64> Recipe for Seeded<P, SEED> {
    fn selection() -> Result<Selection> {
        Candidate::linked(PluginRef::of::<P>()).map(Selection::from)
    }

    fn seed() -> Result<u64> {
        Ok(SEED)
    }
}

impl<R: Recipe> Plugin for Unruly<R> {
    fn describe() -> Description {
        // A bad recipe is reported by `open`, which has a way to.
        let selection = R::selection().ok();
        let candidates = selection.iter().flat_map(Selection::candidates);
        let inner: Vec<_> = candidates.map(|inner| &inner.description).collect();
        let is_near = inner.iter().all(|inner| inner.reach() == Reach::Host);
        let reach = if is_near { Reach::Host } else { Reach::Network };
        let mut ours = Description::new("unruly", "Other devices at their most awkward", reach, 0);
        for setting in inner.iter().flat_map(|inner| inner.settings()) {
            ours = ours.with_setting(setting.name(), setting.default_value(), setting.help());
        }
        let extensions = inner.iter().flat_map(|inner| inner.extensions());
        let shown = R::seed().is_ok_and(shows_extensions);
        (extensions.filter(|_| shown)).fold(ours, Description::with_extension)
    }

    fn open(job: Job, host: Host) -> Result<Self> {
        Ok(Self {
            seed: R::seed()?,
            inner: R::selection()?.open(job, host)?,
            rank: job.rank,
            recipe: PhantomData,
        })
    }
}

impl<R: Recipe> Device for Unruly<R> {
    type Lane = UnrulyLane;

    forward_addressing!(|self| self.inner);
    forward_tables!(|self| self.inner);

    fn limits(&self, peer: Lpid) -> Result<Limits> {
        let (inner, most) = (self.inner.limits(peer)?, max_payload(self.seed));
        Ok(Limits {
            max_payload: inner.max_payload.min(most),
            min_piece: inner.min_piece.min(most),
            eager: inner.eager.min(most.saturating_mul(3)),
        })
    }

    fn open_lane(&self, id: LaneId) -> Result<UnrulyLane> {
        Ok(UnrulyLane {
            inner: self.inner.open_lane(id)?,
            seed: self.seed,
            rng: Rng::with_seed(self.seed ^ u64::from(self.rank) << 32 ^ u64::from(id) << 20),
            delayed: VecDeque::new(),
            error: None,
            current: Vec::new(),
            refused: false,
            has_sleeper: false,
            deaf_until: Instant::now() + R::lag()?,
        })
    }

    fn extension(&self, name: &str) -> Option<Offer> {
        shows_extensions(self.seed).then(|| self.inner.extension(name))?
    }
}

impl Lane for UnrulyLane {
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        if payload.len() > max_payload(self.seed) as usize {
            return Err(Error::failed("a payload is over the shrunken limit"));
        }
        if self.rng.u8(..8) == 0 {
            self.refused = true;
            return Ok(Sent::Full);
        }
        self.inner.try_send(to, header, payload)
    }

    fn pair_next(&mut self, peer: Endpoint) {
        self.inner.pair_next(peer);
    }

    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        if Instant::now() < self.deaf_until {
            return Ok(None);
        }
        self.gather();
        if self.delayed.is_empty() {
            return self.error.take().map_or(Ok(None), Err);
        }
        if !self.has_sleeper && self.rng.u8(..4) == 0 {
            return Ok(None);
        }
        self.has_sleeper = false;
        let sender = self.delayed[self.rng.usize(..self.delayed.len())].0;
        let oldest = self.delayed.iter().position(|packet| packet.0 == sender);
        let oldest = oldest.and_then(|index| self.delayed.remove(index));
        Ok(oldest.map(|(from, header, payload)| {
            self.current = payload;
            Packet {
                from,
                header,
                payload: &self.current,
            }
        }))
    }

    fn flush(&mut self) -> Result<bool> {
        self.inner.flush()
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        std::thread::sleep(PAUSE.min(self.deaf_until - Instant::now()));
        let sleep = self.inner.prepare_sleep()?;
        if std::mem::take(&mut self.refused) || !self.delayed.is_empty() || self.error.is_some() {
            return Ok(Sleep::Busy);
        }
        self.has_sleeper = true;
        Ok(sleep)
    }

    fn extension(&mut self, name: &str) -> Option<Offer> {
        shows_extensions(self.seed).then(|| self.inner.extension(name))?
    }
}

impl UnrulyLane {
    fn gather(&mut self) {
        while self.delayed.len() < MAX_DELAYED && self.error.is_none() {
            match self.inner.poll() {
                Ok(Some(new)) => {
                    let packet = (new.from, new.header, new.payload.to_vec());
                    self.delayed.push_back(packet);
                }
                Ok(None) => return,
                Err(error) => self.error = Some(error),
            }
        }
    }
}

fn shows_extensions(seed: u64) -> bool {
    seed % 2 == 1
}

fn max_payload(seed: u64) -> u32 {
    const SIZES: [u32; 5] = [Limits::MIN_PAYLOAD, 1001, 4096, 30_011, u32::MAX];
    SIZES[(seed.wrapping_sub(1) / 2 % 5) as usize]
}
