//! Jobs over several hosts, through a real `sshd` in each of three network namespaces.

use std::process::Command;

use mpir_tests::{Outcome, Run, c_program, in_workspace};

use super::{add_shell, job_of, shell};

const AWKWARD: [&str; 5] = ["two  words", r#"'a' "b""#, "$HOME `id` $(id)", r"*;\", ""];

fn beside_hosts(network: &str, script: &str) -> Command {
    let mut command = Command::new(in_workspace("tests/scripts/three-hosts.sh"));
    add_shell(command.arg(network), script).arg("script");
    command
}

fn all_ranks_talk(network: &str) {
    let script = r#"mpiexec -hosts h1,h2,h3 -ppn 2 "$@""#;
    let arguments: String = AWKWARD.map(|text| format!(" <{text}>")).concat();
    let lines = (0..6).map(|rank| format!("{rank} h{}{arguments}", rank / 2 + 1));
    let outcome = beside_hosts(network, script)
        .arg(c_program("hosts"))
        .args(AWKWARD)
        .run();
    outcome
        .assert_success()
        .assert_lines(lines.chain(["passed on 6 ranks".into()]));
}

#[test]
fn a_job_runs_over_ssh() {
    all_ranks_talk("ipv4");
}

#[test]
fn a_job_runs_past_dead_bridges() {
    all_ranks_talk("bridges");
}

#[test]
fn a_job_runs_with_ipv6_only() {
    all_ranks_talk("ipv6");
}

#[test]
fn variables_folder_and_input_pass_through_ssh() {
    let script = r#"cd /usr; echo typed | SSH_AUTH_SOCK=/ours mpiexec -hosts h2 -genv SET "$1" \
        sh -c 'cat; pwd; printenv PASSED SET SSH_AUTH_SOCK; ip -br -4 address show eth0 | grep -o 10.9.0.2'"#;
    let text = AWKWARD.concat();
    let outcome = beside_hosts("ipv4", script)
        .arg(&text)
        .env("PASSED", &text)
        .run();
    outcome
        .assert_success()
        .assert_lines(["typed", "/usr", &text, &text, "10.9.0.2"]);
}

/// Starts a wrapper with a child on each host, does `harm`, and waits until no host runs them.
fn harm_a_job(options: &str, harm: &str) -> Outcome {
    let script = format!(
        r#"mpiexec -hosts h1,h2,h3 {options} sh -c 'setsid sleep 100 & echo $PPID $$ $! >/run/rank$PMI_RANK; wait' &
        until [ -s /run/rank0 -a -s /run/rank1 -a -s /run/rank2 ]; do kill -0 $! || exit; sleep 0.02; done
        {harm}; wait $!; status=$?
        for pid in $(cat /run/rank?); do while grep -qs '^State:.[^Z]' /proc/$pid/status; do sleep 0.02; done; done
        exit $status"#
    );
    beside_hosts("ipv4", &script).run()
}

#[test]
fn killing_mpiexec_leaves_nothing_on_any_host() {
    harm_a_job("", "kill -KILL $!").assert_status(137);
}

#[test]
fn killing_an_agent_or_its_parent_leaves_nothing_on_any_host() {
    for victim in [
        "$agent",
        "$(awk '/^PPid/ { print $2 }' /proc/$agent/status)",
    ] {
        let harm = format!("read agent rest </run/rank2; kill -KILL {victim}");
        let outcome = harm_a_job("", &harm);
        outcome.assert_status(1).assert_stderr_has("lost host h3");
    }
}

#[test]
fn a_cut_link_is_named_while_a_silent_job_lives() {
    let outcome = harm_a_job(
        "-host-timeout 4",
        "sleep 5; kill -0 $! && echo alive; ip link set cable2 down",
    );
    outcome.assert_status(1).assert_lines(["alive"]);
    outcome.assert_stderr_has("lost host h2: it has not answered for 4s");
}

/// Ranks fill a slow link both ways, and nobody reads their output, for longer than either limit.
#[test]
fn a_saturated_job_lives() {
    let script = r#"for end in "cable1" "eth0 -n h1"; do set -- $end
            tc ${@:2} qdisc add dev $1 root tbf rate 2mbit burst 16k latency 50ms || exit
        done
        MPIR_TCP_TIMEOUT=3 mpiexec -hosts h1,h2 -ppn 2 -host-timeout 3             sh -c 'seq 50000 & "$PROGRAM" && wait' | { sleep 4; grep -v '^[0-9]*$'; }"#;
    let mut command = beside_hosts("ipv4", script);
    let outcome = command.env("PROGRAM", c_program("hosts")).run();
    outcome.assert_passed(4);
}

#[test]
fn a_host_that_cannot_be_reached_is_named() {
    let outcome = beside_hosts("ipv4", "mpiexec -hosts h1,10.8.0.1 sleep 100").run();
    outcome
        .assert_status(1)
        .assert_stderr_has("Network is unreachable");
    outcome.assert_stderr_has("lost host 10.8.0.1: ssh could not start mpiexec there");
}

#[test]
fn what_a_login_prints_does_no_harm() {
    let ssh = r#"sh -c 'printf "Welcome\nto $1"; shift; eval "$*"' ssh"#;
    let outcome = job_of("-hosts me@far", "echo $MPIR_NODE")
        .env("MPIEXEC_SSH", ssh)
        .run();
    outcome
        .assert_success()
        .assert_lines(["far"])
        .assert_stderr_has("Welcome\nto me@far\n");
}

#[test]
fn a_host_file_places_ranks() {
    shell(
        r"printf '# rack\r\na slots=2\r\n\r\nb:1\r\n' >hosts; mpirun --hostfile hosts -dry-run x",
    )
    .assert_lines(["0 a x", "1 a x", "2 b x"]);
}
