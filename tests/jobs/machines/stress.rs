//! The stress program, briefly. `STRESS_SECONDS` and `STRESS_SEED` make it a long run.

use std::time::Duration;

use mpir_tests::{Run, c_program, job, on_every_device, unruly_job};

use super::length_from;

on_every_device!(random_work_is_right, |device| {
    let seconds = length_from("STRESS_SECONDS", 1);
    let run = |ranks: usize, threads: u64, seconds: u64| {
        let arguments = [length_from("STRESS_SEED", 1), seconds, threads];
        let mut job = job(device, ranks);
        job.arg(c_program("stress"));
        let running = job.args(arguments.map(|it| it.to_string())).start();
        let outcome = running.finish_within(Duration::from_secs(seconds + 400));
        print!("{device:?}: {}", outcome.assert_passed(ranks).stdout);
    };
    // Ranks that have a CPU each wait in another way, and threads use other lanes and locks.
    run(2, 1, seconds / 15);
    run(4, 3, seconds);
});

#[test]
fn random_work_is_right_on_an_unruly_device() {
    for seed in [6, 7] {
        let mut job = unruly_job(seed, 3);
        job.arg(c_program("stress")).arg(seed.to_string());
        job.args(["0", "2"]).run().assert_passed(3);
    }
}
