//! Jobs on machines as they are: cramped, confined, crowded, and with someone killing processes.

mod exhaustion;
mod guests;
mod kills;
mod stress;
mod surroundings;

use std::process::Command;

use mpir_tests::Outcome;

/// Makes `job` run as root of new user and mount namespaces and of `more`, after a script.
fn confined(more: &[&str], setup: &str, job: &Command) -> Command {
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; {setup}; exec \"$@\"");
    let variables = job.get_envs();
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount"]).args(more);
    command.args(["bash", "-ec", &script, "bash"]);
    command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
    command.arg(job.get_program()).args(job.get_args());
    command
}

#[track_caller]
fn assert_passed_silently(outcome: &Outcome, ranks: usize) {
    outcome.assert_passed(ranks);
    assert_eq!(outcome.stderr, "", "{outcome}");
}

/// A number by which a variable makes a test longer.
fn length_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}
