//! Jobs that hang, and what is said of them.

use std::process::Command;
use std::time::{Duration, Instant};

use mpir_tests::{
    Device, Peer, Run, Running, c_program, job, on_every_device, peer, tree, unruly_job,
};
use rustix::process::{Signal, kill_process};

use super::{assert_fault, pid_of};
use crate::schedulers::prterun;

const ALL_BLOCKED: &str = "deadlock: every rank is blocked, and no message is in flight\n";
const RING: &[&str] = &[
    ALL_BLOCKED,
    "rank 0: MPI_Recv from rank 1 with tag 7 on MPI_COMM_WORLD, called at deadlocks+0x",
    "rank 2: MPI_Recv from rank 0 with tag 7 on MPI_COMM_WORLD",
    "cycle of waiting ranks: 0 -> 1 -> 2 -> 0\n",
];
const FINALIZED: &[&str] = &[
    "deadlock: rank 0 waits for rank 1, which has finalized\n",
    "rank 1: MPI_Finalize",
    "rank 2: not waiting in MPI; rank 2 is process ",
];

/// Each job's name, its ranks, and parts of its report.
#[rustfmt::skip]
const CASES: &[(&str, usize, &[&str])] = &[
    ("ring", 3, RING),
    ("finalized", 3, FINALIZED),
    ("large_sends", 2, &["rank 1: MPI_Send to rank 0 with tag 3 on MPI_COMM_WORLD (16777216 bytes)", "0 -> 1 -> 0"]),
    ("near_misses", 4, &[
        "rank 0 holds a message from rank 1 with tag 0 on MPI_COMM_WORLD (4 bytes); only the source differs",
        "rank 1 holds a message from rank 0 with tag 6 on MPI_COMM_WORLD (4 bytes); only the tag differs",
        "rank 2 holds a message from rank 0 with tag 20 on halo (4 bytes); only the communicator differs",
        "rank 0 holds a message from rank 0 with tag 30 on MPI_COMM_WORLD (4 bytes); rank 3 waits for one like it",
    ]),
    ("every_wait", 4, &[
        "rank 0: MPI_Probe from any rank with any tag on communicator #0.1",
        "rank 1: MPI_Wait to rank 2 with tag 5 on MPI_COMM_WORLD",
        "rank 2: MPI_Waitany",
        "rank 2 has begun a receive from rank 3 with tag 2 on MPI_COMM_WORLD",
        "rank 3: MPI_Waitall on MPI_COMM_WORLD",
    ]),
    ("collective", 4, &["ranks 1-3: MPI_Allreduce on MPI_COMM_WORLD", "cycle of waiting ranks: 0 -> 1 -> 0"]),
    ("fence", 3, &["rank 0: MPI_Barrier on MPI_COMM_WORLD", "ranks 1-2: MPI_Win_fence on window #0.1", "cycle"]),
    ("locks", 2, &[ALL_BLOCKED, "ranks 0-1: MPI_Win_"]),
    ("skipped_barrier", 3, &["waits for rank 0, which has finalized", "ranks 1-2: MPI_Barrier"]),
    ("threads", 2, &["rank 0: MPI_Recv from rank 1 with tag 1", "rank 0: MPI_Recv from rank 1 with tag 2"]),
    ("spawned", 1, &["rank 1:0: MPI_Recv from rank 0 with tag 7", "0 -> 1:0 -> 0"]),
    ("symmetric", 4, &["rank 0: shmem_int_wait_until, called at", "ranks 1-2: shmem_barrier_all", "rank 3: shmem_set_lock"]),
];

fn start(job: Command, name: &str) -> Running {
    super::start(job, "deadlocks", name)
}

fn assert_all_are_reported(job: impl Fn(usize) -> Command) {
    let jobs = CASES.iter().map(|case| start(job(case.1), case.0));
    for (running, case) in jobs.collect::<Vec<_>>().into_iter().zip(CASES) {
        assert_fault(&running.finish(), case.2);
    }
}

on_every_device!(
    deadlocks_are_reported,
    |device| assert_all_are_reported(|ranks| job(device, ranks)),
    {
        #[test]
        fn with_only_the_core() {
            super::assert_all_are_reported(|ranks| super::unruly_job(2, ranks));
        }
    }
);

/// The quickest of a few, since a loaded machine may hold up any one.
#[test]
fn a_deadlock_ends_its_job_within_three_seconds() {
    let is_prompt = |_| {
        let mut running = start(job(Device::Mixed, 3), "ring");
        (0..3).for_each(|rank| _ = pid_of(&mut running, rank));
        let blocked = Instant::now();
        let (outcome, time) = (running.finish(), blocked.elapsed());
        assert_fault(&outcome, RING);
        time < Duration::from_secs(3) && outcome.stdout.matches("no newline follows").count() == 3
    };
    assert!((0..3).any(is_prompt));
}

