//! `mpiexec --check`.

use std::process::Command;

use mpir_tests::{Device, Run, c_program, job, on_every_device};

use super::{assert_fault, start};

/// Each mistake, whether a job survives it unchecked, and parts of its report.
#[rustfmt::skip]
const MISTAKES: &[(&str, bool, &[&str])] = &[
    ("call", false, &["on MPI_COMM_WORLD does not match rank", "its collective is", "exscan"]),
    ("root", false, &["in MPI_Bcast, called at mistakes+0x", "the broadcast", "its root is"]),
    ("type", true, &["its data is 2 MPI_", "2 MPI_INT", "2 MPI_FLOAT"]),
    ("count", false, &["its data is", "2 MPI_INT", "3 MPI_INT"]),
    ("op", true, &["the persistent allreduce", "its operator is", "MPI_MAX"]),
    ("block", true, &["rank 2: it sends 2 MPI_UNSIGNED, but this rank receives 2 MPI_INT"]),
    ("message_type", true, &["rank 0 sent 2 MPI_INT with tag 0 on MPI_COMM_WORLD, which are received as 2 MPI_FLOAT"]),
    ("field_order", true, &["types differ: rank 0 sent 16 bytes of mixed types"]),
    ("buffering", true, &["rank 0: MPI_Send to rank 1", "0 -> 1 -> 2 -> 0", "relies on buffering"]),
    ("leaked_send", true, &["rank 0 in MPI_Finalize", "freed: 1\n  a send to rank 1 with tag 9 on MPI_COMM_WORLD"]),
    ("leaked_collective", true, &["rank 2 in MPI_Finalize", "a collective on MPI_COMM_SELF"]),
];

fn checked(device: Device, ranks: usize) -> Command {
    let mut job = job(device, ranks);
    job.arg("--check");
    job
}

on_every_device!(mistakes_are_found, |device| {
    let jobs = MISTAKES
        .iter()
        .map(|it| start(checked(device, 3), "mistakes", it.0));
    for (running, mistake) in jobs.collect::<Vec<_>>().into_iter().zip(MISTAKES) {
        assert_fault(&running.finish(), mistake.2);
    }
    start(checked(device, 3), "mistakes", "none")
        .finish()
        .assert_passed(3);
});

#[test]
fn nothing_is_checked_unasked() {
    for (name, ..) in MISTAKES.iter().filter(|mistake| mistake.1) {
        start(job(Device::Shm, 3), "mistakes", name)
            .finish()
            .assert_passed(3);
    }
}

#[test]
fn correct_programs_pass() {
    for name in [
        "collective_forms",
        "intercommunicators",
        "rma_window",
        "shmem_teams",
        "spawn",
    ] {
        checked(Device::Mixed, 3)
            .arg(c_program(name))
            .run()
            .assert_success();
    }
}

#[test]
fn a_setting_that_is_misspelt_is_refused() {
    let mut program = Command::new(c_program("mistakes"));
    let outcome = program.env("MPIR_CHECK", "yes").arg("none").run();
    outcome
        .assert_failure()
        .assert_stderr_has("MPIR_CHECK is \"yes\", not off or on");
}
