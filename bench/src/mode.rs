//! The ways to run a job, and which cases each is for.

use std::fmt;

use clap::ValueEnum;

use crate::cases::Case;
use crate::whole_job::WholeJob;

/// Enough to show what an option costs.
const OVERHEAD_CASES: &[&str] = &[
    "latency/8",
    "latency/48000",
    "window/8",
    "exchange/8",
    "barrier",
    "allreduce/8",
];

/// One or two of each kind, for the modes in which a peer that spins takes seconds for each.
const SAMPLER: &[&str] = &[
    "exchange/8",
    "exchange-fresh/48000",
    "barrier",
    "ibarrier",
    "bcast/8",
    "bcast/48000",
    "gather/1000",
    "scatterv/8",
    "allgather/8",
    "allgather/48000",
    "alltoall/8",
    "alltoallv/48000",
    "reduce/8",
    "allreduce/8",
    "allreduce/48000",
    "allreduce/700000",
    "iallreduce/8",
    "allreduce-persistent/8",
    "reduce-scatter-block/1000",
    "scan/8",
    "neighbor-alltoall/8",
    "comm-*",
    "rma-put/8",
    "rma-put-fence/8",
    "file-write-all/96",
    "program-*",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Two ranks over shared memory
    Shm,
    /// Two ranks over TCP
    Tcp,
    /// Eight ranks on two CPUs
    Crowded,
    /// Three ranks on two CPUs
    Crowded3,
    /// Thirty-two ranks on two CPUs
    Crowded32,
    /// Four ranks on two CPUs, as two hosts with TCP between them
    Mixed,
    /// Two ranks, with mpir choosing its device, beside `shm`
    Auto,
    /// Two ranks that ask for MPI_THREAD_MULTIPLE and use one thread, beside `shm`
    Threads,
}

impl Mode {
    pub fn ranks(self) -> u32 {
        match self {
            Self::Shm | Self::Tcp | Self::Auto | Self::Threads => 2,
            Self::Crowded3 => 3,
            Self::Mixed => 4,
            Self::Crowded => 8,
            Self::Crowded32 => 32,
        }
    }

    /// How much longer a sample must be, for first contacts and page faults not to fill it.
    pub fn slowness(self) -> u32 {
        self.ranks().div_ceil(Self::Crowded.ranks()).pow(2)
    }

    /// The mode that this one is a variation of.
    pub fn plain(self) -> Option<Self> {
        matches!(self, Self::Auto | Self::Threads).then_some(Self::Shm)
    }

    /// Whether every interface is timed in it, and not only C.
    pub fn is_main(self) -> bool {
        matches!(self, Self::Shm | Self::Tcp | Self::Crowded)
    }

    pub fn runs(self, case: &Case) -> bool {
        let is_among = |names: &[&str]| names.iter().any(|name| case.matches(name));
        match self {
            Self::Threads if case.matches("threads-*") => true,
            _ if case.matches("threads-*") => false,
            Self::Shm | Self::Tcp => !case.whole_job().is_some_and(WholeJob::is_sized_in_ranks),
            Self::Crowded => !case.pair_only,
            Self::Crowded3 | Self::Crowded32 | Self::Mixed => is_among(SAMPLER),
            Self::Auto | Self::Threads => is_among(OVERHEAD_CASES),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
