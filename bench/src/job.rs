//! A running benchmark job, whose ranks sleep on a socket between their turns.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mpir_tests::{Run, Running};
use rustix::fs::{MemfdFlags, memfd_create};
use tempfile::TempDir;

use crate::cases::Case;
use crate::comparison::Sample;
use crate::contest::Effort;
use crate::mode::Mode;
use crate::mpi::Mpi;
use crate::whole_job::WholeJob;

/// How long a job may take to start or to answer.
const PATIENCE: Duration = Duration::from_secs(15);

/// How long a job may take to end by itself.
const GRACE: Duration = Duration::from_secs(1);

/// One MPI in one mode. It starts when first needed, and again after a failure.
pub struct Job<'a> {
    pub mpi: &'a Mpi,
    mode: Mode,
    effort: Effort,
    live: Option<Live>,
}

/// Why there is no time for a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The library lacks a function that the case calls, or the ABI that it was built for.
    Missing,
    /// A crash, a hang or wrong data; the cause went to the standard error.
    Failed,
    /// A peer that was far behind at a smaller size, and would take minutes at this one.
    Skipped,
}

struct Live {
    mpiexec: Running,
    ranks: Vec<BufReader<UnixStream>>,
    _shared_memory: OwnedFd,
    _scratch: TempDir,
}

impl<'a> Job<'a> {
    pub fn new(mpi: &'a Mpi, mode: Mode, effort: Effort) -> Self {
        Self {
            mpi,
            mode,
            effort,
            live: None,
        }
    }

    /// Times `case` once, or the benchmark's reference for it.
    pub fn sample(&mut self, case: &Case, as_reference: bool) -> Result<Sample, Failure> {
        let result = match case.whole_job() {
            Some(WholeJob::Imb(_)) if !self.mpi.vendor.has_mpich_abi() => {
                return Err(Failure::Missing);
            }
            Some(job) => self.sample_whole(job, case.size),
            None => self.sample_inside(case, as_reference),
        };
        result.map_err(|error| {
            let output = self.stop();
            if output.contains("undefined symbol: MPI") {
                return Failure::Missing;
            }
            let title = self.mpi.vendor.title();
            eprintln!(
                "{title} failed at {} {case}: {error:#}\n{output}",
                self.mode
            );
            Failure::Failed
        })
    }

    fn sample_inside(&mut self, case: &Case, as_reference: bool) -> Result<Sample> {
        let (flag, time_box) = (u8::from(as_reference), self.effort.time_box.as_nanos());
        let order = format!("{} {} {flag} {time_box}\n", case.name, case.size);
        let [time, before, after] = self.ask(&order)?;
        Ok(Sample::new(time, before, after))
    }

    fn sample_whole(&mut self, job: WholeJob<'_>, size: u32) -> Result<Sample> {
        let [before] = self.ask("reading\n")?;
        let figure = job.sample(self.mpi, self.mode, size)?;
        let [after] = self.ask("reading\n")?;
        Ok(Sample::new(figure, before, after))
    }

    /// Gives every rank the order. They all answer alike, once each has checked its data.
    fn ask<const N: usize>(&mut self, order: &str) -> Result<[f64; N]> {
        let ranks = &mut self.started()?.ranks;
        for rank in ranks.iter_mut() {
            rank.get_mut().write_all(order.as_bytes())?;
        }
        let mut answer = String::new();
        for rank in ranks {
            answer.clear();
            let length = rank.read_line(&mut answer).context("no answer")?;
            ensure!(length > 0, "the job ended");
        }
        let numbers = answer.split_whitespace().map(str::parse);
        let numbers: Vec<f64> = numbers.collect::<Result<_, _>>()?;
        Ok(numbers[..].try_into()?)
    }

    fn started(&mut self) -> Result<&mut Live> {
        if let Some(live) = self.live.take() {
            return Ok(self.live.insert(live));
        }
        let folder = tempfile::tempdir()?;
        let listener = UnixListener::bind(folder.path().join("orders"))?;
        let memory = memfd_create("bench", MemfdFlags::CLOEXEC)?;
        let mpiexec = (self.mpi.benchmark(self.mode, self.mode.ranks()))
            .arg("serve")
            .arg(folder.path())
            .arg(format!(
                "/proc/{}/fd/{}",
                std::process::id(),
                memory.as_raw_fd()
            ))
            .args(self.effort.cpus.map(|cpu| cpu.to_string()))
            .arg(if matches!(self.mode, Mode::Tcp | Mode::Mixed) {
                "tcp"
            } else {
                "shm"
            })
            .arg(if self.mode == Mode::Threads {
                "multiple"
            } else {
                "single"
            })
            .start();
        let live = self.live.insert(Live {
            mpiexec,
            ranks: Vec::new(),
            _shared_memory: memory,
            _scratch: folder,
        });
        live.accept(&listener, self.mode.ranks() as usize)?;
        Ok(live)
    }

    /// Ends the job, and returns what it printed.
    fn stop(&mut self) -> String {
        let Some(mut live) = self.live.take() else {
            return String::new();
        };
        live.ranks.clear();
        live.mpiexec.ends_within(GRACE);
        live.mpiexec.stop().to_string()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Live {
    fn accept(&mut self, listener: &UnixListener, ranks: usize) -> Result<()> {
        listener.set_nonblocking(true)?;
        let start = Instant::now();
        while self.ranks.len() < ranks {
            if let Ok((rank, _)) = listener.accept() {
                rank.set_read_timeout(Some(PATIENCE))?;
                self.ranks.push(BufReader::new(rank));
            } else {
                let ended = self.mpiexec.ends_within(Duration::from_millis(5));
                ensure!(
                    !ended && start.elapsed() < PATIENCE,
                    "the job did not start"
                );
            }
        }
        Ok(())
    }
}
