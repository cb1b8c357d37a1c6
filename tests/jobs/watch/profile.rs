//! `mpiexec --profile` and `--timeline`.

use std::process::Command;

use mpir_tests::{Device, Outcome, Run, c_program, job};
use serde_json::Value;

fn run(options: &[&str], queries: &str) -> Outcome {
    let mut job = job(Device::Mixed, 2);
    job.args(options)
        .arg(c_program("known_calls"))
        .arg(queries)
        .run()
}

/// The seconds, calls and bytes of the row that has this name.
#[track_caller]
fn row(outcome: &Outcome, name: &str) -> (f64, u64, u64) {
    let mut rows = outcome
        .stderr
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row.first() == Some(&name));
    let row = row.unwrap_or_else(|| panic!("no {name} in {outcome}"));
    (
        row[1].parse().unwrap(),
        row[3].parse().unwrap(),
        row[4].parse().unwrap(),
    )
}

#[test]
fn the_summary_has_each_call_and_each_rank() {
    assert_eq!(run(&[], "0").assert_passed(2).stderr, "");
    let outcome = run(&["--profile"], "0");
    outcome
        .assert_passed(2)
        .assert_stderr_has("profile of 2 of 2 ranks");
    for (name, calls, bytes) in [
        ("MPI_Send", 1000, 24_000),
        ("MPI_Recv", 1000, 24_000),
        ("MPI_Allreduce", 2, 1600),
        ("MPI_Gather", 2, 32),
        ("MPI_Comm_rank", 2, 0),
        ("0", 1006, 24_840),
        ("1", 1006, 24_824),
    ] {
        let row = row(&outcome, name);
        assert_eq!((row.1, row.2), (calls, bytes), "{name} in {outcome}");
    }
    assert!(row(&outcome, "1").0 > 0.3, "{outcome}");
}

#[test]
fn the_timeline_has_every_call_in_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(
        &["--timeline", file.path().to_str().unwrap(), "--profile"],
        "9000",
    )
    .assert_passed(2);
    let trace: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let named = events
        .iter()
        .find(|event| event["args"]["name"] == "rank 1");
    let is_its_call = |event: &&Value| event["pid"] == named.unwrap()["pid"] && event["ph"] == "X";
    let calls: Vec<_> = events.iter().filter(is_its_call).collect();
    assert_eq!(calls.len(), 1006 + 9000);
    assert_eq!(
        (&calls[3]["name"], &calls[3]["args"]["bytes"]),
        (&"MPI_Recv".into(), &24.into())
    );
    let micros = |event: &Value, key| event[key].as_f64().unwrap();
    let ends_first =
        |a: &&Value, b: &&Value| micros(a, "ts") + micros(a, "dur") < micros(b, "ts") + 0.01;
    assert!(calls.is_sorted_by(ends_first));
    assert!(micros(calls[1006], "ts") - micros(calls[0], "ts") > 300_000.0);
}

#[test]
fn a_full_timeline_drops_calls_but_the_summary_counts_them() {
    let outcome = run(&["--timeline", "/dev/null"], "250000");
    outcome
        .assert_passed(2)
        .assert_stderr_has("full before the last 2012 calls");
    assert_eq!(row(&outcome, "MPI_Is_thread_main").1, 500_000);
}

#[test]
fn a_timeline_that_cannot_be_written_fails_the_job() {
    for path in ["/dev/full", "/dev/null/timeline"] {
        let outcome = run(&["--timeline", path], "0");
        outcome
            .assert_failure()
            .assert_stderr_has(&format!("cannot write the timeline {path}"));
    }
}

#[test]
fn a_program_without_mpiexec_prints_its_own() {
    let mut program = Command::new(c_program("mistakes"));
    let outcome = program.env("MPIR_PROFILE", "summary").arg("none").run();
    outcome
        .assert_passed(1)
        .assert_stderr_has("mpir: profile of rank 0");
    assert_eq!(row(&outcome, "MPI_Sendrecv").1, 2);
}

#[test]
fn waits_of_openshmem_are_timed() {
    let mut job = job(Device::Shm, 1);
    let outcome = job.arg("--profile").arg(c_program("shmem_teams")).run();
    assert!(row(outcome.assert_success(), "shmem_team_sync").1 > 0);
}
