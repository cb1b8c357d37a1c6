//! The Rust interface as its users meet it: the examples, and a crate outside the checkout.
//!
//! Its calls are tested in `mpir/local/tests`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use mpir_tests::{Device, Outcome, Run, in_workspace, job};
use xtask::in_target;
use xtask::tree::Profile;

use crate::example_device;

/// A first build compiles mpir and all that it needs.
const BUILD_LIMIT: Duration = Duration::from_secs(900);

/// Runs an example alone, and on so many ranks on every kind of device.
fn run_example(name: &str, ranks: usize, check: impl Fn(&Outcome)) {
    let source = in_workspace(format!("examples/rust/{name}.rs"));
    let program = in_target("programs/rust").join(name);
    xtask::rust::compile(Profile::Dev, &source, &[], &program).unwrap();
    check(Command::new(&program).run().assert_success());
    for device in [Device::Shm, Device::Tcp, Device::Mixed] {
        check(job(device, ranks).arg(&program).run().assert_success());
    }
    let mut observed = job(Device::Shm, ranks);
    let outcome = observed.args(["--check", "--profile"]).arg(&program).run();
    check(outcome.assert_success().assert_stderr_has("\n  Comm::"));
}

#[test]
fn heat() {
    run_example("heat", 4, |outcome| {
        let error = outcome.stdout.trim_end().rsplit_once("the error is ");
        let error = error.and_then(|(_, number)| number.parse::<f64>().ok());
        assert!(error.is_some_and(|error| error < 1e-9), "{outcome}");
    });
}

#[test]
fn farm() {
    run_example("farm", 3, |outcome| {
        let line = |(n, primes)| format!("{primes} primes from {n}000 to {n}999");
        outcome.assert_lines([168, 135, 127, 120, 119].into_iter().enumerate().map(line));
    });
}

#[test]
fn streams() {
    run_example("streams", 3, |outcome| {
        let line = |power| format!("The mean of x^{power} is {:.4}", 1.0 / (power + 1) as f64);
        outcome.assert_lines((1..=3).map(line));
    });
}

#[test]
fn an_outside_crate_needs_only_git() {
    let folder = tempfile::tempdir().unwrap();
    make_crate(folder.path());
    let cargo = |arguments: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&folder).args(arguments.split(' '));
        // Other people's crates are built there already.
        cargo.env("CARGO_TARGET_DIR", in_target(""));
        cargo.start().finish_within(BUILD_LIMIT)
    };
    let tested = cargo("test");
    tested.assert_success().assert_stdout_has("2 passed");
    assert!(!tested.stderr.contains("warning"), "{tested}");
    (cargo("run --quiet --bin outside-ring").assert_success()).assert_lines(["Rank 0 received 0"]);
    let hello = |ranks| (0..ranks).map(move |rank| format!("Hello from rank {rank} of {ranks}"));
    (cargo("run --quiet --bin outside-launching").assert_success()).assert_lines(hello(3));

    let plugin = example_device::plugin();
    for device in [Path::new("shm"), Path::new("tcp"), &plugin] {
        let run = |program| {
            let mut job = job(Device::Shm, 4);
            job.env("MPIR_DEVICE", device).arg(in_target(program)).run()
        };
        let line = |sender| format!("Rank {} received {sender}", (sender + 1) % 4);
        (run("debug/outside-ring").assert_success()).assert_lines((0..4).map(line));
        (run("debug/outside-launching").assert_success()).assert_lines(hello(4));
    }

    let broken = cargo("rustc --example outside-soundness --message-format short -- --cfg broken");
    assert_errors_as_marked(&broken);
}

/// Every line of the source that ends in a comment has an error that holds it, and no other has any.
fn assert_errors_as_marked(outcome: &Outcome) {
    let source = fs::read_to_string(in_workspace("tests/outside/soundness.rs")).unwrap();
    let marks = (1_usize..).zip(source.lines());
    let marks = marks.filter_map(|(number, line)| Some((number, line.split_once(" // ")?.1)));
    let errors = outcome.stderr.lines().filter_map(|line| {
        let (number, rest) = line.split_once("soundness.rs:")?.1.split_once(':')?;
        rest.contains(" error")
            .then_some((number.parse().ok()?, rest))
    });
    let mut unmarked: BTreeSet<usize> = errors.clone().map(|(number, _)| number).collect();
    for (number, mark) in marks {
        let is_there = errors
            .clone()
            .any(|it| it.0 == number && it.1.contains(mark));
        assert!(is_there, "line {number} lacks {mark}: {outcome}");
        unmarked.remove(&number);
    }
    assert!(unmarked.is_empty(), "lines {unmarked:?}: {outcome}");
}

fn make_crate(folder: &Path) {
    for (source, place) in [
        ("Cargo.lock", "Cargo.lock"),
        ("examples/rust/ring.rs", "src/bin/outside-ring.rs"),
        ("tests/outside/launching.rs", "src/bin/outside-launching.rs"),
        ("tests/outside/ranks.rs", "tests/ranks.rs"),
        (
            "tests/outside/soundness.rs",
            "examples/outside-soundness.rs",
        ),
    ] {
        fs::create_dir_all(folder.join(place).with_file_name("")).unwrap();
        fs::copy(in_workspace(source), folder.join(place)).unwrap();
    }
    let git = format!("git = 'file://{}'", snapshot().display());
    let manifest = format!(
        "package = {{ name = 'outside', edition = '2024' }}
        [dependencies]
        mpir = {{ {git} }}
        mpir-local = {{ {git} }}
        shm-device = {{ {git}, default-features = false }}
        [profile.dev]
        opt-level = 1
        debug = false
        incremental = false
        [profile.dev.package]\n"
    );
    let unshared =
        "outside mpir mpir-local mpir-launcher mpir-devices mpir-pmi mpid-api shm-device";
    let quick = unshared
        .split(' ')
        .map(|it| format!("{it}.opt-level = 0\n"));
    fs::write(
        folder.join("Cargo.toml"),
        manifest + &quick.collect::<String>(),
    )
    .unwrap();
}

/// A repository of the checkout as it is now. The same files make the same commit, which cargo has
/// built already.
fn snapshot() -> PathBuf {
    let repository = in_target("outside.git");
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(in_workspace("")).args(arguments);
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", ".");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "mpir");
            git.env(format!("GIT_{role}_EMAIL"), "");
            git.env(format!("GIT_{role}_DATE"), "@0 +0000");
        }
        git.run().assert_success().stdout.trim().to_owned()
    };
    git(&["init", "--quiet"]);
    git(&["add", "--all", ".", ":!docs", ":!tests/outside"]);
    let commit = git(&["commit-tree", "-m", "Snapshot", &git(&["write-tree"])]);
    git(&["update-ref", "HEAD", &commit]);
    repository
}
