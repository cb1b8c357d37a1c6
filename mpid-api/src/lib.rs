//! The stable interface between mpir and its device plugins.
//!
//! A device moves bytes between processes and knows nothing of MPI. To write one, implement
//! [`Plugin`], [`Device`] and [`Lane`], and call [`export_device!`] in a `cdylib`.
//!
//! The types that cross the plugin boundary never change within version 1. A new ability is a
//! new [`extension`], which has a name and a layout check of its own.

pub mod abi;
pub mod extension;
pub mod network;
pub mod prefetch;

mod copy;
mod description;
mod device;
mod error;
mod host;
mod lane;
mod payload;
mod per_endpoint;
mod table;
mod thread;
mod trays;

pub use abi::{DeviceBox, LaneBox, PluginRef};
pub use copy::{OUTWARD_LEAST, copy_bytes, copy_outward};
pub use description::{Description, Reach, Setting};
pub use device::{Audience, Device, Limits, Plugin};
pub use error::{Error, Result};
pub use host::{GlobalId, Host, HostServices, Job, Key, Level, Lpid, Peer};
pub use lane::{Endpoint, Header, Lane, LaneId, Packet, Sent, Sleep, Target};
pub use payload::Payload;
pub use per_endpoint::PerEndpoint;
pub use table::{CompactTable, IndexRange, Vcrt};
pub use thread::spawn_without_signals;
pub use trays::Trays;
