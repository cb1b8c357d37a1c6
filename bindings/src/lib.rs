//! MPI's C interface: translate, check, call. `README.md` says how to add a function.

#![allow(
    non_snake_case,
    non_camel_case_types,
    clippy::too_many_arguments,
    reason = "names and parameters are the standard's"
)]

mod abi;
mod boundary;
mod calls;
mod codes;
#[cfg(not(standard_abi))]
mod fortran;
mod handle;
mod kinds;
#[cfg(not(standard_abi))]
mod shmem;
mod streams;
mod tools;
#[cfg(not(standard_abi))]
mod variables;
mod world;

/// What declarations are written with.
mod prelude {
    pub use mpir::comm::{Comm, Stream};
    pub use mpir::datatype::Datatype;
    pub use mpir::group::Group;
    pub use mpir::op::Op;
    pub use mpir::request::Request;
    pub use mpir::rma::Window as Win;
    pub use mpir::session::Session;
    pub use mpir::{Error, ensure, error};

    pub use crate::boundary::{Blamed, succeeded};
    pub use crate::calls::file::File;
    pub use crate::handle::*;
    pub use crate::kinds::*;
    pub(crate) use crate::{abi, handle, world};

    /// What most bodies return.
    pub type Result<T = (), E = Error> = std::result::Result<T, E>;
}

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    unused_unsafe,
    reason = "generated"
)]
mod exports {
    use mpir::ErrorClass;
    use mpir::watch::is_profiling;

    use crate::abi::Word;
    use crate::boundary::{Call, Owner, boundary};
    use crate::calls;
    use crate::prelude::*;

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
