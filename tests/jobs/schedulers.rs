//! Jobs under a real Slurm, under Open MPI's `prterun` through PMIx, and under Hydra.

use std::process::Command;

use mpir_tests::{Device, Outcome, Peer, Run, c_program, in_workspace, job, peer, tree};

/// Runs `script` on the login host of a new cluster, with `$1` the C test `program`.
fn on_cluster(program: &str, script: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(in_workspace("tests/scripts/slurm.sh"));
    command
        .current_dir(&folder)
        .env("PATH", tree().search_path())
        .args(["bash", "-eo", "pipefail", "-c", script, "script"])
        .arg(c_program(program))
        .run()
}

/// The output of `hosts.c` with its ranks on these nodes.
#[track_caller]
fn assert_ran_on(nodes: &[&str], outcome: &Outcome) {
    let lines = (0..)
        .zip(nodes)
        .map(|(rank, node)| format!("{rank} {node}"));
    let passed = format!("passed on {} ranks", nodes.len());
    outcome.assert_success().assert_lines(lines.chain([passed]));
}

/// How many addresses the ranks of a job that logs have fetched in all.
fn fetches(outcome: &Outcome) -> usize {
    outcome.assert_success();
    outcome.stderr.matches("fetching the address of").count()
}

pub fn prterun(ranks: usize) -> Command {
    let open_mpi = peer(Peer::OpenMpi);
    let mut prterun = open_mpi.command("prterun");
    prterun
        .env(
            "MPIR_PMIX_LIBRARY",
            open_mpi.path("lib/openmpi/libpmix.so.2"),
        )
        .env("MPIR_INTERFACE", "lo")
        .args(["--allow-run-as-root", "--map-by", ":OVERSUBSCRIBE"])
        .args(["--bind-to", "none", "-n", &ranks.to_string()]);
    prterun
}

#[test]
fn srun_starts_ranks_by_either_protocol() {
    for protocol in ["pmi2", "pmix"] {
        let script = format!("MPIR_LOG=info srun --mpi={protocol} -N3 -n6 -m plane=1 $1");
        let outcome = on_cluster("hosts", &script);
        assert_ran_on(&["n08", "n09", "n10", "n08", "n09", "n10"], &outcome);
        outcome.assert_stderr_has("shm reaches");
        outcome.assert_stderr_has("tcp reaches");
    }
}

#[test]
fn an_abort_ends_the_step_by_either_protocol() {
    let script = r#"for protocol in pmi2 pmix; do
        srun --mpi=$protocol -N2 -n2 $1 abort >/dev/null || echo "$protocol failed"
    done"#;
    on_cluster("last_rank_fails", script).assert_lines(["pmi2 failed", "pmix failed"]);
}

#[test]
fn srun_without_a_protocol_is_refused() {
    let outcome = on_cluster("hosts", "srun --mpi=none -n2 $1");
    outcome.assert_failure().assert_stderr_has("--mpi=pmi2");
}

#[test]
fn mpiexec_takes_its_hosts_from_the_allocation() {
    // These stand for options of srun that would break the agents.
    let script = "export SLURM_LABELIO=1 SLURM_MPI_TYPE=pmix SRUN_OUTPUT=/dev/null
        salloc --quiet -N3 --ntasks-per-node=2 mpiexec $1";
    let outcome = on_cluster("hosts", script);
    assert_ran_on(&["n08", "n08", "n09", "n09", "n10", "n10"], &outcome);
    let is_expected = |line: &str| line.ends_with("lacks support for cpu binding");
    assert!(outcome.stderr.lines().all(is_expected), "{outcome}");
}

#[test]
fn a_batch_script_starts_agents_on_the_other_nodes() {
    let script = r#"cat >batch <<'END'
#!/bin/sh
mpiexec sh -c 'echo $PMI_RANK $(hostname) $SLURMD_NODENAME'
mpiexec -n 2 sh -c '[ $PMI_RANK = 0 ] || squeue --steps --noheader --format "%j %N" | grep agent'
echo end
END
        sbatch --quiet -N2 -n2 --output log batch
        until grep -qs ^end log; do sleep 0.05; done; grep -v "cpu binding" log"#;
    let outcome = on_cluster("hosts", script);
    outcome.assert_lines(["0 n08 n08", "1 n09 n09", "mpir-agent n09", "end"]);
}

#[test]
fn any_bytes_pass_through_srun_and_an_agents_step_ends_well() {
    let script = r#"head -c 2000000 /dev/urandom >bytes
        salloc --quiet -n2 --cpus-per-task=2 bash -ec '
            mpiexec -n 1 cat <bytes | cmp - bytes
            mpiexec -n 1 printenv SLURM_JOB_CPUS_PER_NODE
            mpiexec -n 1 scontrol show step | grep -o " CPUs=[0-9]*"
            mpiexec -n 1 sh -c "exit 7" || echo status $?'
        ! grep -i 'cancel\|signal 9' /run/n08.log"#;
    let outcome = on_cluster("hosts", script);
    outcome.assert_success();
    outcome.assert_lines(["4", " CPUs=4", "status 7"]);
}

