//! All of MPI's semantics, over any device.

pub mod attribute;
pub mod collective;
pub mod comm;
pub mod datatype;
pub mod dynamic;
pub mod engine;
pub mod errhandler;
pub mod error;
pub mod group;
pub mod info;
pub mod io;
pub mod memory;
pub mod op;
pub mod p2p;
pub mod request;
pub mod rma;
pub mod session;
pub mod settings;
pub mod shmem;
pub mod sync;
pub mod topology;
pub mod watch;

pub use error::{Error, ErrorClass, Result};
