//! Programs and launchers made for other MPIs work with our library, and so does a moved tree.

use std::path::Path;
use std::process::Command;

use mpir_tests::{
    Device, Outcome, Peer, Run, Tree, c_program, compile, in_workspace, job, on_every_device, peer,
    tree,
};

const PROGRAM: &str = "tests/c/mapped_files.c";

/// The job ran, on the library and the device of `tree`.
#[track_caller]
pub fn assert_ran_on(tree: &Tree, ranks: usize, outcome: &Outcome) {
    outcome.assert_passed(ranks);
    for file in ["lib/libmpi.so.12", "lib/mpir/devices/libshm_device.so"] {
        let path = tree.path(file).canonicalize().unwrap();
        outcome.assert_stdout_has(&format!(" {}\n", path.display()));
    }
}

/// Makes a program that was built for any `libmpi.so.12` use ours.
fn job_on_our_library(device: Device, ranks: usize, program: &Path) -> Command {
    let mut mpiexec = job(device, ranks);
    mpiexec
        .env("LD_LIBRARY_PATH", tree().path("lib"))
        .arg(program);
    mpiexec
}

#[test]
fn a_tree_works_after_it_is_moved() {
    let folder = tempfile::tempdir().unwrap();
    let first = folder.path().join("first");
    let moved = Tree::at(folder.path().join("second place")).unwrap();
    let mut copy = Command::new("cp");
    copy.arg("-a")
        .arg(tree().root())
        .arg(&first)
        .run()
        .assert_success();
    std::fs::rename(first, moved.root()).unwrap();

    let program = folder.path().join("program");
    for (compiler, launcher) in [("mpicc", "mpiexec"), ("mpicxx", "mpirun")] {
        let mut compiler = moved.command(compiler);
        compiler
            .arg(in_workspace(PROGRAM))
            .arg("-o")
            .arg(&program)
            .run()
            .assert_success();
        assert_ran_on(
            &moved,
            3,
            &moved
                .command(launcher)
                .args(["-n", "3"])
                .arg(&program)
                .run(),
        );
    }
}

#[test]
fn a_program_compiled_by_mpich_runs_on_our_library() {
    let program = compile(&peer(Peer::Mpich), PROGRAM);
    assert_ran_on(
        &tree(),
        3,
        &job_on_our_library(Device::Shm, 3, &program).run(),
    );
}

#[test]
fn our_program_runs_under_the_mpiexec_of_mpich() {
    let mut mpiexec = peer(Peer::Mpich).command("mpiexec");
    let outcome = mpiexec
        .args(["-n", "3"])
        .arg(c_program("mapped_files"))
        .run();
    assert_ran_on(&tree(), 3, &outcome);
}

// It has no run path, so ours is the only `libmpi.so.12` that it can find.
on_every_device!(intel_benchmarks, |device| {
    let program = peer(Peer::Intel).path("bin/IMB-MPI1");
    job_on_our_library(device, 3, &program)
        .args(["-iter", "3", "-msglog", "0:18"])
        .run()
        .assert_success()
        .assert_stdout_has("# Benchmarking PingPong")
        .assert_stdout_has("# Benchmarking Barrier")
        .assert_stdout_has("# All processes entering MPI_Finalize");
});
