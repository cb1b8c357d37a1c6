//! `mpiexec` and the compiler wrappers. Where no MPI is needed, a rank is a shell or `pmi-rank`.

mod build_systems;
mod ending;
mod hosts;
mod pmi;
mod start;
mod streams;
mod wrappers;

use std::process::Command;

use mpir_tests::{Outcome, Run, tree};

const PMI_RANK: &str = env!("CARGO_BIN_EXE_pmi-rank");

/// `mpiexec OPTIONS`, where the options are split at spaces.
fn mpiexec(options: &str) -> Command {
    let mut command = tree().command("mpiexec");
    command.args(options.split_whitespace());
    command
}

/// A job whose ranks run `script`, in which `$RANK` is `pmi-rank`.
fn job_of(options: &str, script: &str) -> Command {
    let mut command = mpiexec(options);
    command.env("RANK", PMI_RANK).args(["sh", "-c", script]);
    command
}

/// Makes `command` run `script` with our tools on its `PATH`, and `$RANK` as above.
fn add_shell<'c>(command: &'c mut Command, script: &str) -> &'c mut Command {
    command
        .env("PATH", tree().search_path())
        .env("RANK", PMI_RANK);
    command.args(["bash", "-o", "pipefail", "-c", script])
}

/// Runs `script` in an empty folder.
fn shell(script: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    add_shell(Command::new("env").current_dir(&folder), script).run()
}
