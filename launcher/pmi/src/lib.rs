//! The protocols between a rank and its launcher: PMI-1's wire format, and the rank's side of both
//! PMI-1 and PMIx.
//!
//! A foreign launcher is sent plain PMI 1.1, one request at a time. Our own `mpiexec` also
//! understands `join`, which answers all the opening questions at once, and `store` and `leave`,
//! which are `put` and `finalize` with no reply. Either side may send it `watch` lines at any time.

mod client;
mod connection;
pub mod discovery;
mod error;
mod layout;
mod pmix;
mod secret;
mod spawn;
pub mod wire;

pub use client::Client;
pub use connection::WATCH_COMMAND;
pub use error::{Error, Result};
pub use layout::{HostLayout, LAYOUT_KEY};
pub use pmix::{PMIX_LIBRARY_VARIABLE, pmix_version};
pub use secret::JobSecret;
pub use spawn::{PARENT_ARGUMENT, SpawnCommand, SpawnRequest};
