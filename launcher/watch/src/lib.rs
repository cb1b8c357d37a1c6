//! Watching a job: what its ranks tell of their waits and calls, and what is made of that.
//!
//! Each rank sends [`Notice`]s to one [`Judge`], which is in `mpiexec` or else in rank 0, and
//! answers its [`Question`]s. Nothing here does I/O.

mod judge;
mod message;
mod picture;
pub mod profile;
mod report;
#[cfg(test)]
mod tests;

pub use judge::{Judge, Report};
pub use message::{Claim, Id, Notice, Question, decode, encode};
pub use picture::{Goal, Picture, Place, Role, Transfer, Wait};

/// The status of a job that is ended over a deadlock, or over a mistake that a check has found.
pub const FAULT_STATUS: u8 = 123;

/// The variable by which `mpiexec --check` tells the ranks.
pub const CHECK_VARIABLE: &str = "MPIR_CHECK";
/// The variable by which `mpiexec --profile` tells the ranks.
pub const PROFILE_VARIABLE: &str = "MPIR_PROFILE";
