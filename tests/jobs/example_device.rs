//! The example device, built outside the workspace as a plugin author's would be.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use mpir_tests::{Device, Run, c_program, in_workspace, job, tree};

/// A first build compiles `mpid-api` and all that it needs.
const BUILD_LIMIT: Duration = Duration::from_secs(600);

pub fn plugin() -> PathBuf {
    let target = xtask::in_target("socket-device");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("build").arg("--target-dir").arg(&target);
    cargo.current_dir(in_workspace("examples/socket-device"));
    cargo.start().finish_within(BUILD_LIMIT).assert_success();
    target.join("debug/libsocket_device.so")
}

#[test]
fn it_conforms() {
    let outcome = tree().command("mpir").arg("conform").arg(plugin()).run();
    outcome
        .assert_success()
        .assert_stdout_has("No promise is broken");
}

#[test]
fn it_runs_programs_alone_and_between_hosts() {
    let alone = plugin().display().to_string();
    let between_hosts = format!("shm,{alone}");
    for (layout, devices) in [(Device::Shm, alone), (Device::Mixed, between_hosts)] {
        for program in ["middling_messages", "router"] {
            let mut job = job(layout, 4);
            job.env("MPIR_DEVICE", &devices).arg(c_program(program));
            job.run().assert_passed(4);
        }
    }
}
