//! The wheel, the same from a git URL, and the tarball, each installed outside the checkout.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use mpir_tests::{Outcome, Run, Tree, in_workspace, tree};
use tempfile::{TempDir, tempdir};
use xtask::dist;
use xtask::mpi4py::{self, Mpi4py};

use crate::foreign::assert_ran_on;

/// Enough to compile `xtask` from nothing on a busy machine.
const INSTALLING: Duration = Duration::from_secs(600);

/// The wheel and the tarball of the staged tree.
pub static PACKAGES: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let options = dist::Options {
        only: None,
        into: Some(xtask::in_target("stage-dist")),
        tree: Some(tree().root().into()),
    };
    dist::make(&options).unwrap().try_into().unwrap()
});

/// A new venv, and a `pip install` into it of mpi4py and whatever the caller adds.
fn new_venv(folder: &TempDir) -> (Tree, Command) {
    let venv = Tree::at(folder.path().join("a venv")).unwrap();
    let mut python = Command::new("python3");
    python.args(["-m", "venv", "--without-pip"]);
    python.arg(venv.root()).run().assert_success();
    let mut pip = Mpi4py::install().unwrap().venv.command("pip");
    pip.arg("--python").arg(venv.path("bin/python"));
    pip.args(["install", "--no-compile", "--disable-pip-version-check"]);
    pip.arg(format!("mpi4py=={}", mpi4py::VERSION));
    (venv, pip)
}

/// Runs `script` with no variable but `PATH`, which leads to `mpi` and a C compiler and no Rust.
/// `$1` is the source of `mapped_files.c`.
fn with_only(mpi: &Tree, script: &str) -> Outcome {
    let folder = tempdir().unwrap();
    for tool in ["cc", "as", "ld"] {
        symlink(Path::new("/usr/bin").join(tool), folder.path().join(tool)).unwrap();
    }
    let path = env::join_paths([&mpi.path("bin"), folder.path()]).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", path).current_dir(&folder);
    shell.args(["-ec", script, "script"]);
    shell.arg(in_workspace("tests/c/mapped_files.c")).run()
}

fn assert_c_runs_on(mpi: &Tree) {
    let outcome = with_only(mpi, r#"mpicc "$1" -o program; mpiexec -n 3 ./program"#);
    assert_ran_on(mpi, 3, &outcome);
    assert!(!outcome.stdout.contains(tree().root().to_str().unwrap()));
}

fn assert_python_and_c_run_on(venv: &Tree) {
    let script = "python -m mpi4py --mpi-lib-version
        mpiexec -n 3 python -m mpi4py.bench helloworld";
    let outcome = with_only(venv, script);
    outcome.assert_success().assert_stdout_has("mpir");
    for rank in 0..3 {
        outcome.assert_stdout_has(&format!("I am process {rank} of 3"));
    }
    assert_c_runs_on(venv);
}

#[test]
fn the_wheel_serves_python_and_c() {
    let folder = tempdir().unwrap();
    let [wheel, _] = &*PACKAGES;
    assert!(wheel.to_str().unwrap().contains("-manylinux_2_"));
    let (venv, mut pip) = new_venv(&folder);
    let installing = pip.arg(wheel).start();
    installing.finish_within(INSTALLING).assert_success();
    assert_python_and_c_run_on(&venv);

    // By whatever names a program asks for the library, it gets one copy.
    let names = "-Wl,--no-as-needed -lshmem -l:libmpich.so.12";
    let script = format!(r#"mpicc "$1" {names} -o program; mpirun -n 2 ./program"#);
    let outcome = with_only(&venv, &script);
    assert_ran_on(&venv, 2, &outcome);
    outcome.assert_stdout_has("libmpich.so.12");
    let size = |file| fs::metadata(venv.path(file)).unwrap().len();
    assert!(size("lib/libmpich.so.12") < size("lib/libmpi.so.12") / 50);
}

#[test]
fn pip_installs_from_a_git_url() {
    let folder = tempdir().unwrap();
    // A repository of the files as they are, committed or not.
    let script = r#"git init --quiet . && git --work-tree "$1" add --all &&
        git -c user.name=test -c user.email=test@localhost commit --quiet --message test"#;
    let mut git = Command::new("sh");
    git.current_dir(&folder).args(["-c", script, "script"]);
    git.arg(in_workspace("")).run().assert_success();

    let (venv, mut pip) = new_venv(&folder);
    // The clone builds its own xtask. An optimised mpir would take minutes, so it packs ours.
    pip.env("CARGO_TARGET_DIR", xtask::in_target("from-git"))
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
        .env("CARGO_INCREMENTAL", "0")
        .arg(format!(
            "--config-settings=tree={}",
            tree().root().display()
        ))
        .arg(format!("git+file://{}", folder.path().display()));
    pip.start().finish_within(INSTALLING).assert_success();
    assert_python_and_c_run_on(&venv);
}

#[test]
fn the_tarball_works_wherever_it_is_unpacked() {
    let folder = tempdir().unwrap();
    let place = folder.path().join("any place, really");
    fs::create_dir(&place).unwrap();
    let mut tar = Command::new("tar");
    tar.current_dir(&place).arg("-xf");
    tar.arg(&PACKAGES[1]).run().assert_success();
    let mpi = Tree::at(place.join(concat!("mpir-", env!("CARGO_PKG_VERSION")))).unwrap();
    assert_c_runs_on(&mpi);
    assert!(mpi.path("LICENSE-MIT").exists());
    with_only(&mpi, "mpir doctor").assert_success();
}
