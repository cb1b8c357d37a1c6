//! Jobs that look stuck for longer than a proof takes, and are not.

use std::process::Command;
use std::time::Duration;

use mpir_tests::{Device, Run, Running, c_program, c_test, job, unruly_job};
use rustix::process::{Signal, kill_process};

use super::pid_of;

/// Well over the time that a proof takes.
const PROOF: Duration = Duration::from_secs(2);

c_test!(flow_control, 2);

fn start(job: Command, name: &str) -> Running {
    super::start(job, "no_deadlock", name)
}

#[test]
fn whatever_could_still_end_a_wait_is_waited_for() {
    let mut lagging = unruly_job(2, 2);
    lagging.env("MPIR_UNRULY_LAG", "3000");
    let in_flight = start(lagging, "in_flight");
    let jobs = [
        "slow_rank",
        "slow_relay",
        "sleeping_thread",
        "timed_thread",
        "signalled_thread",
        "thread_woken_from_outside",
        "generalised_request",
        "slow_operator",
        "slow_file",
    ];
    let jobs = jobs.map(|name| start(job(Device::Shm, 2), name));
    for running in jobs.into_iter().chain([in_flight]) {
        running.finish().assert_passed(2);
    }
}

/// Rank 1 has claimed to be stalled when it stops, and its message comes after that.
#[test]
fn a_stopped_rank_is_waited_for() {
    let mut running = start(job(Device::Tcp, 2), "stopped_rank");
    let pids = [0, 1].map(|rank| pid_of(&mut running, rank));
    assert!(!running.ends_within(PROOF / 2));
    kill_process(pids[1], Signal::STOP).unwrap();
    kill_process(pids[0], Signal::USR1).unwrap();
    assert!(!running.ends_within(PROOF));
    kill_process(pids[1], Signal::CONT).unwrap();
    running.finish().assert_passed(2);
}

/// The server waits for a client, and then in `MPI_Finalize` for a job that is not its launcher's.
#[test]
fn an_open_port_and_a_connected_job_are_waited_for() {
    let side = |arguments| {
        job(Device::Shm, 2)
            .arg(c_program("meet"))
            .args::<[&str; 2], _>(arguments)
            .start()
    };
    let mut server = side(["serve", "stay"]);
    let port = server.await_output("\n");
    assert!(!server.ends_within(PROOF));
    side([&port, "tarry"]).finish().assert_passed(2);
    server.finish().assert_passed(2);
}
