//! Finding the launcher from a process's environment.

use std::os::fd::{BorrowedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::{env, fs, iter};

use rustix::fs::{FileType, OFlags, fstat};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::{Error, Result};

/// The `PMI_FD` that our `mpiexec` gives every rank: one that scripts are unlikely to reuse.
pub const OWN_DESCRIPTOR: RawFd = 57;

/// Set by our `mpiexec` to `INODE:NAME`: the inode of the socket in `PMI_FD`, and an abstract
/// socket that reaches the launcher after a wrapper has closed that descriptor.
pub const SOCKET_VARIABLE: &str = "MPIR_PMI_SOCKET";

/// Set by our `mpiexec` to the CPU on which a rank that is not confined should start.
pub const CPU_VARIABLE: &str = "MPIR_START_CPU";

/// Set by our `mpiexec` to the tree that it is installed in. A Rust program loads no library of that
/// tree, so it has no other way to find the devices there.
pub const TREE_VARIABLE: &str = "MPIR_TREE";

/// Variables by which launchers show themselves. The value `1` in a size means a job of one.
const LAUNCHER_VARIABLES: [&str; 6] = [
    "PMI_SIZE",
    "PMI_PORT",
    "OMPI_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
    "PALS_RANKID",
    "ALPS_APP_PE",
];

/// A launcher that speaks PMI-1, and this process's place in its job.
pub(crate) struct Launcher {
    pub socket: UnixStream,
    /// How our own launcher knows this rank; `None` under another.
    pub inode: Option<String>,
    pub rank: usize,
    pub size: usize,
}

/// The protocol that this process's launcher offers, if one started it. This greets nobody.
pub fn protocol() -> Result<Option<&'static str>> {
    if is_pmix_rank() {
        return Ok(Some("PMIx"));
    }
    Ok(find()?.map(|_| "PMI-1"))
}

/// Whether this process is a rank under a launcher that speaks PMIx and not PMI-1.
///
/// A program that an initialised rank starts has the same variables, and must not speak in its name.
pub fn is_pmix_rank() -> bool {
    let (None, Ok(job)) = (env::var_os("PMI_FD"), env::var("PMIX_NAMESPACE")) else {
        return false;
    };
    let has_joined = |pid| {
        fs::read_to_string(format!("/proc/{pid}/maps")).is_ok_and(|maps| maps.contains("/libpmix"))
    };
    !ancestors_given(format!("PMIX_NAMESPACE={job}")).any(has_joined)
}

/// The launcher that started this process and speaks PMI-1, if there is one.
pub(crate) fn find() -> Result<Option<Launcher>> {
    if env::var_os("PMI_FD").is_none() {
        return match env::var_os("PMIX_NAMESPACE") {
            Some(_) => Ok(None),
            None => refuse_unknown_launchers().map(|()| None),
        };
    }
    let descriptor = number("PMI_FD", RawFd::MAX as usize, "a descriptor")? as RawFd;
    let size = number("PMI_SIZE", i32::MAX as usize, "a number of ranks")?;
    let rank = number("PMI_RANK", size, "a rank below PMI_SIZE")?;
    let own = env::var(SOCKET_VARIABLE).unwrap_or_default();
    let own = own.split_once(':').filter(|_| descriptor == OWN_DESCRIPTOR);
    let socket = match (inherit(descriptor, own.map(|(inode, _)| inode))?, own) {
        (Some(socket), _) => socket,
        (None, Some((_, name))) => {
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?
        }
        (None, None) if size == 1 || an_ancestor_has_joined(descriptor) => return Ok(None),
        (None, None) => return Err(Error::DescriptorClosed(descriptor)),
    };
    Ok(Some(Launcher {
        socket,
        inode: own.map(|(inode, _)| inode.into()),
        rank,
        size,
    }))
}

/// Moves this thread to the CPU that the launcher chose, and leaves it free to move on.
///
/// The launcher cannot: exec and the wake-up by its reply would each undo the move.
pub(crate) fn take_seat() -> Option<()> {
    let cpu: usize = env::var(CPU_VARIABLE).ok()?.parse().ok()?;
    let allowed = sched_getaffinity(None).ok()?;
    if cpu < CpuSet::MAX_CPU && allowed.is_set(cpu) && cpu != sched_getcpu() {
        let mut only = CpuSet::new();
        only.set(cpu);
        sched_setaffinity(None, &only).ok()?;
        sched_setaffinity(None, &allowed).ok()?;
    }
    Some(())
}

/// Running as N jobs of one rank would give wrong results silently.
fn refuse_unknown_launchers() -> Result<()> {
    let shows = |name: &&str| {
        let is_size = name.ends_with("_SIZE") || name.ends_with("_TASKS");
        env::var_os(name).is_some_and(|value| !(is_size && value == "1"))
    };
    let found = LAUNCHER_VARIABLES.into_iter().find(shows);
    found.map_or(Ok(()), |name| Err(Error::UnknownLauncher(name)))
}

fn number(name: &'static str, end: usize, expected: &'static str) -> Result<usize> {
    let value = env::var(name).unwrap_or_default();
    let number = value.parse().ok().filter(|&number| number < end);
    number.ok_or(Error::BadVariable {
        name,
        value,
        expected,
    })
}

/// A copy of `descriptor`, if it is still the launcher's socket.
fn inherit(descriptor: RawFd, inode: Option<&str>) -> Result<Option<UnixStream>> {
    // SAFETY: the launcher left this descriptor to the MPI library. If a wrapper closed or
    // replaced it, it is only examined.
    let descriptor = unsafe { BorrowedFd::borrow_raw(descriptor) };
    let is_launchers = fstat(descriptor).is_ok_and(|status| {
        FileType::from_raw_mode(status.st_mode) == FileType::Socket
            && inode.is_none_or(|inode| inode.parse() == Ok(status.st_ino))
    });
    if !is_launchers {
        return Ok(None);
    }
    // A program that this rank starts must not speak in its name.
    fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
    Ok(Some(descriptor.try_clone_to_owned()?.into()))
}

/// Tells a program started by an initialised rank from a rank whose wrapper closed `descriptor`.
///
/// Only the first has an ancestor that was given the descriptor and has marked it close-on-exec.
fn an_ancestor_has_joined(descriptor: RawFd) -> bool {
    ancestors_given(format!("PMI_FD={descriptor}"))
        .filter_map(|pid| field(format!("/proc/{pid}/fdinfo/{descriptor}"), "flags:", 8))
        .any(|flags| flags & OFlags::CLOEXEC.bits() != 0)
}

/// This process's parent, its parent and so on, for as long as they started with `assignment`.
fn ancestors_given(assignment: String) -> impl Iterator<Item = String> {
    let parent =
        |pid: &String| Some(field(format!("/proc/{pid}/status"), "PPid:", 10)?.to_string());
    let was_given = move |pid: &String| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        variables
            .split(|&byte| byte == 0)
            .any(|variable| variable == assignment.as_bytes())
    };
    iter::successors(parent(&"self".into()), parent).take_while(was_given)
}

fn field(file: String, name: &str, radix: u32) -> Option<u32> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    u32::from_str_radix(value.trim(), radix).ok()
}
