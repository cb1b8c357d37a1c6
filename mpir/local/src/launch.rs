//! Starts this program again as `mpiexec`, which starts it again as each rank.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, process, thread};

use crate::Job;

/// Tells a rank which of its thread's jobs it is for.
pub const NUMBER_VARIABLE: &str = "MPIR_LOCAL_JOB";

/// The name under which the program is `mpiexec`.
const LAUNCHER: &str = "mpir-local-mpiexec";
const TEST_SECONDS: &str = "300";
/// Without this, a job in which the harness found no such test would pass.
const SUCCESS: &str = "mpir-local: this rank has succeeded\n";

#[track_caller]
pub fn launch(job: &Job, number: &str) {
    let program = env::current_exe().expect("the program has a path");
    let mut mpiexec = Command::new(&program);
    mpiexec.arg0(LAUNCHER).env(NUMBER_VARIABLE, number);
    let test = test_name();
    if test.is_some() && env::var_os("MPIEXEC_TIMEOUT").is_none() {
        mpiexec.env("MPIEXEC_TIMEOUT", TEST_SECONDS);
    }
    mpiexec.envs(job.variables.clone()).args(&job.options);
    mpiexec.args(["-n", &job.ranks.to_string()]).arg(program);
    match test {
        Some(name) => run_test(&mut mpiexec, &name, job.ranks),
        None => run_program(&mut mpiexec),
    }
}

/// A rank has done its part.
pub fn report_success() {
    if test_name().is_some() {
        print!("{SUCCESS}");
    }
}

/// The test harness names each thread after its test.
fn test_name() -> Option<String> {
    let thread = thread::current();
    thread.name().filter(|&it| it != "main").map(str::to_owned)
}

fn run_program(mpiexec: &mut Command) {
    let status = mpiexec.args(env::args_os().skip(1)).status();
    let status = status.expect("the program can be started again");
    if !status.success() {
        process::exit(status.code().unwrap_or(1));
    }
}

#[track_caller]
fn run_test(mpiexec: &mut Command, name: &str, ranks: usize) {
    mpiexec.args([name, "--exact", "--include-ignored", "--nocapture"]);
    // With more threads the harness waits on a timer, and so no deadlock could be proved.
    mpiexec.args(["--quiet", "--test-threads=1"]);
    let output = mpiexec.stdin(Stdio::null()).output();
    let output = output.expect("the test can be started again");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let printed = stdout.replace(SUCCESS, "").replace("running 1 test\n", "");
    if !printed.trim().is_empty() {
        println!("{}", printed.trim_matches('\n'));
    }
    let status = output.status;
    assert!(
        status.success(),
        "the job of {ranks} ranks failed ({status}):\n{stderr}"
    );
    eprint!("{stderr}");
    assert!(
        stdout.contains(SUCCESS),
        "no rank reached the end of its job in the test {name:?}"
    );
}

/// `mpiexec` forks and waits for signals, so it must run before a test harness starts a thread.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = become_mpiexec_if_asked;

extern "C" fn become_mpiexec_if_asked() {
    let mut arguments = env::args_os();
    if arguments.next().is_none_or(|name| name != LAUNCHER) {
        return;
    }
    // SAFETY: no handler is involved. Rust would do the same before `main`.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let status = mpir_launcher::mpiexec(arguments.collect()).unwrap_or_else(|error| {
        eprintln!("mpiexec: {error:#}");
        2
    });
    process::exit(status.into());
}
