//! Every option of `mpiexec`, declared once: its names, its help, and what it does.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mpir_watch::{CHECK_VARIABLE, PROFILE_VARIABLE};

use super::{Launcher, Parser, Request};
use crate::hosts::{self, parse_count};
use crate::message::Binding;

pub(super) struct Spec {
    pub names: &'static [&'static str],
    /// What follows the option, as the help shows it.
    pub value: &'static str,
    help: &'static str,
    pub variable: Option<&'static str>,
    pub default: Option<&'static str>,
    pub apply: fn(&mut Parser) -> Result<()>,
}

#[rustfmt::skip]
pub(super) const OPTIONS: &[Spec] = &[
    option(&["n", "np", "c"], "N", "Run N ranks of this program [default: one a slot]",
        |p| p.text().and_then(|count| set(&mut p.section.count, Some(parse_count(&count)?)))),
    option(&["hosts"], "A,B:SLOTS,...", "The hosts of the job [default: those of the Slurm allocation, or this one]",
        |p| p.text().and_then(|list| set(&mut p.options.hosts, hosts::parse_list(&list)?))),
    option(&["f", "hostfile", "machinefile", "machine"], "FILE", "The same, one a line: `NAME:SLOTS` or `NAME slots=SLOTS`",
        |p| p.word().and_then(|path| set(&mut p.options.hosts, hosts::read_file(path.as_ref())?))),
    option(&["host", "H"], "A,B:SLOTS,...", "The hosts of this program",
        |p| p.text().and_then(|list| add(&mut p.section.hosts, hosts::parse_list(&list)?))),
    option(&["ppn", "N", "npernode", "perhost"], "N", "Give every host N slots",
        |p| p.text().and_then(|count| set(&mut p.options.per_node, Some(parse_count(&count)?)))),
    option(&["map-by"], "slot|node|ppr:N:node", "Fill each host's slots in turn, deal ranks to hosts singly, or as -ppn", map_by),
    option(&["bind-to"], "none|hwthread|core|socket|numa", "Confine each rank", bind_to).or("none"),
    option(&["usize"], "N", "MPI_UNIVERSE_SIZE [default: the slots, or this host's CPUs]",
        |p| p.text().and_then(|count| set(&mut p.options.universe_size, Some(parse_count(&count)?)))).from("MPIEXEC_UNIVERSE_SIZE"),
    option(&["wdir", "wd"], "DIR", "Run this program in DIR; given with the first, the default for all",
        |p| p.word().and_then(|folder| set(&mut p.section.folder, Some(folder.into())))),
    option(&["gwdir"], "DIR", "Run all programs in DIR",
        |p| p.word().and_then(|folder| set(&mut p.options.folder, Some(folder.into())))),
    option(&["path"], "DIR:...", "Look for this program there before PATH",
        |p| p.word().and_then(|path| set(&mut p.section.search_path, path))),
    option(&["env"], "NAME VALUE", "Set a variable for this program",
        |p| assignment(p).and_then(|pair| add(&mut p.section.environment.set, [pair]))),
    option(&["genv"], "NAME VALUE", "Set a variable for all programs",
        |p| assignment(p).and_then(|pair| add(&mut p.options.environment.set, [pair]))),
    option(&["x"], "NAME[=VALUE]", "The same, by default to the value it has here", export),
    option(&["envlist"], "NAME,...", "Pass only these of our variables to this program",
        |p| names(p).and_then(|names| set(&mut p.section.environment.only, Some(names)))),
    option(&["genvlist"], "NAME,...", "The same for all programs",
        |p| names(p).and_then(|names| set(&mut p.options.environment.only, Some(names)))),
    option(&["envnone"], "", "Pass none of our variables to this program",
        |p| set(&mut p.section.environment.only, Some(Vec::new()))),
    option(&["genvnone"], "", "The same for all programs",
        |p| set(&mut p.options.environment.only, Some(Vec::new()))),
    option(&["iface"], "NAME|SUBNET", "Use this network between hosts: sets MPIR_INTERFACE",
        |p| p.word().and_then(|name| add(&mut p.options.environment.set, [("MPIR_INTERFACE".into(), name)]))),
    option(&["launcher", "bootstrap"], "auto|ssh|slurm|fork", "Reach hosts by ssh or srun, or make each a node on this machine", launcher).or("auto"),
    option(&["launcher-exec", "bootstrap-exec"], "COMMAND", "The ssh to use, with any options", ssh_command).or("ssh").from("MPIEXEC_SSH"),
    option(&["l", "prepend-rank", "tag-output"], "", "Start each line of output with its rank",
        |p| set(&mut p.options.label, Some("[%r] ".into()))),
    option(&["prepend-pattern"], "TEXT", "Start it with TEXT, where %r is the rank and %h the host",
        |p| p.text().and_then(|text| set(&mut p.options.label, Some(text)))),
    option(&["outfile-pattern"], "FILE", "Write each rank's output to FILE, with %r and %h as above",
        |p| file_pattern(p).and_then(|file| set(&mut p.options.files[0], Some(file)))),
    option(&["errfile-pattern"], "FILE", "The same for standard error",
        |p| file_pattern(p).and_then(|file| set(&mut p.options.files[1], Some(file)))),
    option(&["output-filename"], "DIR", "Write both to DIR/rank.%r/stdout and stderr", output_folder),
    option(&["stdin"], "RANK|none", "The rank that reads standard input", input_rank).or("0"),
    option(&["timeout"], "SECONDS", "End the job after this long, with status 124 and what each rank was doing",
        |p| limit(p).and_then(|limit| set(&mut p.options.timeout, limit))).from("MPIEXEC_TIMEOUT"),
    option(&["grace"], "SECONDS", "How long ranks may take to end after SIGINT, SIGTERM or the timeout",
        |p| seconds(p).and_then(|grace| set(&mut p.options.grace, grace))).or("5").from("MPIEXEC_GRACE"),
    option(&["host-timeout"], "SECONDS", "Give up a host that does not answer for this long; 0 never does",
        |p| limit(p).and_then(|limit| set(&mut p.options.host_timeout, limit))).or("60").from("MPIEXEC_HOST_TIMEOUT"),
    option(&["status"], "PID", "Print what each rank of the mpiexec with this process id is doing, and start nothing", status),
    option(&["check"], "", "End the job at mismatched collectives or types, sends that need buffering, and leaked requests",
        |p| add(&mut p.options.environment.set, [(CHECK_VARIABLE.into(), "on".into())])),
    option(&["profile"], "", "At the end, print the time, calls and bytes of each MPI function and each rank", profile),
    option(&["timeline"], "FILE", "The same, and write every call to FILE, which Perfetto opens",
        |p| p.word().and_then(|file| set(&mut p.options.timeline, Some(file.into()))).and_then(|()| profile(p))),
    option(&["dry-run"], "", "Print where each rank would run, and start nothing", |p| set(&mut p.options.dry_run, true)),
    option(&["oversubscribe", "allow-run-as-root", "genvall", "envall"], "", "Accepted; this is the default", |_| Ok(())),
    option(&["mca"], "NAME VALUE", "Ignored with a warning: a setting of Open MPI", foreign_setting),
    option(&["version", "V"], "", "Print the version",
        |p| set(&mut p.answer, Some(Request::Print(concat!("mpiexec (mpir) ", env!("CARGO_PKG_VERSION")).into())))),
    option(&["help", "h"], "", "Print this help", |p| set(&mut p.answer, Some(Request::Print(help())))),
];

