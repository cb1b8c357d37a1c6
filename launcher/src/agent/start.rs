//! Starts one rank: finds its program, and gives it its streams, variables and CPUs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use mpir_pmi::discovery::{CPU_VARIABLE, OWN_DESCRIPTOR, SOCKET_VARIABLE, TREE_VARIABLE};
use rustix::fs::Access;
use rustix::process::{Pid, Resource, Rlimit};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

use super::cpus::Seat;
use super::pmi::PmiLink;
use super::rank::Rank;
use crate::message::{Destination, Input, Launch, Program, RankSpec, expand};
use crate::slurm;
use crate::sys::{process, signals};

/// Variables that describe a host or a login, and are not carried to another host.
const OF_ONE_HOST: &[&str] = &[
    "HOSTNAME",
    "HOST",
    "DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "KRB5CCNAME",
];

/// What all of an agent's ranks are started with.
pub struct Starter {
    is_remote: bool,
    descriptor_limit: Rlimit,
    socket_name: String,
    /// Keeps the number that ranks get their PMI socket under from meaning anything else here.
    _reserved: OwnedFd,
}

/// A program's name that leads to no file.
#[derive(Debug)]
pub struct NotFound;

impl Starter {
    pub fn new(is_remote: bool, descriptor_limit: Rlimit, socket_name: String) -> Result<Self> {
        let reserved = rustix::io::fcntl_dupfd_cloexec(io::stderr(), OWN_DESCRIPTOR);
        Ok(Self {
            is_remote,
            descriptor_limit,
            socket_name,
            _reserved: reserved.context("too few descriptors are allowed (ulimit -n)")?,
        })
    }

    /// Starts the rank that is number `slot` of those in `launch`.
    pub fn start(&self, launch: &Launch, slot: usize, seat: Option<Seat>) -> Result<Rank> {
        let spec = &launch.ranks[slot];
        let program = &launch.programs[spec.program];
        let folder = Path::new(&program.folder);
        ensure!(
            folder.is_dir(),
            "there is no directory {}",
            folder.display()
        );
        let (pmi, socket) = PmiLink::new().map_err(explain)?;
        let mut variables = self.variables(program);
        let mut command = Command::new(find(program, variables.get(OsStr::new("PATH")))?);
        variables.extend(self.identity(launch, slot, &pmi, seat));
        command
            .arg0(&program.command[0])
            .args(&program.command[1..]);
        command.current_dir(folder).env_clear().envs(variables);
        let (input, outputs) = connect_streams(&mut command, launch, spec)?;
        self.prepare(&mut command, socket, seat);
        let child = command.spawn().map_err(explain)?;
        Ok(Rank::new(
            spec.id,
            Pid::from_child(&child),
            pmi,
            input,
            outputs,
        ))
    }

    fn variables(&self, program: &Program) -> BTreeMap<OsString, OsString> {
        let starts =
            |name: &OsStr, prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        let stays_behind = |name: &OsStr| {
            starts(name, "SSH_")
                || OF_ONE_HOST.iter().any(|own| name == *own)
                || slurm::is_set_for_this_node(name)
        };
        let inherited = program.inherited.iter().cloned();
        let inherited = inherited.filter(|(name, _)| !(self.is_remote && stays_behind(name)));
        let login = self.is_remote.then(env::vars_os).into_iter().flatten();
        // These would lead a rank to the launcher that started us.
        let is_stale =
            |name: &OsStr| starts(name, "PMI_") || starts(name, "PMIX_") || name == CPU_VARIABLE;
        let fresh = login.chain(inherited).filter(|(name, _)| !is_stale(name));
        let folder = [("PWD".into(), program.folder.clone())];
        fresh
            .chain(folder)
            .chain(program.assigned.clone())
            .collect()
    }

    /// The variables that tell a rank who and where it is.
    fn identity(
        &self,
        launch: &Launch,
        slot: usize,
        pmi: &PmiLink,
        seat: Option<Seat>,
    ) -> impl Iterator<Item = (OsString, OsString)> {
        let mut pairs = vec![
            ("PMI_FD", OWN_DESCRIPTOR.to_string()),
            ("PMI_RANK", launch.ranks[slot].rank.to_string()),
            ("PMI_SIZE", launch.world_size.to_string()),
            ("MPI_LOCALRANKID", slot.to_string()),
            ("MPI_LOCALNRANKS", launch.ranks.len().to_string()),
            ("MPIR_NODE", launch.node_name.clone()),
            (
                SOCKET_VARIABLE,
                format!("{}:{}", pmi.inode(), self.socket_name),
            ),
        ];
        pairs.extend(launch.is_spawned.then(|| ("PMI_SPAWNED", "1".into())));
        if let Some(Seat::Start(cpu)) = seat {
            pairs.push((CPU_VARIABLE, cpu.to_string()));
        }
        let tree = env::current_exe().ok();
        let tree = tree.and_then(|own| Some(own.parent()?.parent()?.into()));
        pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .chain(tree.map(|tree| (TREE_VARIABLE.into(), tree)))
    }

