//! When something runs out, the job ends with an error that names it, and by no signal.

use std::process::Command;

use mpir_tests::{Device, Outcome, Run, c_program, job, on_every_device};

use super::{assert_passed_silently, confined};

/// What the kernel shows when it refuses memory that it cannot back.
const STRICT: &str = "echo 2 >$FAKE; mount --bind $FAKE /proc/sys/vm/overcommit_memory";

fn under_limit(mut job: Command, limit: &str) -> Outcome {
    job.args(["bash", "-c", &format!("ulimit {limit}; exec $0")]);
    job.arg(c_program("workout")).run()
}

fn with_fake_file(setup: &str, job: &mut Command) -> Outcome {
    let fake = tempfile::NamedTempFile::new().unwrap();
    confined(&[], setup, job.env("FAKE", fake.path())).run()
}

#[track_caller]
fn assert_clear_error(outcome: &Outcome, cause: &str) {
    outcome.assert_failure().assert_stderr_has(cause);
    assert!(!outcome.stderr.contains("signal"), "{outcome}");
}

on_every_device!(too_few_descriptors_are_named, |device| {
    let mut limits = 5..40;
    let is_enough = |limit| {
        let outcome = under_limit(job(device, 3), &format!("-n {limit}"));
        if !outcome.status.success() {
            assert_clear_error(&outcome, "Too many open files");
        }
        outcome.status.success()
    };
    assert!(limits.find(|&limit| is_enough(limit)) > Some(5));
});

on_every_device!(a_rank_that_cannot_take_a_call_says_why, |device| {
    let outcome = job(device, 2).arg(c_program("no_descriptor_left")).run();
    assert_clear_error(&outcome, "Too many open files");
});

/// Shared memory counts as a file, and the kernel enforces that limit with a signal.
#[test]
fn a_limit_on_file_size_is_avoided_or_named() {
    let mut automatic = job(Device::Shm, 2);
    automatic.env("MPIR_DEVICE", "auto");
    assert_passed_silently(&under_limit(automatic, "-f 1000"), 2);
    assert_clear_error(&under_limit(job(Device::Shm, 2), "-f 1000"), "ulimit -f");
}

#[test]
fn a_limit_on_address_space_is_named() {
    let mut job = job(Device::Shm, 2);
    job.args(["bash", "-c", "ulimit -v 70000; exec $0"]);
    let outcome = job.arg(c_program("reserved_memory")).run();
    assert_clear_error(&outcome, "ulimit -v");
    outcome.assert_stderr_has("MPI_Alloc_mem");
}

/// There, touching a page of shared memory that cannot be had gives SIGBUS.
#[test]
fn under_strict_overcommit_shared_memory_is_reserved_or_refused() {
    let mut reserving = job(Device::Shm, 1);
    reserving.arg(c_program("reserved_memory"));
    let lenient = STRICT.replace("echo 2", "echo 0");
    with_fake_file(&lenient, &mut reserving).assert_stdout_has("sparse\n");
    with_fake_file(STRICT, &mut reserving).assert_lines(["reserved", "passed on 1 ranks"]);

    let mut refused = job(Device::Shm, 2);
    refused.arg(c_program("refused_calls")).arg("before");
    refused.args([libc::ENOSPC.to_string(), libc::SYS_fallocate.to_string()]);
    assert_clear_error(
        &with_fake_file(STRICT, &mut refused),
        "vm.overcommit_memory",
    );
}

#[test]
fn a_rank_that_the_kernel_kills_for_its_memory_is_told_from_another() {
    let setup = "echo oom_kill 7 >$FAKE; mount --bind $FAKE /proc/vmstat";
    for (count, is_for_memory) in [(7, false), (8, true)] {
        let mut job = job(Device::Shm, 1);
        let rank = format!("echo oom_kill {count} >$FAKE; kill -KILL $$");
        let outcome = with_fake_file(setup, job.args(["sh", "-c", &rank]));
        outcome.assert_status(137);
        let says_so = outcome.stderr.contains("out of memory");
        assert_eq!(says_so, is_for_memory, "{outcome}");
    }
}
