//! `mpir doctor` says what a job would find, and its advice works.

use std::path::Path;
use std::process::Command;

use mpir_tests::{Outcome, Peer, Run, c_program, compile, in_workspace, peer, tree};

fn doctor() -> Command {
    let mut mpir = tree().command("mpir");
    mpir.env("PATH", tree().search_path()).arg("doctor");
    mpir
}

/// The report has this line, but for its blanks.
#[track_caller]
fn assert_finds(outcome: &Outcome, expected: &str) {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lines = outcome.stdout.lines().map(words);
    let is_found = lines.any(|line| line.starts_with(expected));
    assert!(is_found, "no {expected:?} from {outcome}");
}

/// Links a program to MPICH with `flag`, which its own `mpicc` would override.
fn build_for_mpich(flag: &str, program: &Path) {
    let script = r#"cc "$0" -o "$1" "$2" -I"$3/include" -L"$3/lib" -Wl,-rpath,"$3/lib" -lmpi"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .arg(in_workspace("examples/c/init.c"));
    shell.arg(program).arg(flag).arg(peer(Peer::Mpich).root());
    shell.run().assert_success();
}

#[test]
fn a_sound_installation_is_described() {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n 321; exec mpir doctor "$0""#]);
    shell.env("PATH", tree().search_path());
    shell.env("MPIR_DEVICE", "tcp").env("MPIR_INTERFACE", "lo");
    let outcome = shell.arg(c_program("hosts")).run();
    outcome.assert_success();
    for line in [
        "tcp chosen; reaches the network",
        "shm not chosen",
        "trial packets arrive",
        "started by none",
        "lo 127.0.0.1/8, chosen",
        "descriptors 321",
        "No problem was found.",
    ] {
        assert_finds(&outcome, line);
    }
    outcome.assert_stdout_has("lib/libmpi.so.12: this installation's");
}

#[test]
fn problems_are_marked() {
    let mpichs = peer(Peer::Mpich).search_path();
    for (name, value, line) in [
        ("PATH", mpichs.to_str().unwrap(), "! mpiexec"),
        ("MPIR_DEVICE", "smoke", "! choice"),
        ("MPIR_INTERFACE", "eth77", "! choice MPIR_INTERFACE is"),
        ("SLURM_STEP_NUM_TASKS", "2", "! started by SLURM_STEP"),
    ] {
        assert_finds(doctor().env(name, value).run().assert_status(1), line);
    }
    let outcome = doctor().arg("./no-such").run();
    outcome.assert_stderr_has("there is no program ./no-such");
}

#[test]
fn the_launcher_and_the_allocation_are_found() {
    let mut mpiexec = tree().command("mpiexec");
    let outcome = mpiexec.arg(tree().path("bin/mpir")).arg("doctor").run();
    assert_finds(&outcome, "started by a launcher, with PMI-1");
    let allocation = [
        ("SLURM_JOB_ID", "1"),
        ("SLURM_JOB_NODELIST", "n[1-3]"),
        ("SLURM_TASKS_PER_NODE", "4(x3)"),
    ];
    let outcome = doctor().envs(allocation).run();
    assert_finds(&outcome, "hosts 3 from Slurm, with 12 slots");
}

#[test]
fn a_program_of_another_mpi_gets_the_cure_that_works() {
    let folder = tempfile::tempdir().unwrap();
    let (program, ours) = (folder.path().join("program"), tree().path("lib"));
    for (flag, variable, value) in [
        ("-Wl,--enable-new-dtags", "LD_LIBRARY_PATH", ours.clone()),
        (
            "-Wl,--disable-new-dtags",
            "LD_PRELOAD",
            ours.join("libmpi.so.12"),
        ),
    ] {
        build_for_mpich(flag, &program);
        let outcome = doctor().arg(&program).run();
        outcome.assert_status(1).assert_stdout_has(variable);
        let outcome = doctor().arg(&program).env(variable, value).run();
        outcome.assert_success();
        outcome.assert_stdout_has("this installation's");
    }
    let program = compile(&peer(Peer::OpenMpi), "examples/c/init.c");
    let outcome = doctor().arg(program).run();
    assert_finds(&outcome, "! libmpi.so.40");
    outcome.assert_stdout_has("compile the program with our mpicc");
    let outcome = doctor().arg("sh").run();
    outcome.assert_stdout_has("is linked to no MPI library");
}
