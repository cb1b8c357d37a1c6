//! Ranks that die, and jobs that are killed at any moment. `KILLED_JOBS` says how many of those.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use mpir_tests::{Device, Outcome, Run, c_program, compile, job, on_every_device, tree};
use rustix::process::{Pid, Signal, kill_process};

use super::{confined, length_from};

/// Stands for ssh, so that the agent runs as on another host.
const SHELL_AS_SSH: &str = r#"sh -c 'shift; eval "$*"' ssh"#;
/// Stays between agent and program, and has a child that has left its session.
const WRAPPER: [&str; 3] = [
    "sh",
    "-c",
    r#"setsid sleep 100 >&- 2>&- & "$0" "$@"; exit $?"#,
];

#[test]
fn killed_jobs_leave_nothing() {
    let mut times: Vec<_> = (0..length_from("KILLED_JOBS", 24))
        .map(kill_a_job)
        .collect();
    times.sort();
    let (median, longest) = (times[times.len() / 2], times[times.len() - 1]);
    println!(
        "{} jobs were gone in {median:?}, and at most {longest:?}",
        times.len()
    );
    // A busy machine may hold up any one of them.
    assert!(median < Duration::from_secs(1));
}

/// Kills one process of a job. Gives how long it was until no other was left.
fn kill_a_job(seed: u64) -> Duration {
    let mut dice = fastrand::Rng::with_seed(seed);
    let folder = tempfile::tempdir().unwrap();
    let mut job = job(
        [Device::Shm, Device::Tcp, Device::Mixed][dice.usize(..3)],
        4,
    );
    if dice.u8(..4) == 0 {
        job.args(["-launcher", "ssh", "-launcher-exec", SHELL_AS_SSH]);
    }
    let wrapper = dice.bool().then_some(WRAPPER);
    job.args(wrapper.into_iter().flatten());
    job.arg(c_program("stress")).arg(seed.to_string());
    job.args(["1000", "2"]).current_dir(&folder);
    job.envs(["TMPDIR", "HOME", "XDG_RUNTIME_DIR"].map(|name| (name, folder.path())));
    let setup = "cd $TMPDIR; mount --bind $TMPDIR /dev/shm; echo starting";
    let mut running = confined(&[], setup, &job).start();
    running.await_output("starting");

    // As often during start-up as in the work that follows.
    sleep(Duration::from_secs_f64(0.3 * dice.f64().powi(4)));
    let processes = processes_in(folder.path()).into_iter();
    let mut victims: Vec<_> = processes.filter(|(_, name)| is_vital(name)).collect();
    dice.shuffle(&mut victims);
    let chosen = victims.pop().filter(|_| dice.u8(..3) > 0);
    let (victim, name) = chosen.unwrap_or((running.pid(), "mpiexec".into()));
    let killed = Instant::now();
    kill_process(victim, Signal::KILL).unwrap();

    let outcome = running.finish();
    while let [left, ..] = &processes_in(folder.path())[..] {
        let is_late = killed.elapsed() > Duration::from_secs(20);
        assert!(!is_late, "seed {seed}: {left:?} outlives {name}: {outcome}");
        sleep(Duration::from_millis(2));
    }
    let time = killed.elapsed();
    outcome.assert_failure();
    if name == "stress" {
        assert_one_report(&outcome);
    }
    let files: Vec<_> = fs::read_dir(&folder).unwrap().collect();
    assert!(files.is_empty(), "seed {seed}: {files:?}");
    time
}

fn is_vital(name: &str) -> bool {
    ["mpiexec", "mpir-agent", "stress"].contains(&name)
}

/// The living processes, with their names, that were given `folder` in a variable.
fn processes_in(folder: &Path) -> Vec<(Pid, String)> {
    let wanted = [b"TMPDIR=", folder.as_os_str().as_bytes()].concat();
    let read = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let variables = fs::read(entry.path().join("environ")).ok()?;
        variables
            .split(|&byte| byte == 0)
            .find(|&it| it == wanted)?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        Some((pid, name.trim().into()))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(read).collect()
}

/// The ranks that lose their peer say nothing.
#[track_caller]
fn assert_one_report(outcome: &Outcome) {
    let lines = outcome.stderr.lines();
    let reports: Vec<_> = lines.filter(|line| line.starts_with("mpi")).collect();
    let is_one = matches!(reports[..], [line] if line.starts_with("mpiexec: rank "));
    assert!(is_one, "{outcome}");
}

on_every_device!(a_killed_rank_ends_the_job_within_a_second, |device| {
    let attempt = || {
        let mut job = job(device, 4);
        job.args(["sh", "-c", "trap '' TERM; exec $0 pause"]);
        let mut running = job.arg(c_program("last_rank_fails")).start();
        let output = running.await_output(" waits\n");
        let pid = output.split_whitespace().rev().nth(1).unwrap();
        let killed = Instant::now();
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        let outcome = running.finish();
        assert_one_report(outcome.assert_status(137));
        outcome.assert_stderr_has("mpiexec: rank 3 on ");
        killed.elapsed()
    };
    // A busy machine may hold up any one attempt.
    assert!((0..10).any(|_| attempt() < Duration::from_secs(1)));
});

#[test]
fn an_abort_loses_nothing_that_cxx_has_buffered() {
    let program = compile(&tree(), "tests/c/last_words.cpp");
    let outcome = job(Device::Shm, 1).arg(program).run();
    outcome.assert_status(42).assert_lines(["last words"]);
    outcome.assert_stderr_has("last log");
}

#[test]
fn a_client_that_crashes_within_a_send_holds_up_nobody() {
    let program = c_program("crashing_client");
    let mut server = job(Device::Shm, 2).arg(&program).arg("serve").start();
    let port = server.await_output("\n");
    let client = Command::new(&program).arg(port.trim()).run();
    assert_eq!(client.assert_failure().stderr, "");
    server.finish().assert_passed(2);
}
