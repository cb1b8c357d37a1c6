//! Making child processes, learning how they ended, and leaving none behind.

use std::{fmt, fs, io};

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitIdOptions, WaitOptions};
use serde::{Deserialize, Serialize};

use super::signals;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(u8),
    Signal(i32),
}

impl Exit {
    /// The status that a shell would give.
    pub fn status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }

    /// Whether it was SIGKILL, or a shell's way to say so of its program.
    pub fn may_be_a_kill(self) -> bool {
        self.status() == Self::Signal(libc::SIGKILL).status()
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was killed by {}", signals::describe(signal)),
        }
    }
}

/// Runs `child` in a copy of this process, which must have one thread.
pub fn fork(child: impl FnOnce() -> anyhow::Result<()>) -> io::Result<Pid> {
    // SAFETY: with one thread, no lock is held in the copy.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let result = child().inspect_err(|error| eprintln!("mpiexec: {error:#}"));
            // SAFETY: leaves without running the parent's exit handlers.
            unsafe { libc::_exit(result.is_err().into()) }
        }
        pid => Ok(Pid::from_raw(pid).expect("a child's id is positive")),
    }
}

/// Makes this process the parent of any descendant whose own parent dies.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Has this process killed when `parent` dies. Safe to call between fork and exec.
pub fn die_with(parent: Pid) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid() != Some(parent) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    Ok(())
}

/// Allows this process as many descriptors as it may have, and returns the limit it had.
pub fn raise_descriptor_limit() -> Rlimit {
    let limit = process::getrlimit(Resource::Nofile);
    let current = limit.maximum;
    // If this is refused, a job that needs more descriptors says so when it runs out.
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    limit
}

/// A child that has ended, if one has.
pub fn reap() -> Option<(Pid, Exit)> {
    let (pid, status) = process::wait(WaitOptions::NOHANG).ok()??;
    let exit = match status.terminating_signal() {
        Some(signal) => Exit::Signal(signal),
        None => Exit::Status(status.exit_status()? as u8),
    };
    Some((pid, exit))
}

/// How many processes the kernel has killed because the host, or a cgroup, was out of memory.
pub fn kills_for_memory() -> Option<u64> {
    let counts = fs::read_to_string("/proc/vmstat").ok()?;
    let mut lines = counts.lines();
    lines.find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// Kills and reaps the children outside our process group, then those they orphan, and so on.
///
/// Ranks have groups of their own. A child inside ours is ssh, or came from the shell whose place
/// we took, as the `tee` of `> >(tee log)` does.
pub fn kill_strays() {
    let is_child = |id| {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        process::waitid(id, options).is_ok()
    };
    // SAFETY: `getpgid` only reads. It gives 0, which rustix cannot, for a group outside our namespace.
    let group_of = |pid| unsafe { libc::getpgid(pid) };
    while is_child(process::WaitId::All) {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let strays: Vec<Pid> = entries
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| is_child(process::WaitId::Pid(pid)))
            .filter(|pid| group_of(pid.as_raw_pid()) != group_of(0))
            .filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok())
            .collect();
        if strays.is_empty() {
            return;
        }
        for pid in strays {
            let _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}