#[test]
fn a_program_without_a_launcher_reports_its_own() {
    let outcome = Command::new(c_program("deadlocks")).arg("ring").run();
    assert_fault(
        &outcome,
        &[ALL_BLOCKED, "rank 0: MPI_Recv from rank 0", "0 -> 0"],
    );
    outcome.assert_stdout_has("no newline follows");
}

#[test]
fn rank_0_reports_under_other_launchers() {
    let mut jobs = Vec::new();
    for (name, report) in [("ring", RING), ("finalized", FINALIZED)] {
        let mut hydra = peer(Peer::Mpich).command("mpiexec");
        hydra.args(["-n", "3"]);
        jobs.extend([hydra, prterun(3)].map(|launcher| (start(launcher, name), report)));
    }
    // So many that some are heard only through another.
    let mut hydra = peer(Peer::Mpich).command("mpiexec");
    hydra.args(["-n", "11"]);
    jobs.push((start(hydra, "ring"), &["8 -> 9 -> 10 -> 0\n"]));
    for (running, report) in jobs {
        assert_fault(&running.finish(), report);
    }
}

/// The budget of one of two ranks is 64 MB, and each of these messages counts 4 KB.
#[test]
fn past_its_budget_a_blocking_send_waits() {
    let outcome = start(job(Device::Shm, 2), "flood").finish();
    let held = format!(
        "rank 1 has {} more unfinished messages",
        (64 << 10) / 4 + 1 - 6
    );
    assert_fault(&outcome, &["rank 0: MPI_Send to rank 1 with tag 1", &held]);
}

const UNPROVED: [&str; 3] = [
    "rank 0: MPI_Recv from rank 1 with tag 7 on MPI_COMM_WORLD",
    "rank 1: polling",
    "rank 2: not waiting in MPI",
];

/// Asks until the answer has all of `texts`, since ranks take a moment to get there.
fn await_status(job: &Running, texts: &[&str]) {
    let (pid, began) = (job.pid().as_raw_nonzero().to_string(), Instant::now());
    loop {
        let answer = tree().command("mpiexec").args(["--status", &pid]).run();
        if texts.iter().all(|text| answer.stdout.contains(text)) {
            return;
        }
        assert!(began.elapsed().as_secs() < 30, "no {texts:?} in {answer}");
        job.ends_within(Duration::from_millis(100));
    }
}

#[test]
fn a_running_job_answers_even_if_a_rank_is_stopped() {
    let mut running = start(job(Device::Mixed, 3), "unproved");
    await_status(&running, &UNPROVED);
    kill_process(pid_of(&mut running, 2), Signal::STOP).unwrap();
    await_status(&running, &[UNPROVED[0], "rank 2: no answer"]);
    kill_process(pid_of(&mut running, 2), Signal::CONT).unwrap();
    assert!(!running.ends_within(Duration::ZERO));

    let mut nobody = tree().command("mpiexec");
    (nobody.args(["--status", "0"]).run().assert_failure()).assert_stderr_has("is no mpiexec");
}

#[test]
fn a_rank_that_never_starts_mpi_is_told_from_those_that_wait_for_it() {
    let mut job = job(Device::Shm, 2);
    job.arg(c_program("deadlocks"));
    let running = job.args(["ring", ":", "-n", "1", "sleep", "60"]).start();
    await_status(
        &running,
        &["ranks 0-1: MPI_Init\n", "rank 2: before MPI_Init"],
    );
}

#[test]
fn a_job_that_passes_its_time_limit_shows_its_waits() {
    let mut jobs = [(); 2].map(|()| job(Device::Tcp, 3));
    jobs.iter_mut()
        .for_each(|job| _ = job.env("MPIEXEC_TIMEOUT", "4"));
    let [unproved, mut left_alone] = jobs;
    left_alone.env("MPIR_DEADLOCK", "Wait");
    let jobs = [
        (start(unproved, "unproved"), &UNPROVED[..1]),
        (start(left_alone, "ring"), &RING[1..]),
    ];
    for (running, texts) in jobs {
        let outcome = running.finish();
        outcome
            .assert_status(124)
            .assert_stderr_has("time limit of 4s\n");
        texts
            .iter()
            .for_each(|text| _ = outcome.assert_stderr_has(text));
    }
}

on_every_device!(waits_for_a_lost_process_of_another_job_fail, |device| {
    let side = |arguments: [&str; 2]| {
        job(device, 1)
            .arg(c_program("lost_guest"))
            .args(arguments)
            .start()
    };
    let pairs = ["lock", "flush", "fence", "file"].map(|wait| {
        let mut server = side(["serve", wait]);
        (side([server.await_output("\n").trim(), wait]), server)
    });
    for (client, server) in pairs {
        client.finish().assert_status(137);
        server.finish().assert_stdout_has("the wait has failed");
    }
});