#[test]
fn a_signal_to_mpiexec_leaves_no_step() {
    let script = r#"cat >inside <<'END'
for signal in TERM KILL; do
    mpiexec sh -c 'echo $$ >rank$PMI_RANK; exec sleep 100' &
    until [ -s rank0 -a -s rank1 ]; do kill -0 $!; sleep 0.02; done
    kill -$signal $!; wait $! || echo status $?
    for pid in $(cat rank?); do while [ -e /proc/$pid/cwd ]; do sleep 0.02; done; done
    while [ -n "$(squeue --steps --noheader)" ]; do sleep 0.05; done
    rm rank?
done
END
        salloc --quiet -N2 bash -e inside"#;
    let outcome = on_cluster("hosts", script);
    outcome.assert_success();
    outcome.assert_lines(["status 143", "status 137"]);
}

#[test]
fn a_node_outside_the_allocation_is_named() {
    let script = "salloc --quiet -N1 mpiexec -launcher slurm -hosts n10 $1";
    let outcome = on_cluster("hosts", script);
    outcome.assert_stderr_has("lost host n10: srun could not start mpiexec there");
}

#[test]
fn slurms_variables_place_ranks_or_are_named() {
    let dry_run = |nodes: &str, tasks: &str| {
        let mut mpiexec = tree().command("mpiexec");
        mpiexec.envs([
            ("SLURM_JOB_ID", "1"),
            ("SLURM_JOB_NODELIST", nodes),
            ("SLURM_STEP_NODELIST", "b2"),
            ("SLURM_TASKS_PER_NODE", tasks),
            ("SLURM_JOB_CPUS_PER_NODE", "1(x2)"),
        ]);
        mpiexec.args(["-dry-run", "x"]).run()
    };
    dry_run("a,b[1-2]", "1(x2),2").assert_lines(["0 a x", "1 b1 x", "2 b2 x", "3 b2 x"]);
    dry_run("a,b[1-2]", "1").assert_lines(["0 b2 x"]);
    dry_run("b[1-2]", "").assert_lines(["0 b1 x", "1 b2 x"]);
    dry_run("a,b[1-2]", "1,1").assert_stderr_has("does not fit");
    dry_run("b[1-", "1").assert_stderr_has("SLURM_JOB_NODELIST: a `[` has no `]`");
}

#[test]
fn jobs_run_under_prterun() {
    for (program, ranks) in [("communicators", 3), ("sessions", 2), ("ports", 2)] {
        let outcome = prterun(ranks).arg(c_program(program)).run();
        outcome.assert_passed(ranks);
    }
}

#[test]
fn prterun_spawns() {
    let mut prterun = prterun(2);
    let outcome = prterun.arg(c_program("spawn_self")).arg("two words").run();
    outcome.assert_passed(2);
    outcome.assert_stdout_has("child got <two words>");
}

#[test]
fn prterun_gives_the_status_of_an_abort() {
    let program = c_program("last_rank_fails");
    prterun(2).arg(program).arg("abort").run().assert_status(42);
}

#[test]
fn a_program_that_a_pmix_rank_starts_is_a_job_of_one() {
    let outcome = prterun(2).arg(c_program("starts_a_program")).run();
    outcome.assert_passed(2);
    assert_eq!(outcome.stdout.matches("passed on 1 ranks").count(), 2);
}

#[test]
fn a_missing_pmix_library_is_named() {
    let mut prterun = prterun(1);
    prterun.env("MPIR_PMIX_LIBRARY", "/no/libpmix.so");
    let outcome = prterun.arg(c_program("hosts")).run();
    outcome.assert_failure().assert_stderr_has("/no/libpmix.so");
    outcome.assert_stderr_has("set MPIR_PMIX_LIBRARY");
}

#[test]
fn a_job_runs_on_two_hosts_under_hydra() {
    let mut hydra = peer(Peer::Mpich).command("mpiexec");
    hydra.args(["-launcher", "fork", "-hosts", "127.0.0.1,127.0.0.2"]);
    hydra.env("MPIR_INTERFACE", "lo").env("MPIR_LOG", "info");
    let outcome = hydra.args(["-n", "4"]).arg(c_program("hosts")).run();
    outcome.assert_passed(4).assert_stderr_has("tcp reaches");
}

#[test]
fn start_up_fetches_a_few_addresses_for_each_rank() {
    const RANKS: usize = 16;
    // This launcher does not say which ranks share a host.
    let mut gforker = peer(Peer::Mpich).command("mpiexec.gforker");
    gforker.args(["-n", &RANKS.to_string()]);
    let program = mpir_tests::compile(&tree(), "examples/c/hello.c");
    for mut launcher in [job(Device::Mixed, RANKS), prterun(RANKS), gforker] {
        launcher
            .env("MPIR_LOG", "debug")
            .env("MPIR_INTERFACE", "lo");
        let count = fetches(&launcher.arg(&program).run());
        assert!((RANKS..=2 * RANKS).contains(&count), "{count} {launcher:?}");
    }
}
