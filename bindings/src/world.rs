//! The process's state: from Init to Finalize, and ending the job.

use std::ffi::{CStr, OsStr, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mpir::collective::{self, Collective};
use mpir::comm::{Comm, Process, ThreadLevel, World};
use mpir::datatype::{Datatype, Predefined};
use mpir::engine::{self, Config};
use mpir::group::Group;
use mpir::memory::Heap;
use mpir::p2p::Port;
use mpir::session::Session;
use mpir::{Result, error};
use parking_lot::Mutex;

use crate::abi;
use crate::calls::{buffered, dynamic};
use crate::handle::{Hints, Object, define};
use crate::streams::{self, stdout};

/// How far the program has come.
#[derive(Clone)]
pub enum Stage {
    Before,
    Running(Arc<World>),
    After,
}

/// The stage now.
pub fn stage() -> Stage {
    STAGE.lock().clone()
}

/// What `MPI_Init` made.
pub fn current() -> Result<Arc<World>> {
    match stage() {
        Stage::Running(world) => Ok(world),
        _ => Err(error!(Other, "{}", why_absent().unwrap_or_default())),
    }
}

/// Why there is no `MPI_COMM_WORLD`, if there is none.
pub fn why_absent() -> Option<&'static str> {
    match stage() {
        Stage::Before => Some("MPI_Init has not been called"),
        Stage::Running(_) => None,
        Stage::After => Some("MPI_Finalize has been called"),
    }
}

/// The body of `MPI_Init`.
pub fn init(level: ThreadLevel) -> Result<()> {
    match stage() {
        Stage::Before => {}
        Stage::Running(_) => return Err(error!(Other, "MPI is initialised already")),
        Stage::After => return current().map(drop),
    }
    let mut world = World::new(&process()?, level)?;
    dynamic::adopt(world.take_parent())?;
    define(abi::COMM_WORLD, world.comm().clone());
    define(abi::COMM_SELF, world.comm_self().clone());
    *STAGE.lock() = Stage::Running(Arc::new(world));
    Ok(())
}

/// The body of `MPI_Finalize`.
pub fn finalize() -> Result<()> {
    let world = current()?;
    world.finalize()?;
    for &named in Predefined::ALL {
        let datatype = Datatype::predefined(named);
        datatype.attributes().clear(datatype)?;
    }
    buffered::OF_PROCESS.detach(world.comm().port())?;
    if SESSIONS_PID.get().is_some() {
        collective::barrier().run(world.comm())?;
    } else {
        close()?;
        // Programs often leave these. They would keep the engine, in which valgrind then sees leaks.
        Comm::pool().remove_all();
        Group::pool().remove_all();
    }
    *STAGE.lock() = Stage::After;
    for comm in [world.comm(), world.comm_self()] {
        Comm::pool().remove(comm.id());
    }
    Ok(())
}

/// Where `MPI_Alloc_mem` allocates.
pub fn heap() -> Result<Arc<Heap>> {
    Ok(Arc::clone(MEMBERSHIP.lock().process()?.engine().heap()))
}

/// This process's part in its job, opened on first use.
pub fn process() -> Result<Process> {
    let mut membership = MEMBERSHIP.lock();
    if let Membership::Waiting = *membership {
        mpir::watch::flush_output_with(streams::flush_all);
        *membership = Membership::Joined(Process::open(&Config {
            installed_devices: library().map(|path| path.with_file_name("mpir/devices")),
            linked_devices: Vec::new(),
        })?);
        if engine::launcher()?.is_some() {
            write_lines_at_once();
        }
    }
    membership.process()
}

/// The same, for a call that needs `MPI_Init` or a session to have opened it.
pub fn joined() -> Result<Process> {
    MEMBERSHIP.lock().process()
}

/// As [`process`], for a session. Another may follow the last, so the process stays until it exits.
pub fn process_until_exit() -> Result<Process> {
    let process = process()?;
    SESSIONS_PID.get_or_init(|| {
        // SAFETY: the function lasts as long as the process, since the library is never unloaded.
        unsafe { on_exit(leave_at_exit, std::ptr::null_mut()) };
        std::process::id()
    });
    Ok(process)
}

/// A port for operations that belong to no communicator.
pub fn port() -> Result<Port> {
    MEMBERSHIP.lock().process()?.port()
}

