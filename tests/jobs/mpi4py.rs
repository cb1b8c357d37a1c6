//! The stock mpi4py wheel passes its own tests on our library.

use std::process::Command;
use std::time::Duration;

use mpir_tests::{Device, Outcome, Run, job, tree};
use xtask::mpi4py::Mpi4py;

/// What MPICH 5.0.2 runs and skips on two ranks.
const TESTS: usize = 2127;
const SKIPPED_BY_MPICH: usize = 75;

/// Runs the venv's Python in the source distribution, by `launcher` or else by itself.
fn python(launcher: Option<Command>, arguments: &[&str]) -> Outcome {
    let Mpi4py { venv, source } = Mpi4py::install().unwrap();
    let mut command = match launcher {
        Some(mut launcher) => {
            launcher.arg(venv.path("bin/python"));
            launcher
        }
        None => venv.command("python"),
    };
    command
        .env("LD_LIBRARY_PATH", tree().path("lib"))
        .env("MPIR_INTERFACE", "lo")
        .current_dir(source)
        .args(arguments);
    command.start().finish_within(Duration::from_secs(600))
}

/// The number after each `label` in `text`.
fn numbers_after(label: &str, text: &str) -> Vec<usize> {
    let digits = |rest: &str| {
        rest.split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()
    };
    text.split(label).skip(1).filter_map(digits).collect()
}

#[test]
fn the_wheel_loads_our_library() {
    python(None, &["-m", "mpi4py", "--mpi-lib-version"])
        .assert_success()
        .assert_stdout_has("mpir");
}

#[test]
fn its_suite_passes_on_two_ranks() {
    let outcome = python(
        Some(job(Device::Shm, 2)),
        &["test/main.py", "--no-builddir"],
    );
    outcome.assert_success();
    assert_eq!(numbers_after("Ran ", &outcome.stderr), [TESTS; 2]);
    let skipped = numbers_after("OK (skipped=", &outcome.stderr);
    assert!(
        skipped.len() == 2 && skipped.iter().all(|&it| it <= SKIPPED_BY_MPICH),
        "the ranks skipped {skipped:?} tests"
    );
}

#[test]
fn a_pool_works_from_plain_python() {
    python(None, &["demo/futures/run_hello.py"])
        .assert_success()
        .assert_stdout_has("I am worker 4 of 5");
}

#[test]
fn an_abort_loses_nothing_that_python_has_buffered() {
    let script = "from mpi4py import MPI; print('last words'); MPI.COMM_WORLD.Abort(42)";
    let mut job = job(Device::Shm, 1);
    job.env_remove("PYTHONUNBUFFERED");
    python(Some(job), &["-c", script])
        .assert_status(42)
        .assert_lines(["last words"]);
}
