//! PMI between each client and each launcher, through wrappers, and for jobs within jobs.

use std::process::Command;

use mpir_tests::{Peer, Run, compile, peer, tree};

use super::{PMI_RANK, job_of, mpiexec, shell};

/// Runs its arguments with the PMI descriptor closed, and stays their parent.
const CLOSING_WRAPPER: [&str; 4] = ["bash", "-c", r#""$@" {PMI_FD}<&-; exit $?"#, "wrapper"];
const TWO_RANKS: [&str; 2] = ["0/2 app 0 node 0", "1/2 app 0 node 0"];

fn hydra(which: Peer, ranks: &str) -> Command {
    let mut command = peer(which).command("mpiexec");
    command.args(["-n", ranks]);
    command
}

#[test]
fn values_of_any_size_reach_other_nodes() {
    mpiexec("-launcher fork -hosts a:2,b -n 3")
        .args([PMI_RANK, "exchange", ":", "-n", "1", PMI_RANK, "exchange"])
        .run()
        .assert_success()
        .assert_lines([
            "0/4 app 0 node 0",
            "1/4 app 0 node 0",
            "2/4 app 0 node 1",
            "3/4 app 1 node 0",
        ]);
}

#[test]
fn our_client_works_under_both_hydras() {
    for which in [Peer::Mpich, Peer::Intel] {
        let outcome = hydra(which, "2").args([PMI_RANK, "exchange"]).run();
        outcome.assert_success().assert_lines(TWO_RANKS);
    }
}

#[test]
fn mpichs_library_works_under_our_launcher() {
    let program = compile(&peer(Peer::Mpich), "tests/c/spawn_self.c");
    mpiexec("-n 2")
        .arg(program)
        .arg("two words")
        .run()
        .assert_passed(2)
        .assert_stdout_has("child got <two words>");
}

#[test]
fn each_job_has_a_new_secret_that_is_in_no_variable() {
    let run = || job_of("", "$RANK secret; env").run().stdout;
    let (first, second) = (run(), run());
    let key = &first[16..80];
    assert!(key.bytes().all(|byte| byte.is_ascii_hexdigit()), "{first}");
    assert_eq!(
        (first.matches(key).count(), second.matches(key).count()),
        (1, 0)
    );
}

#[test]
fn a_rank_joins_through_a_wrapper_that_closes_descriptors() {
    let outcome = mpiexec("-n 2")
        .args(CLOSING_WRAPPER)
        .args([PMI_RANK, "exchange"])
        .run();
    outcome.assert_success().assert_lines(TWO_RANKS);
    let outcome = hydra(Peer::Mpich, "2")
        .args(CLOSING_WRAPPER)
        .args([PMI_RANK, "exchange"])
        .run();
    outcome
        .assert_failure()
        .assert_stderr_has("did a wrapper close it?");
}

#[test]
fn a_script_may_run_one_mpi_program_after_another() {
    job_of("-n 2", "$RANK exchange && $RANK exchange")
        .run()
        .assert_success()
        .assert_lines(TWO_RANKS.repeat(2));
}

#[test]
fn a_program_that_a_rank_starts_is_a_job_of_its_own() {
    let wrapped = |mut command: Command| {
        command.args(CLOSING_WRAPPER);
        command
    };
    for mut launcher in [
        mpiexec("-n 2"),
        wrapped(mpiexec("-n 2")),
        hydra(Peer::Mpich, "2"),
    ] {
        let outcome = launcher.args([PMI_RANK, "run", PMI_RANK, "exchange"]).run();
        outcome.assert_success().assert_lines(["alone", "alone"]);
    }
}

#[test]
fn launchers_nest() {
    let hydra = peer(Peer::Mpich).path("bin/mpiexec");
    for inner in [tree().path("bin/mpiexec"), hydra] {
        let mut outer = mpiexec("-n 3");
        outer
            .args([PMI_RANK, "run"])
            .arg(inner)
            .args(["-n", "2", PMI_RANK, "exchange"]);
        outer
            .run()
            .assert_success()
            .assert_lines(TWO_RANKS.repeat(3));
    }
}

#[test]
fn an_unknown_launcher_is_an_error_rather_than_many_jobs_of_one() {
    for setting in [
        "OMPI_COMM_WORLD_SIZE=2",
        "SLURM_STEP_NUM_TASKS=2",
        "PMI_PORT=host:1",
    ] {
        let name = setting.split('=').next().unwrap();
        shell(&format!("{setting} $RANK exchange"))
            .assert_failure()
            .assert_stderr_has(name);
    }
    shell("PMIX_NAMESPACE=job $RANK exchange").assert_stderr_has("refused `PMIx_Init`");
    shell("SLURM_STEP_NUM_TASKS=1 $RANK exchange").assert_lines(["alone"]);
    shell("PMI_FD=9 PMI_SIZE=2 PMI_RANK=2 $RANK exchange").assert_stderr_has("PMI_RANK to \"2\"");
}

#[test]
fn junk_on_the_pmi_socket_ends_the_job_with_its_cause() {
    for (junk, cause) in [
        ("echo cmd=dance", "no such request"),
        ("cat /dev/zero", "longer than"),
    ] {
        let outcome = mpiexec("bash -c")
            .arg(format!("{junk} >&$PMI_FD; sleep 100"))
            .run();
        outcome
            .assert_status(1)
            .assert_stderr_has("misused PMI")
            .assert_stderr_has(cause);
    }
}

#[test]
fn a_rank_spawns_under_either_launcher_or_none() {
    let spawn = ["spawn", PMI_RANK, "child", "a b"];
    let mut alone = Command::new("env");
    alone.env("MPIEXEC", tree().path("bin/mpiexec"));
    for mut launcher in [
        mpiexec("-launcher fork -hosts a,b,c -n 1"),
        hydra(Peer::Mpich, "1"),
        alone,
    ] {
        // The pipe is read until the last child has closed it.
        let mut piped = Command::new("bash");
        piped.args(["-o", "pipefail", "-c", r#""$@" | cat"#, "piped"]);
        launcher.arg(PMI_RANK).args(spawn);
        piped.envs(
            launcher
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        piped.arg(launcher.get_program()).args(launcher.get_args());
        piped.run().assert_success().assert_lines([
            "child 0/3 app 0 []",
            r#"child 1/3 app 1 ["a b"]"#,
            r#"child 2/3 app 1 ["a b"]"#,
        ]);
    }
}

#[test]
fn a_spawn_that_cannot_start_fails_only_its_call() {
    job_of("", "exec $RANK spawn no-such-program")
        .run()
        .assert_success()
        .assert_stdout_has("cannot run no-such-program: no such program");
}

#[test]
fn a_spawned_rank_that_crashes_ends_its_parent() {
    let report = "rank 1:[12] on .* was killed by signal 6";
    for launcher in ["mpiexec", "MPIEXEC=mpiexec"] {
        shell(&format!(
            "! {launcher} $RANK spawn $RANK crash 2>log && grep '{report}' log"
        ))
        .assert_success();
    }
}
