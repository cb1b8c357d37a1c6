//! What the build driver, the whole-job tests and the benchmark share.

pub mod compile;
pub mod dist;
pub mod files;
mod fortran;
pub mod mpi4py;
pub mod peers;
pub mod rust;
pub mod tree;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A path inside the checkout.
pub fn in_workspace(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("")
        .join(path)
}

/// A path inside cargo's output folder.
pub fn in_target(path: impl AsRef<Path>) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    in_workspace(target).join(path)
}

/// `cargo SUBCOMMAND` for this workspace.
pub fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new("cargo");
    command
        .arg(subcommand)
        .arg("--manifest-path")
        .arg(in_workspace("Cargo.toml"))
        .arg("--target-dir")
        .arg(in_target(""));
    command
}

/// Runs a command, and fails unless it succeeds.
pub fn run(command: &mut Command) -> Result<()> {
    capture(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs a command and returns its standard output, or fails unless it succeeds.
pub fn capture(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    let status = output.status;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Replaces this process, so that the command's status and signals are the task's own.
pub fn hand_over(command: &mut Command) -> Result<()> {
    let error = command.exec();
    Err(error).with_context(|| format!("cannot start {command:?}"))
}
