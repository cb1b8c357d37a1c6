//! The library as a guest in a program: how it may be loaded, and what checkers make of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use mpir_tests::{Device, Outcome, Run, c_program, in_workspace, job, on_every_device, tree};

use super::assert_passed_silently;

fn build(mut compiler: Command, name: &str, flags: &[&str], folder: &Path) -> PathBuf {
    let (source, built) = (format!("tests/c/{name}.c"), folder.join(name));
    compiler.arg(in_workspace(source)).args(flags);
    compiler.arg("-o").arg(&built).run().assert_success();
    built
}

fn passes_on_both_devices(command: &[&Path]) {
    assert_passed_silently(&job(Device::Mixed, 3).args(command).run(), 3);
}

on_every_device!(no_signal_is_handled_ignored_or_blocked, |device| {
    assert_passed_silently(&job(device, 2).arg(c_program("workout")).run(), 2);
});

#[test]
fn the_library_works_when_loaded_locally() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["-shared", "-fPIC", "-DAS_PLUGIN"];
    let plugin = build(tree().command("mpicc"), "workout", &flags, folder.path());
    let host = build(Command::new("cc"), "plugin_host", &["-ldl"], folder.path());
    passes_on_both_devices(&[&host, &plugin]);
}

#[test]
fn the_sanitizers_report_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["-fsanitize=address,leak"];
    let program = build(tree().command("mpicc"), "workout", &flags, folder.path());
    passes_on_both_devices(&[&program]);
}

fn under_valgrind(mut job: Command, program: &Path) -> Outcome {
    job.args(["valgrind", "--quiet", "--leak-check=full"]);
    let running = job.arg(program).start();
    running.finish_within(std::time::Duration::from_secs(300))
}

#[test]
fn valgrind_reports_nothing() {
    let outcome = under_valgrind(job(Device::Mixed, 3), &c_program("workout"));
    assert_passed_silently(&outcome, 3);
}

#[test]
fn valgrind_reports_nothing_of_openshmem() {
    let (folder, oshcc) = (tempfile::tempdir().unwrap(), tree().command("oshcc"));
    let program = build(oshcc, "shmem_teams", &[], folder.path());
    assert_passed_silently(&under_valgrind(job(Device::Shm, 2), &program), 2);
}
