//! What the job and its agents say to each other.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::sys::process::Exit;

/// Numbers the processes of one `mpiexec`. For those on its command line, it is the rank.
pub type ProcessId = usize;

/// How much output an agent may send beyond what the job has confirmed.
pub const OUTPUT_WINDOW: usize = 512 << 10;

/// From the job to an agent.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start(Launch),
    /// Bytes for a process's PMI socket.
    Pmi(ProcessId, ByteBuf),
    /// Bytes for the process that reads standard input; none at its end.
    Input(ByteBuf),
    /// This much output has been dealt with.
    OutputTaken(usize),
    /// Send a signal to every process.
    Signal(i32),
    Kill(ProcessId),
    /// Keep in touch, and give the job up after a silence this long.
    Watch(Option<Duration>),
    Heartbeat,
    /// Wait this long at most for output to close, then kill what is left and exit.
    Finish(Duration),
}

/// From an agent to the job.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// Bytes from a process's PMI socket.
    Pmi(ProcessId, ByteBuf),
    /// Bytes that a process wrote; none when it closed the stream.
    Output(ProcessId, Stream, ByteBuf),
    /// The last [`Order::Input`] has been delivered.
    InputTaken,
    Started(ProcessId),
    /// The process could not be started: the status for the job, and the reason.
    NotStarted(ProcessId, u8, String),
    /// The process is a wrapper, and the MPI program under it has ended.
    ProgramEnded(ProcessId),
    /// The kernel has killed a process here for want of memory. The next exit may be that one.
    OutOfMemory,
    Exited(ProcessId, Exit),
    Heartbeat,
    /// The agent has obeyed [`Order::Finish`] and says no more.
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// The ranks of one world that one node is to start.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub node_name: String,
    pub world_size: usize,
    pub is_spawned: bool,
    pub programs: Vec<Program>,
    pub ranks: Vec<RankSpec>,
    pub binding: Binding,
    /// Where standard output and standard error go.
    pub outputs: [Destination; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub folder: OsString,
    /// Folders to search for the program, ahead of `PATH`.
    pub search_path: OsString,
    /// Variables that `mpiexec` passes on from its own environment.
    pub inherited: Vec<(OsString, OsString)>,
    /// Variables that options set. Later ones override earlier ones.
    pub assigned: Vec<(OsString, OsString)>,
}

#[derive(Serialize, Deserialize)]
pub struct RankSpec {
    pub id: ProcessId,
    pub rank: usize,
    /// An index into [`Launch::programs`].
    pub program: usize,
    pub input: Input,
}

/// Where a rank's standard input comes from.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Nothing,
    /// The agent's own, which is that of `mpiexec`.
    Inherited,
    Relayed,
}

/// Where one of a rank's output streams goes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Destination {
    Pipe,
    /// Relayed through a terminal, so that the program writes each line as it is made.
    Terminal,
    /// A file on the rank's host. `%r` in the name is the rank, and `%h` the host.
    File(String),
}

/// What each rank is confined to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Binding {
    #[default]
    None,
    HardwareThread,
    Core,
    Socket,
    Numa,
}

/// Fills in the `%r` and `%h` of a label or file name.
pub fn expand(pattern: &str, rank: impl ToString, host: &str) -> String {
    pattern.replace("%r", &rank.to_string()).replace("%h", host)
}