    fn prepare(&self, command: &mut Command, socket: OwnedFd, seat: Option<Seat>) {
        let (agent, limit) = (rustix::process::getpid(), self.descriptor_limit);
        let prepare = move || {
            process::die_with(agent)?;
            // SAFETY: in the child, nothing else will use the reserved number.
            if unsafe { libc::dup2(socket.as_raw_fd(), OWN_DESCRIPTOR) } < 0 {
                return Err(io::Error::last_os_error());
            }
            rustix::process::setrlimit(Resource::Nofile, limit)?;
            if let Some(Seat::Confined(cpus)) = &seat {
                rustix::thread::sched_setaffinity(None, cpus)?;
            }
            // A shell starts a background job with this ignored, yet we are asked to pass it on.
            signals::set_ignored(libc::SIGINT, false);
            signals::unblock_all();
            Ok(())
        };
        // A group of its own lets a signal reach the program under a wrapper script.
        command.process_group(0);
        // SAFETY: the closure makes only system calls.
        unsafe { command.pre_exec(prepare) };
    }
}

impl std::fmt::Display for NotFound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("no such program")
    }
}

/// Looks in `-path`, then `PATH`, then the working directory, as other launchers do.
fn find(program: &Program, path: Option<&OsString>) -> Result<PathBuf> {
    let (name, folder) = (Path::new(&program.command[0]), Path::new(&program.folder));
    let is_runnable =
        |file: &PathBuf| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok();
    let path = path
        .cloned()
        .or_else(|| env::var_os("PATH"))
        .unwrap_or_default();
    let lists = [&program.search_path, &path].into_iter();
    let lists = lists
        .filter(|list| !list.is_empty() && !name.as_os_str().as_encoded_bytes().contains(&b'/'));
    let mut candidates = lists
        .flat_map(env::split_paths)
        .map(|entry| folder.join(entry).join(name));
    let here = || Some(folder.join(name)).filter(|file| file.exists());
    candidates.find(is_runnable).or_else(here).context(NotFound)
}

/// Gives `command` its three streams, and returns our ends of those that we relay.
fn connect_streams(
    command: &mut Command,
    launch: &Launch,
    spec: &RankSpec,
) -> Result<(Option<OwnedFd>, [Option<OwnedFd>; 2])> {
    let (input, stdin) = match spec.input {
        Input::Nothing => (None, Stdio::null()),
        Input::Inherited => (None, Stdio::inherit()),
        Input::Relayed => {
            let (reader, writer) = io::pipe().map_err(explain)?;
            (Some(OwnedFd::from(writer)), reader.into())
        }
    };
    let open = |destination: &Destination| match destination {
        Destination::File(pattern) => {
            let name = expand(pattern, spec.rank, &launch.node_name);
            let path = Path::new(&launch.programs[spec.program].folder).join(name);
            let file =
                fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create(&path));
            anyhow::Ok((
                None,
                file.with_context(|| format!("cannot write {}", path.display()))?
                    .into(),
            ))
        }
        relayed => {
            // Terminals are scarce, and a pipe loses only promptness.
            let terminal = (*relayed == Destination::Terminal).then(open_terminal);
            let pipe = || io::pipe().map(|(reader, writer)| (reader.into(), writer.into()));
            let (ours, theirs) = terminal
                .and_then(Result::ok)
                .map_or_else(pipe, Ok)
                .map_err(explain)?;
            Ok((Some(ours), theirs))
        }
    };
    let (out, stdout) = open(&launch.outputs[0])?;
    let (err, stderr) = match &launch.outputs {
        [first, Destination::File(_)] if *first == launch.outputs[1] => (None, stdout.try_clone()?),
        [_, second] => open(second)?,
    };
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    for ours in [&input, &out, &err].into_iter().flatten() {
        rustix::io::ioctl_fionbio(ours, true)?;
    }
    Ok((input, [out, err]))
}

/// Both ends of a terminal that passes bytes through unchanged.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::unlockpt(&ours)?;
    let theirs = pty::ioctl_tiocgptpeer(ours.as_fd(), flags)?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.make_raw();
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok((ours, theirs))
}

/// Adds the likely cause to the errors that do not name it.
fn explain(error: io::Error) -> anyhow::Error {
    let hint = match error.raw_os_error() {
        Some(libc::EMFILE) => "each rank takes three descriptors, and `ulimit -Hn` allows too few",
        Some(libc::EAGAIN) => "no more processes are allowed (ulimit -u)",
        Some(libc::ENOENT) => "its interpreter is missing",
        _ => return error.into(),
    };
    anyhow::Error::from(error).context(hint)
}
