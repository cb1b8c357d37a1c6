//! MPI for Rust, in Rust: no C library, `libclang` or `bindgen` to install.
//!
//! ```
//! use mpir::Sum;
//!
//! fn main() -> mpir::Result<()> {
//!     let world = mpir_local::setup().init()?;
//!     let (rank, size) = (world.rank(), world.size());
//!
//!     let mut heard = 0;
//!     world.send_recv(&rank, (rank + 1) % size, &mut heard, mpir::Any, 0)?;
//!     assert_eq!(world.combine(heard, Sum)?, size * (size - 1) / 2);
//!     Ok(())
//! }
//! ```
//!
//! Alone, that is a job of one; `mpiexec -n 4 PROGRAM` makes it one of four. The crate `mpir-local`
//! links a device in, and can launch ranks with nothing installed, for `cargo run` and `cargo test`.
//!
//! | To | See |
//! |---|---|
//! | Join and leave a job | [`init`], [`Setup`], [`finalize`] |
//! | Send, receive and take part in collectives | [`Comm`] |
//! | Describe data | [`Data`], [`trait@Plain`], [`Layout`] |
//! | Reduce | [`Operator`] |
//! | Go on meanwhile, or `.await` | [`Comm::scope`], [`Start`], [`Request`] |
//! | Arrange ranks | [`Group`], [`Grid`], [`Comm::graph`] |
//! | Use threads | [`Comm`], [`Stream`] |
//! | Reach other ranks' memory | [`Window`] |
//! | Share a file | [`File`] |

mod api;

/// The engine: all of MPI's semantics, over any device. Its safe functions trust their callers as C
/// does, so only the feature `unsafe-engine` lets another crate reach it.
#[path = ""]
#[cfg_attr(not(feature = "unsafe-engine"), allow(dead_code, unused_imports))]
mod insides {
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
}

pub use api::*;
#[doc(inline)]
pub use insides::error::{Error, ErrorClass, Result};
#[cfg(feature = "unsafe-engine")]
#[doc(hidden)]
pub use insides::*;
#[cfg(not(feature = "unsafe-engine"))]
use insides::*;
/// Implements [`trait@Plain`] for a struct whose fields are all plain.
pub use mpir_macros::Plain;
