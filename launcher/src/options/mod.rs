//! The command line of `mpiexec`: options and a program, and more of both after each `:`.
//!
//! Both Hydra's and Open MPI's spellings are taken, with one dash or two, which rules out `clap`.

mod table;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::hosts::Host;
use crate::message::Binding;
use table::{OPTIONS, Spec};

/// The argument with which `mpiexec` starts itself on another host.
pub const AGENT_ARGUMENT: &str = "--agent";

/// What a command line asks for.
pub enum Request {
    Run(Box<Options>),
    Print(String),
    Agent,
    /// What the ranks of the `mpiexec` with this process id are doing.
    Status(u32),
}

#[derive(Default)]
pub struct Options {
    pub sections: Vec<Section>,
    pub hosts: Vec<Host>,
    pub per_node: Option<usize>,
    /// Deal ranks to the hosts one at a time.
    pub by_node: bool,
    pub universe_size: Option<usize>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    pub binding: Binding,
    pub launcher: Launcher,
    pub ssh_command: Vec<String>,
    pub label: Option<String>,
    /// Patterns for the files that take standard output and standard error.
    pub files: [Option<String>; 2],
    pub input_rank: Option<usize>,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub host_timeout: Option<Duration>,
    pub dry_run: bool,
    /// The file for a timeline of the ranks' calls.
    pub timeline: Option<PathBuf>,
    /// Run no program, but spawn for the one that started us.
    pub serves_parent: bool,
}

/// One program, and the options that are its alone.
#[derive(Default)]
pub struct Section {
    pub command: Vec<OsString>,
    pub count: Option<usize>,
    pub hosts: Vec<Host>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
    pub search_path: OsString,
}

#[derive(Default)]
pub struct Environment {
    /// The only variables to pass on from our own, if not all.
    pub only: Option<Vec<String>>,
    pub set: Vec<(OsString, OsString)>,
}

/// How agents are started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Launcher {
    /// By fork for this host, by srun for those of a Slurm allocation, and by ssh for others.
    #[default]
    Auto,
    Fork,
    Ssh,
    Slurm,
}

/// Reads a command line, and the variables that stand for options.
pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    if arguments == [AGENT_ARGUMENT] {
        return Ok(Request::Agent);
    }
    let mut parser = Parser {
        words: Vec::new(),
        options: Options::default(),
        section: Section::default(),
        answer: None,
    };
    OPTIONS.iter().try_for_each(|spec| parser.preset(spec))?;
    if arguments == [mpir_pmi::PARENT_ARGUMENT] {
        (parser.options.serves_parent, parser.options.input_rank) = (true, None);
        return Ok(Request::Run(Box::new(parser.options)));
    }
    parser.words = arguments.into_iter().rev().collect();
    while let Some(word) = parser.words.pop() {
        match word.to_str() {
            Some("--") => parser.read_program()?,
            Some(option) if option.starts_with('-') => parser.read_option(option)?,
            _ => {
                parser.words.push(word);
                parser.read_program()?;
            }
        }
        if let Some(answer) = parser.answer {
            return Ok(answer);
        }
        if !parser.section.command.is_empty() {
            parser
                .options
                .sections
                .push(std::mem::take(&mut parser.section));
            if parser.words.pop().is_none() {
                return Ok(Request::Run(Box::new(parser.options)));
            }
        }
    }
    bail!("no program to run; see `mpiexec --help`")
}

struct Parser {
    /// What is left of the command line, last word first.
    words: Vec<OsString>,
    options: Options,
    section: Section,
    /// What to do in place of running a job.
    answer: Option<Request>,
}

impl Parser {
    /// Applies an option's variable, or else its default.
    fn preset(&mut self, spec: &Spec) -> Result<()> {
        let value = spec.variable.and_then(env::var_os);
        let value = value.filter(|value| !value.is_empty());
        if let Some(value) = value.or(spec.default.map(OsString::from)) {
            self.words = vec![value];
            (spec.apply)(self).context(spec.variable.unwrap_or_default())?;
        }
        Ok(())
    }

    fn read_option(&mut self, option: &str) -> Result<()> {
        let (option, attached) = match option.split_once('=') {
            Some((option, value)) => (option, Some(value)),
            None => (option, None),
        };
        let name = option.strip_prefix("--").unwrap_or(&option[1..]);
        let spec = OPTIONS.iter().find(|spec| spec.names.contains(&name));
        let spec =
            spec.with_context(|| format!("unknown option {option}; see `mpiexec --help`"))?;
        if let Some(value) = attached {
            ensure!(!spec.value.is_empty(), "{option} takes no value");
            self.words.push(value.into());
        }
        let value = self.words.last().cloned().unwrap_or_default();
        (spec.apply)(self).with_context(|| format!("{option} {}", value.display()))
    }

    /// Takes the words up to the next `:`.
    fn read_program(&mut self) -> Result<()> {
        while let Some(word) = self.words.pop_if(|word| word != ":") {
            self.section.command.push(word);
        }
        ensure!(!self.section.command.is_empty(), "no program to run");
        Ok(())
    }

    fn word(&mut self) -> Result<OsString> {
        self.words.pop().context("a value is missing")
    }

    fn text(&mut self) -> Result<String> {
        let text = self.word()?.into_string();
        text.ok().context("the value is not UTF-8")
    }

    /// A value that is one of a few fixed words.
    fn keyword(&mut self) -> Result<String> {
        Ok(self.text()?.trim().to_lowercase())
    }
}
