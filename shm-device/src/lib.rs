//! The device for processes on one host.
//!
//! Each lane has one [inbox](inbox) in anonymous shared memory, into which all its senders write.
//! So a process's memory and the cost of its idle poll do not depend on how many peers it has.
//! Senders get an inbox's descriptor at its owner's [door].

mod bell;
mod door;
mod inbox;
mod lane;
mod memory;
mod parts;
mod prefetch;
mod regions;
mod ring;
mod roll;
mod route;
mod tray;
mod watch;

use std::sync::Arc;

use mpid_api::extension::{Extension, Offer, SharedMemoryBox};
use mpid_api::{
    Audience, Description, Device, Error, Host, Job, LaneId, Limits, Lpid, Plugin, Reach, Result,
};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use door::{Door, Token};
pub use lane::ShmLane;

#[cfg(feature = "plugin")]
mpid_api::export_device!(ShmDevice);

const MAX_LANES: LaneId = 64;

const LIMITS: Limits = Limits {
    max_payload: ring::MAX_PAYLOAD as u32,
    min_piece: 16 << 10,
    eager: 256 << 10,
};

/// The shared-memory device.
pub struct ShmDevice(Arc<Shared>);

/// What the device's lanes and regions have in common.
struct Shared {
    job: Job,
    host: Host,
    door: Door,
    /// Peers whose end is no loss.
    removed: Mutex<FxHashSet<Lpid>>,
}

impl Shared {
    fn token_of(&self, peer: Lpid) -> Result<Token> {
        let card = self.host.peer(peer)?;
        let bytes = card.address().try_into();
        bytes
            .map(Token::from_le_bytes)
            .map_err(|_| Error::failed(format_args!("{} has no shared-memory address", card.id())))
    }
}

impl Plugin for ShmDevice {
    fn describe() -> Description {
        Description::new(
            "shm",
            "Shared memory between processes on one host",
            Reach::Host,
            100,
        )
        .with_extension(SharedMemoryBox::NAME)
    }

    fn open(job: Job, host: Host) -> Result<Self> {
        // Failing here rather than with the first lane lets another device step in.
        memory::check_allowed(inbox::Inbox::size())?;
        let door = Door::open()
            .map_err(|cause| Error::failed(format_args!("cannot open a local socket: {cause}")))?;
        Ok(Self(Arc::new(Shared {
            job,
            host,
            door,
            removed: Mutex::default(),
        })))
    }
}

impl Device for ShmDevice {
    type Lane = ShmLane;

    fn address(&self, _audience: Audience) -> Result<Vec<u8>> {
        Ok(self.0.door.token().to_le_bytes().into())
    }

    fn max_lanes(&self) -> LaneId {
        MAX_LANES
    }

    fn limits(&self, _peer: Lpid) -> Result<Limits> {
        Ok(LIMITS)
    }

    fn open_lane(&self, id: LaneId) -> Result<ShmLane> {
        ShmLane::open(Arc::clone(&self.0), id).map_err(|cause| {
            Error::failed(format_args!(
                "cannot make shared memory for a lane: {cause}"
            ))
        })
    }

    fn add_peer(&self, peer: Lpid) -> Result<()> {
        self.0.removed.lock().remove(&peer);
        Ok(())
    }

    fn remove_peer(&self, peer: Lpid) {
        self.0.removed.lock().insert(peer);
    }

    fn extension(&self, name: &str) -> Option<Offer> {
        let regions = || SharedMemoryBox::new(regions::Regions(Arc::clone(&self.0)));
        (name == SharedMemoryBox::NAME).then(|| Offer::new(regions()))
    }
}
