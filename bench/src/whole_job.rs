//! Cases whose every sample is a job of its own.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mpir_tests::{Outcome, Run};
use xtask::peers::Peer;

use crate::mode::Mode;
use crate::mpi::Mpi;

/// In the form of the benchmark's own listing.
pub const LISTING: &str = "\
launch any none 1 4 32 128
memory any none 4 32
imb-PingPong pair none 8 3000 48000 700000
imb-Exchange pair none 8 48000
imb-Bcast pair none 8 48000
imb-Allreduce pair none 8 48000
imb-Alltoall pair none 8 48000";

/// Enough for a peer to start 128 ranks on two CPUs.
const PATIENCE: Duration = Duration::from_secs(120);
/// IMB repeats a call until it has moved about this many bytes, counting each call as a further 2 KB.
const IMB_BYTES: u32 = 20 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WholeJob<'a> {
    /// From the start of `mpiexec` to its exit.
    Launch,
    /// The bytes that a rank has in use after some traffic.
    Memory,
    /// One of Intel's prebuilt benchmarks.
    Imb(&'a str),
}

impl<'a> WholeJob<'a> {
    pub fn named(name: &'a str) -> Option<Self> {
        match name {
            "launch" => Some(Self::Launch),
            "memory" => Some(Self::Memory),
            _ => name.strip_prefix("imb-").map(Self::Imb),
        }
    }

    pub fn is_sized_in_ranks(self) -> bool {
        !matches!(self, Self::Imb(_))
    }

    /// Nanoseconds, or bytes for [`WholeJob::Memory`].
    pub fn sample(self, mpi: &Mpi, mode: Mode, size: u32) -> Result<f64> {
        let start = Instant::now();
        match self {
            Self::Launch => {
                drop(finish(mpi.benchmark(mode, size).arg("launch"))?);
                Ok(start.elapsed().as_nanos() as f64)
            }
            Self::Memory => {
                let outcome = finish(mpi.benchmark(mode, size).arg("memory"))?;
                Ok(outcome.stdout.trim().parse()?)
            }
            Self::Imb(benchmark) => imb(mpi, mode, benchmark, size),
        }
    }
}

fn imb(mpi: &Mpi, mode: Mode, benchmark: &str, size: u32) -> Result<f64> {
    let mut sizes = tempfile::NamedTempFile::new()?;
    writeln!(sizes, "{size}")?;
    let repeats = (IMB_BYTES / (size + 2048)).to_string();
    let outcome = finish(
        (mpi.mpiexec(mode, mode.ranks()))
            .env("LD_LIBRARY_PATH", mpi.libraries())
            .arg(Peer::Intel.install()?.path("bin/IMB-MPI1"))
            .args([
                benchmark,
                "-iter",
                &repeats,
                "-iter_policy",
                "off",
                "-msglen",
            ])
            .arg(sizes.path()),
    )?;
    time_in(&outcome.stdout).with_context(|| format!("IMB gave no time: {outcome}"))
}

/// The slowest rank's time, from a report with one row.
fn time_in(report: &str) -> Option<f64> {
    let mut lines = report
        .lines()
        .skip_while(|line| !line.contains("#repetitions"));
    let (titles, figures) = (lines.next()?, lines.next()?);
    let mut columns = titles.split_whitespace().zip(figures.split_whitespace());
    let (_, micros) = columns.find(|(title, _)| ["t[usec]", "t_max[usec]"].contains(title))?;
    Some(micros.parse::<f64>().ok()? * 1e3)
}

fn finish(mpiexec: &mut std::process::Command) -> Result<Outcome> {
    let mut running = mpiexec.start();
    running.ends_within(PATIENCE);
    let outcome = running.stop();
    ensure!(outcome.status.success(), "{outcome}");
    Ok(outcome)
}
