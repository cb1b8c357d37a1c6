//! The library as a guest in a program: how it may be loaded, and what checkers make of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use mpir_tests::{Device, Run, c_program, in_workspace, job, on_every_device, tree};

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

#[test]
fn valgrind_reports_nothing() {
    let mut job = job(Device::Mixed, 3);
    job.args(["valgrind", "--quiet", "--leak-check=full"]);
    let running = job.arg(c_program("workout")).start();
    let limit = std::time::Duration::from_secs(300);
    assert_passed_silently(&running.finish_within(limit), 3);
}
