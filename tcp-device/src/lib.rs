//! The device that moves bytes over TCP.
//!
//! Each pair of lanes that talk has a `link`, with one socket. A `lane` reads and writes its
//! sockets itself. One `service` thread does what must not wait for the program to call: it
//! connects, accepts, and sends what a lane has left behind.

mod bulk;
mod burst;
mod closing;
mod dial;
mod frame;
mod handshake;
mod inbox;
mod lane;
mod link;
mod loan;
mod mailbox;
mod outbox;
mod reader;
mod readiness;
mod reception;
mod service;
mod settings;
mod shared;
mod sys;

use std::sync::Arc;

use mpid_api::extension::{BulkBox, Extension};
use mpid_api::{
    Audience, Description, Device, Host, Job, LaneId, Limits, Lpid, Plugin, Reach, Result, network,
};

pub use lane::TcpLane;
use service::Service;
use shared::Shared;

#[cfg(feature = "plugin")]
mpid_api::export_device!(TcpDevice);

/// The TCP device.
pub struct TcpDevice {
    shared: Arc<Shared>,
    _service: Service,
}

/// Low, so that any device made for the network at hand is preferred.
const PRIORITY: u32 = 10;

const MAX_LANES: LaneId = 64;

/// A write costs microseconds, so a message goes as one packet until a round trip is small beside
/// it.
const LIMITS: Limits = Limits {
    max_payload: frame::MAX_PAYLOAD as u32,
    min_piece: frame::MAX_PAYLOAD as u32,
    eager: frame::MAX_PAYLOAD as u32,
};

impl Plugin for TcpDevice {
    fn describe() -> Description {
        let summary = "TCP over IPv4 or IPv6";
        let description = Description::new("tcp", summary, Reach::Network, PRIORITY);
        settings::declare(description.with_extension(BulkBox::NAME))
    }

    fn open(job: Job, host: Host) -> Result<Self> {
        let shared = Arc::new(Shared::new(job, host)?);
        let _service = Service::start(shared.clone())?;
        Ok(Self { shared, _service })
    }
}

impl Device for TcpDevice {
    type Lane = TcpLane;

    fn address(&self, audience: Audience) -> Result<Vec<u8>> {
        let shared = &self.shared;
        let across_hosts = shared.job.spans_hosts || audience == Audience::Anyone;
        let ips = network::to_listen_on(across_hosts, shared.settings.interface.as_ref())?;
        let addresses = ips.into_iter().map(|ip| shared.listen(ip));
        Ok(network::encode(&addresses.collect::<Result<Vec<_>>>()?))
    }

    fn max_lanes(&self) -> LaneId {
        MAX_LANES
    }

    fn limits(&self, _peer: Lpid) -> Result<Limits> {
        Ok(LIMITS)
    }

    fn open_lane(&self, id: LaneId) -> Result<TcpLane> {
        TcpLane::open(self.shared.clone(), id)
    }

    fn add_peer(&self, peer: Lpid) -> Result<()> {
        self.shared.removed.lock().remove(&peer);
        Ok(())
    }

    fn remove_peer(&self, peer: Lpid) {
        self.shared.removed.lock().insert(peer);
    }
}

impl Drop for TcpDevice {
    fn drop(&mut self) {
        // Peers may have connected to lanes that were never opened, or are closed already.
        closing::close(&self.shared, 0..MAX_LANES);
    }
}
