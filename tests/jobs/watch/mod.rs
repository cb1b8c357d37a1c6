//! Deadlock reports, `--check` and `--profile`.

mod check;
mod deadlocks;
mod healthy;
mod profile;

use std::process::Command;

use mpir_tests::{Outcome, Run, Running, c_program};

/// The status of a job that has deadlocked, or failed a check.
const FAULT: i32 = 123;

/// Starts the part of `c/PROGRAM.c` that has this name. These jobs mostly sleep, so many run at once.
fn start(mut job: Command, program: &str, name: &str) -> Running {
    job.arg(c_program(program)).arg(name).start()
}

#[track_caller]
fn assert_fault(outcome: &Outcome, texts: &[&str]) {
    outcome.assert_status(FAULT);
    for text in texts {
        outcome.assert_stderr_has(text);
    }
}

/// The process id that a rank prints.
fn pid_of(job: &mut Running, rank: usize) -> rustix::process::Pid {
    let prefix = format!("rank {rank} is process ");
    let output = job.await_output(&prefix);
    let pid = output.lines().find_map(|line| line.strip_prefix(&prefix));
    rustix::process::Pid::from_raw(pid.unwrap().parse().unwrap()).unwrap()
}
