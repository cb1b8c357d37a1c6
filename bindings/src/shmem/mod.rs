//! OpenSHMEM's C interface: the untyped bodies that the routines of `shmem/routines.txt` call.
//!
//! Every pointer arrives as a `*mut u8`. An `unsafe` body relies on the program for what the
//! specification asks of its local memory. Any failure ends the job.

#![allow(
    improper_ctypes_definitions,
    reason = "bodies are `extern \"C\"` only so that symbols can jump to them"
)]

mod access;
mod atomic;
mod collective;
mod context;
mod library;
mod memory;
mod team;
mod watch;

use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

use mpir::{Error, Result, ensure};

use crate::{boundary, world};

/// A `shmem_team_t` or a `shmem_ctx_t`.
type Handle = isize;

/// `SHMEM_TEAM_INVALID` and `SHMEM_CTX_INVALID`.
const INVALID: Handle = 0;
/// What a routine returns when it declines. One that succeeds returns 0.
const DECLINED: i32 = -1;

/// The routine that was called, in one register, and with no relocation to slow the library's loading.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Name(*const c_char);

impl Name {
    #[inline(always)]
    const fn of(name: &'static CStr) -> Self {
        Self(name.as_ptr())
    }

    /// Runs the routine's body.
    #[inline(always)]
    fn run<T>(self, body: impl FnOnce() -> Result<T>) -> T {
        match panic::catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(value)) => value,
            Ok(Err(error)) => self.fail(error),
            Err(panic) => self.fail(boundary::panicked(panic)),
        }
    }

    /// The same for a routine that may wait for other PEs, which `--profile` times.
    #[inline(always)]
    fn run_timed<T>(self, body: impl FnOnce() -> Result<T>) -> T {
        let _timed = mpir::watch::is_profiling().then(|| self.time());
        self.run(body)
    }

    #[cold]
    #[inline(never)]
    fn time(self) -> Option<mpir::watch::Call> {
        // SAFETY: it came from a static string.
        let name = unsafe { CStr::from_ptr(self.0) };
        mpir::watch::Call::enter_outermost(name.to_str().ok()?)
    }

    #[cold]
    #[inline(never)]
    fn fail(self, error: Error) -> ! {
        // SAFETY: it came from a static string.
        let name = unsafe { CStr::from_ptr(self.0) };
        world::fail(1, &format!("{}: {error}", name.to_string_lossy()))
    }
}

/// Stores a result in the parameter called `name`.
///
/// # Safety
/// The address is null or a `T`'s.
unsafe fn store<T>(name: &str, address: *mut u8, value: T) -> Result<()> {
    check_given(name, address, 1)?;
    // SAFETY: the caller's promise.
    unsafe { address.cast::<T>().write_unaligned(value) };
    Ok(())
}

/// Only an empty array may be null.
#[inline(always)]
fn check_given(name: &str, address: *const u8, count: usize) -> Result<()> {
    ensure!(!address.is_null() || count == 0, Arg, "{name} is NULL");
    Ok(())
}

#[allow(dead_code, reason = "some are for programs alone")]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/shmem_constants.rs"));
}

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    unnecessary_transmutes,
    unused_unsafe,
    unused_variables,
    reason = "generated"
)]
mod exports {
    use std::ffi::c_char;
    use std::mem::transmute;

    use mpir::datatype::Predefined;
    use mpir::op::Builtin;
    use mpir::shmem::Patience::{Test, Wait};
    use mpir::shmem::{Atomic, Integer, Triplet};

    use super::access::{BLOCKING, DEFERRED};
    use super::collective::ActiveSet;
    use super::constants::CMP_NE;
    use super::context::DEFAULT;
    use super::team::WORLD;
    use super::watch::Ask;
    use super::watch::Values::{Each, Same};
    use super::*;

    /// It is passed as a vector of its size is.
    #[cfg(target_arch = "aarch64")]
    type LongDouble = std::arch::aarch64::uint8x16_t;
    /// Each symbol that takes or gives one moves it to or from this.
    #[cfg(target_arch = "x86_64")]
    type LongDouble = u128;

    include!(concat!(env!("OUT_DIR"), "/shmem_exports.rs"));
}