/// Says why on the standard error stream, and ends the job with `status`.
pub fn abort(status: i32, reason: &str) -> ! {
    streams::flush_all();
    let launcher = engine::launcher().ok().flatten();
    let line = format!(
        "mpir: rank {}: {reason}\n",
        launcher.map_or(0, |it| it.rank())
    );
    // There is nowhere else to say that this failed.
    let _ = std::io::stderr().write_all(line.as_bytes());
    if let Some(launcher) = launcher.filter(|_| !matches!(*MEMBERSHIP.lock(), Membership::Left)) {
        launcher.abort(status);
    }
    // SAFETY: `_exit` has no preconditions. Exit handlers could call MPI again.
    unsafe { libc::_exit(status) }
}

/// [`abort`], for a fatal error. If a peer has died, the launcher is about to end the job and name
/// that peer, which a report from every other rank would only bury. So it gets time to.
pub fn fail(status: i32, reason: &str) -> ! {
    if mpir::Error::may_follow_a_death() && matches!(engine::launcher(), Ok(Some(_))) {
        streams::flush_all();
        std::thread::sleep(std::time::Duration::from_secs(3));
    }
    abort(status, reason)
}

/// The contents of `MPI_INFO_ENV`.
pub fn environment() -> Hints {
    let mut info = Hints::environment(std::env::args_os());
    let ranks = engine::launcher().map(|launcher| launcher.map_or(1, |it| it.size()));
    if let Ok(ranks) = ranks {
        info.set("maxprocs", ranks.to_string())
            .expect("it is short");
    }
    info
}

/// The value of `MPI_UNIVERSE_SIZE`.
pub fn universe_size() -> Option<i32> {
    engine::launcher().ok()??.universe_size()?.try_into().ok()
}

/// The value of `MPI_APPNUM`.
pub fn appnum() -> Option<i32> {
    engine::launcher().ok()??.appnum().try_into().ok()
}

static STAGE: Mutex<Stage> = Mutex::new(Stage::Before);
static MEMBERSHIP: Mutex<Membership> = Mutex::new(Membership::Waiting);
/// The id of the process that opened a session, if one has been opened. A forked child has another.
static SESSIONS_PID: OnceLock<u32> = OnceLock::new();

/// A process joins its job once, for Init and all sessions.
enum Membership {
    Waiting,
    Joined(Process),
    Left,
}

impl Membership {
    fn process(&self) -> Result<Process> {
        match self {
            Self::Waiting => Err(error!(Other, "MPI_Init has not been called")),
            Self::Joined(process) => Ok(process.clone()),
            Self::Left => Err(error!(Other, "MPI_Finalize has been called")),
        }
    }
}

fn close() -> Result<()> {
    process()?.engine().close()?;
    *MEMBERSHIP.lock() = Membership::Left;
    Ok(())
}

unsafe extern "C" {
    /// Like `atexit`, but the function is told the exit status.
    pub fn on_exit(function: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
}

/// A process that fails, or has not finalised everything, must not wait for the others.
extern "C" fn leave_at_exit(status: i32, _: *mut c_void) {
    let is_done = Session::pool().in_use() == 0 && !matches!(stage(), Stage::Running(_));
    if status == 0
        && is_done
        && SESSIONS_PID.get() == Some(&std::process::id())
        && let Err(error) = close()
    {
        abort(1, &error.to_string());
    }
}

/// The file that this library was loaded from, past any symbolic links.
fn library() -> Option<PathBuf> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: the address is in this library, and `dladdr` fills `found` when it succeeds.
    let name = unsafe {
        if libc::dladdr(library as *const _, found.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(found.assume_init().dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes()))
        .canonicalize()
        .ok()
}

/// A launcher's pipe would have stdio hold lines back, to be lost when this or another rank crashes.
fn write_lines_at_once() {
    unsafe extern "C" {
        fn __fbufsize(stream: *mut libc::FILE) -> usize;
    }
    // SAFETY: `stdout` is the C library's stream, which keeps its buffer when given no other.
    unsafe {
        let is_unbuffered = __fbufsize(stdout) == 1;
        if !is_unbuffered {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
            libc::fflush(stdout);
        }
    }
}
