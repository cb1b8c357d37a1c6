//! What the ring is built from. The model in `../model` compiles the ring with parts of its own.

pub use std::cell::UnsafeCell;
pub use std::sync::atomic::AtomicU64;

pub const SLOTS: usize = 1024;
/// The receiver tells of room once in this many small packets, so that a sender that has caught
/// up with it does not write each line just after it was read.
pub const SLOTS_PER_RELEASE: u32 = 64;