const fn option(
    names: &'static [&'static str],
    value: &'static str,
    help: &'static str,
    apply: fn(&mut Parser) -> Result<()>,
) -> Spec {
    Spec {
        names,
        value,
        help,
        variable: None,
        default: None,
        apply,
    }
}

impl Spec {
    const fn or(mut self, default: &'static str) -> Self {
        self.default = Some(default);
        self
    }

    const fn from(mut self, variable: &'static str) -> Self {
        self.variable = Some(variable);
        self
    }
}

fn help() -> String {
    let mut text = String::from(
        "Usage: mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...\n\n\
         Runs the programs as the ranks of one MPI job. Options take one dash or two.\n",
    );
    for spec in OPTIONS {
        let heading = format!("-{} {}", spec.names.join(", -"), spec.value);
        let _ = write!(text, "\n  {}\n      {}", heading.trim_end(), spec.help);
        text.extend(spec.default.map(|value| format!(" [default: {value}]")));
        text.extend(spec.variable.map(|name| format!(" [variable: {name}]")));
    }
    text
}

fn set<T>(place: &mut T, value: T) -> Result<()> {
    *place = value;
    Ok(())
}

fn add<T>(list: &mut Vec<T>, values: impl IntoIterator<Item = T>) -> Result<()> {
    list.extend(values);
    Ok(())
}

fn map_by(parser: &mut Parser) -> Result<()> {
    let policy = parser.keyword()?;
    let parts = policy.split(':').filter(|&part| part != "oversubscribe");
    match parts.collect::<Vec<_>>()[..] {
        [] | ["" | "slot" | "core"] => parser.options.by_node = false,
        ["node"] => parser.options.by_node = true,
        ["ppr", count, "node"] => parser.options.per_node = Some(parse_count(count)?),
        _ => bail!("expected slot, node or ppr:N:node"),
    }
    Ok(())
}

