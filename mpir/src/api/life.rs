//! Joining the job and leaving it, in good order or otherwise.

use std::ffi::c_void;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mpid_api::{Plugin, PluginRef};
use mpir_pmi::discovery::TREE_VARIABLE;

use super::{Comm, orphans};
use crate::comm::{Process, ThreadLevel, World};
use crate::engine::{self, Config, Engine};
use crate::watch::Call;
use crate::{Error, Result, ensure, error};

/// The status with which Rust ends a program that panics.
pub(super) const PANICKED: i32 = 101;
/// After a rank's death the launcher ends the job and says why, which the others' panics would bury.
const TIME_TO_NAME_THE_DEAD: Duration = Duration::from_secs(3);

/// Joins the job, and gives the communicator of all its ranks. A process does this once.
///
/// The devices are the plugins that were installed with `mpiexec`, and those that `MPIR_DEVICE` and
/// `MPIR_DEVICE_PATH` name. A program that must run with none installed uses [`Setup`].
///
/// Under a launcher, a panic on any thread now prints its message and ends the whole job.
/// Any threads may call the library at once: there is no thread level to ask for.
pub fn init() -> Result<&'static Comm> {
    Setup::new().init()
}

/// Waits for every rank to leave the job too. Operations fail from then on.
///
/// A process that exits with status 0 does this by itself. One that exits with another status, as
/// when `main` returns an error, ends the job instead: the other ranks may be waiting for it.
///
/// ```
/// # let world = mpir_local::setup().init()?;
/// mpir::finalize()?;
/// assert!(world.barrier().is_err());
/// # Ok::<(), mpir::Error>(())
/// ```
pub fn finalize() -> Result<()> {
    let (_call, job) = (enter("finalize")?, joined()?);
    ensure!(!HAS_LEFT.swap(true, Relaxed), Other, "{AFTER_THE_END}");
    orphans::while_driven(job.engine(), || job.engine().close())
}

/// Ends every rank of the job, which then has this exit status.
///
/// ```should_panic
/// # mpir_local::run(2, |world| {
/// if world.rank() == 1 {
///     mpir::abort(3);
/// }
/// # Ok(()) });
/// ```
pub fn abort(status: i32) -> ! {
    // There is nowhere to say that this failed.
    let _ = std::io::stdout().flush();
    end_job(status, format_args!("aborted with status {status}"))
}

/// Whether a launcher such as `mpiexec` started this process. Otherwise it is a job of one.
pub fn is_launched() -> bool {
    !matches!(engine::launcher(), Ok(None))
}

/// [`init`] with devices that are linked into the program.
///
/// They take the place of installed plugins of the same names, and `MPIR_DEVICE` chooses among all.
///
/// ```
/// # use mpir_devices::testing::MemoryDevice as MyDevice;
/// let world = mpir::Setup::new().device::<MyDevice>().init()?;
/// assert_eq!(world.size(), 1);
/// # Ok::<(), mpir::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Setup(Config);

impl Setup {
    /// A setup with no device of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hands over a device.
    pub fn device<D: Plugin>(mut self) -> Self {
        self.0.linked_devices.push(PluginRef::of::<D>());
        self
    }

    /// Joins the job, as [`init`] does.
    pub fn init(mut self) -> Result<&'static Comm> {
        static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
        let _call = enter("init")?;
        let is_first = !HAS_BEGUN.swap(true, Relaxed);
        ensure!(is_first, Other, "a process joins its job only once");
        let tree = std::env::var_os(TREE_VARIABLE);
        self.0.installed_devices = tree.map(|tree| Path::new(&tree).join("lib/mpir/devices"));
        let world = World::new(&Process::open(&self.0)?, ThreadLevel::Single)?;
        let job = JOB.get_or_init(|| Job {
            world: Comm::new(world.comm().clone()),
            alone: Comm::new(world.comm_self().clone()),
            pid: std::process::id(),
        });
        // SAFETY: the function takes no argument of ours, and lasts as long as the program.
        unsafe { on_exit(leave_at_exit, std::ptr::null_mut()) };
        if is_launched() {
            end_job_on_panic();
        }
        Ok(&job.world)
    }
}

pub(super) struct Job {
    world: Comm,
    pub alone: Comm,
    /// A forked child has another, and is no part of the job.
    pid: u32,
}

impl Job {
    pub fn engine(&self) -> &Arc<Engine> {
        self.world.raw.engine()
    }
}

static JOB: OnceLock<Job> = OnceLock::new();
static HAS_LEFT: AtomicBool = AtomicBool::new(false);
const AFTER_THE_END: &str = "this process has been finalized";

/// Begins a call that needs the job. Its name shows in reports of deadlocks, and in profiles.
#[inline(always)]
pub(super) fn enter(name: &'static str) -> Result<Call> {
    ensure!(!HAS_LEFT.load(Relaxed), Other, "{AFTER_THE_END}");
    Ok(Call::enter(name))
}

pub(super) fn joined() -> Result<&'static Job> {
    (JOB.get()).ok_or_else(|| error!(Other, "mpir::init has not been called"))
}

/// Says why on the standard error stream, and ends the job.
#[cold]
pub(super) fn end_job(status: i32, reason: impl Display) -> ! {
    let rank = JOB.get().map_or(0, |job| job.world.rank());
    say(format_args!("rank {rank}: {reason}"));
    match membership() {
        Some(job) => job.engine().abort(status),
        None => std::process::exit(status),
    }
}

/// Takes no lock: a thread that waits for a peer may be holding it.
fn say(text: impl Display) {
    // There is nowhere else to say that this failed.
    let _ = rustix::io::write(std::io::stderr(), format!("mpir: {text}\n").as_bytes());
}

/// The job, while this process is part of it.
fn membership() -> Option<&'static Job> {
    (JOB.get()).filter(|job| job.pid == std::process::id() && !HAS_LEFT.load(Relaxed))
}

/// Unwinding is not enough: the thread may not be the main one, and a drop may wait for a peer.
fn end_job_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if Error::may_follow_a_death() && membership().is_some() {
            std::thread::sleep(TIME_TO_NAME_THE_DEAD);
        }
        report(panic);
        if membership().is_some() {
            // A test harness holds back what the first hook printed.
            let message = panic.payload_as_str().unwrap_or("no message");
            end_job(PANICKED, format_args!("panicked: {message}"));
        }
    }));
}

unsafe extern "C" {
    /// Like `atexit`, but the function is told the exit status.
    fn on_exit(function: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
}

extern "C" fn leave_at_exit(status: i32, _: *mut c_void) {
    if status == 0
        && membership().is_some()
        && let Err(error) = finalize()
    {
        say(format_args!("cannot finalize: {error}"));
        // SAFETY: `_exit` has no preconditions, and `exit` must not be entered again.
        unsafe { libc::_exit(1) }
    }
}
