//! Watching a program: deadlock proofs and reports, `--check` and `--profile`.
//!
//! A thread that has been idle for a while registers its `stall`, named by its `call`. The engine's
//! helper is the process's `witness`: it tells the job's judge, by `post`, when nothing can move
//! here, and draws a `picture` on request. [`mpir_watch::Judge`] has the proof. The message path
//! takes no part in any of this.

mod call;
pub(crate) mod check;
mod picture;
mod post;
mod profile;
mod stack;
mod stall;
mod threads;
mod witness;

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use mpid_api::Lpid;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use slab::Slab;

use crate::engine::{Directory, Hub};
use crate::p2p::Context;
use crate::{Result, settings};
pub use call::Call;
pub(crate) use call::count_bytes;
pub(crate) use post::Mailbox;
use stall::Stall;
pub(crate) use stall::{Awaited, Stalled};
use witness::Witness;

/// Whether calls are being timed.
#[inline(always)]
pub fn is_profiling() -> bool {
    MODES.load(Relaxed) & PROFILING != 0
}

/// Gives the way to write out what the program has printed, for when its job is about to be ended.
pub fn flush_output_with(flush: fn()) {
    FLUSH.get_or_init(|| flush);
}

/// Work that may end a wait, though no other rank takes part in it. While one of these lives, the
/// process is not called deadlocked.
pub(crate) struct Pending(Arc<Watch>);

/// What an engine knows of its waits.
#[derive(Default)]
pub(crate) struct Watch {
    stalls: Mutex<Slab<Arc<Stall>>>,
    /// Counts what may end or change a wait, but for packets and plain memory.
    events: AtomicU64,
    pending: AtomicUsize,
    /// Whether it is waiting for the job's other ranks to start.
    pub is_meeting: AtomicBool,
    /// The connected processes of other jobs.
    guests: Mutex<BTreeSet<Lpid>>,
    names: Mutex<FxHashMap<Context, String>>,
    pub mailbox: Mailbox,
    witness: Mutex<Option<Witness>>,
}

static FLUSH: OnceLock<fn()> = OnceLock::new();
static MODES: AtomicU8 = AtomicU8::new(0);
const PROFILING: u8 = 1;
const CHECKING: u8 = 2;

/// Whether the program is being checked for mistakes.
#[inline(always)]
pub(crate) fn is_checking() -> bool {
    MODES.load(Relaxed) & CHECKING != 0
}

/// Whether it is being checked or timed.
#[inline(always)]
pub(crate) fn is_observed() -> bool {
    MODES.load(Relaxed) != 0
}

/// Turns on what the environment asks for, in a job of `size` ranks. The engine opens after this.
pub(crate) fn read_settings(size: usize) -> Result<()> {
    if settings::CHECK.choice(&["off", "on"])? == "on" {
        MODES.fetch_or(CHECKING, Relaxed);
    }
    let profile = settings::PROFILE.choice(&["off", "summary", "timeline"])?;
    if profile != "off" {
        profile::begin((profile == "timeline").then_some(size));
        MODES.fetch_or(PROFILING, Relaxed);
    }
    Ok(())
}

impl Watch {
    /// Has the helper speak for this process from now on.
    pub fn begin(&self, directory: &Arc<Directory>) -> Result<()> {
        *self.witness.lock() = Some(Witness::new(directory)?);
        Ok(())
    }

    /// The helper's turn, after it has served the channels.
    pub fn tend(&self, hub: &Hub) {
        if let Some(witness) = &mut *self.witness.lock() {
            witness.tend(hub);
        }
    }

    /// The process is about to wait for its job to finalize, until the result is dropped.
    pub fn finalize(self: &Arc<Self>, hub: &Hub, directory: &Directory) -> Stalled {
        if is_checking() {
            check::find_leaks(hub, directory);
        }
        if is_profiling() {
            profile::end(directory);
        }
        Stalled::new(self, Awaited::Finalize)
    }

    pub fn pending(self: &Arc<Self>) -> Pending {
        self.pending.fetch_add(1, SeqCst);
        Pending(Arc::clone(self))
    }

    pub fn set_guests(&self, guests: impl Iterator<Item = Lpid>) {
        *self.guests.lock() = guests.collect();
    }

    /// Names a communicator in reports, or with an empty name stops doing so.
    pub fn set_name(&self, context: Context, name: &str) {
        match name {
            "" => self.names.lock().remove(&context),
            name => self.names.lock().insert(context, name.into()),
        };
    }

    /// What reports call the object that `context` belongs to.
    pub fn name(&self, context: Context) -> String {
        let name = self.names.lock().get(&context.base()).cloned();
        name.unwrap_or_else(|| context.number())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.events.fetch_add(1, SeqCst);
        self.0.pending.fetch_sub(1, SeqCst);
    }
}

fn flush_output() {
    FLUSH.get().inspect(|flush| flush());
}

/// Writes a line to standard error in one piece.
fn say(text: &str) {
    // There is nowhere else to say that this failed.
    let _ = std::io::stderr().write_all(format!("mpir: {text}\n").as_bytes());
}

/// Ends the job over a fault of the program's.
fn condemn(directory: &Directory, report: &str) -> ! {
    flush_output();
    say(report);
    directory.bootstrap().abort(mpir_watch::FAULT_STATUS.into())
}