fn bind_to(parser: &mut Parser) -> Result<()> {
    parser.options.binding = match parser.keyword()?.trim_end_matches(":overload-allowed") {
        "none" => Binding::None,
        "hwthread" => Binding::HardwareThread,
        "core" => Binding::Core,
        "socket" | "package" => Binding::Socket,
        "numa" => Binding::Numa,
        _ => bail!("expected none, hwthread, core, socket or numa"),
    };
    Ok(())
}

fn launcher(parser: &mut Parser) -> Result<()> {
    parser.options.launcher = match parser.keyword()?.as_str() {
        "auto" => Launcher::Auto,
        "ssh" => Launcher::Ssh,
        "slurm" => Launcher::Slurm,
        "fork" => Launcher::Fork,
        _ => bail!("expected auto, ssh, slurm or fork"),
    };
    Ok(())
}

fn ssh_command(parser: &mut Parser) -> Result<()> {
    let words = shlex::split(&parser.text()?).filter(|words| !words.is_empty());
    set(
        &mut parser.options.ssh_command,
        words.context("that is not a command")?,
    )
}

/// Splits `NAME=VALUE`; with no `=`, asks `otherwise` for the value.
fn split_assignment(
    word: OsString,
    otherwise: impl FnOnce(&OsStr) -> Result<OsString>,
) -> Result<(OsString, OsString)> {
    let mut parts = word
        .as_bytes()
        .splitn(2, |&byte| byte == b'=')
        .map(OsStr::from_bytes);
    let name = parts.next().filter(|name| !name.is_empty());
    let name = name.context("the variable has no name")?;
    let value = parts
        .next()
        .map_or_else(|| otherwise(name), |value| Ok(value.into()))?;
    Ok((name.into(), value))
}

fn assignment(parser: &mut Parser) -> Result<(OsString, OsString)> {
    split_assignment(parser.word()?, |_| parser.word())
}

fn export(parser: &mut Parser) -> Result<()> {
    let word = parser.word()?;
    // Scripts export variables that may be unset, and Open MPI only warns.
    if !word.as_bytes().contains(&b'=') && std::env::var_os(&word).is_none() {
        eprintln!("mpiexec: -x {}: it is not set here", word.display());
        return Ok(());
    }
    let pair = split_assignment(word, |name| Ok(std::env::var_os(name).unwrap_or_default()))?;
    add(&mut parser.options.environment.set, [pair])
}

fn names(parser: &mut Parser) -> Result<Vec<String>> {
    Ok(parser
        .text()?
        .split(',')
        .map(|name| name.trim().into())
        .collect())
}

fn file_pattern(parser: &mut Parser) -> Result<String> {
    let pattern = parser.text()?;
    ensure!(
        pattern.contains("%r"),
        "without %r, the ranks would overwrite one file"
    );
    Ok(pattern)
}

fn output_folder(parser: &mut Parser) -> Result<()> {
    let folder = parser.text()?;
    let file = |stream| Some(format!("{folder}/rank.%r/{stream}"));
    set(&mut parser.options.files, ["stdout", "stderr"].map(file))
}

fn input_rank(parser: &mut Parser) -> Result<()> {
    parser.options.input_rank = match parser.keyword()?.as_str() {
        "none" => None,
        rank => Some(rank.parse().ok().context("expected a rank or none")?),
    };
    Ok(())
}

fn seconds(parser: &mut Parser) -> Result<Duration> {
    let text = parser.keyword()?;
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (-1.0..=1e9).contains(seconds));
    let seconds: f64 = seconds.with_context(|| format!("{text:?} is not a number of seconds"))?;
    // Hydra writes "no limit" as -1.
    Ok(Duration::from_secs_f64(seconds.max(0.0)))
}

fn limit(parser: &mut Parser) -> Result<Option<Duration>> {
    Ok(Some(seconds(parser)?).filter(|limit| !limit.is_zero()))
}

fn status(parser: &mut Parser) -> Result<()> {
    let pid = parser.keyword()?.parse().ok();
    let pid = pid.context("expected a process id")?;
    set(&mut parser.answer, Some(Request::Status(pid)))
}

fn profile(parser: &mut Parser) -> Result<()> {
    let has_timeline = parser.options.timeline.is_some();
    let detail = if has_timeline { "timeline" } else { "summary" };
    let pair = (PROFILE_VARIABLE.into(), detail.into());
    add(&mut parser.options.environment.set, [pair])
}

fn foreign_setting(parser: &mut Parser) -> Result<()> {
    let (name, value) = (parser.text()?, parser.text()?);
    eprintln!("mpiexec: ignoring `--mca {name} {value}`, a setting of Open MPI");
    Ok(())
}
