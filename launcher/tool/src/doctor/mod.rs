//! `mpir doctor`: what a job would find and choose here, and what stands in its way.

mod machine;
mod program;

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use mpir::settings;
use mpir_conformance::Suite;
use mpir_devices::{Candidate, select};

use crate::devices::{installed_folder, own_tree, reach_of, search};

#[derive(clap::Args)]
pub struct Options {
    /// A program or library, to tell which MPI it would load
    program: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let tree = own_tree()?;
    let mut sections = vec![
        ("Installation", installation(&tree)),
        ("Devices", devices()?),
        ("Launcher", machine::launcher()),
        ("Interfaces", machine::interfaces()),
        ("Limits", machine::limits()),
    ];
    if let Some(program) = &options.program {
        sections.push(("Program", program::libraries(program, &tree)?));
    }
    let (mut out, mut problems) = (io::stdout().lock(), 0);
    for (title, findings) in sections {
        writeln!(out, "{title}")?;
        for finding in findings {
            problems += usize::from(finding.is_problem);
            let mark = if finding.is_problem { '!' } else { ' ' };
            let text = finding.text.replace('\n', &format!("\n{:20}", ""));
            writeln!(out, "{mark} {:17} {text}", finding.subject)?;
        }
    }
    match problems {
        0 => writeln!(out, "\nNo problem was found.")?,
        _ => writeln!(out, "\nProblems, marked with `!`: {problems}")?,
    }
    Ok(u8::from(problems > 0).into())
}

/// One line of the report.
struct Finding {
    subject: String,
    text: String,
    is_problem: bool,
}

fn fact(subject: impl Into<String>, text: impl Display) -> Finding {
    Finding {
        subject: subject.into(),
        text: text.to_string(),
        is_problem: false,
    }
}

fn problem(subject: impl Into<String>, text: impl Display) -> Finding {
    Finding {
        is_problem: true,
        ..fact(subject, text)
    }
}

fn installation(tree: &Path) -> Vec<Finding> {
    let tool = |name| match on_path(name) {
        None => fact(name, "not on PATH"),
        Some(found) if is_same(&found, &tree.join("bin").join(name)) => fact(name, found.display()),
        Some(found) => problem(
            name,
            format_args!("{} is first on PATH, and is not ours", found.display()),
        ),
    };
    let fortran = match tree.join("include/mpi_f08.mod").exists() {
        true => "mpif.h and the modules",
        false => "mpif.h only: the tree was built without gfortran",
    };
    let mut findings = vec![
        fact("version", env!("CARGO_PKG_VERSION")),
        fact("folder", tree.display()),
        tool("mpiexec"),
        tool("mpicc"),
        fact("Fortran", fortran),
    ];
    let is_set = |setting: &settings::Setting| {
        let text = setting.text()?;
        Some(fact("setting", format_args!("{}={text}", setting.name)))
    };
    findings.extend(settings::ALL.iter().filter_map(is_set));
    findings
}

/// The devices that `MPI_Init` would choose, in its order, after a trial of them.
fn devices() -> Result<Vec<Finding>> {
    let (wanted, folders) = (settings::DEVICE.text(), settings::DEVICE_PATH.value());
    let installed = installed_folder()?;
    let selection = match select(wanted.as_deref(), folders.as_deref(), Some(&installed), &[]) {
        Ok(selection) => selection,
        Err(reason) => return Ok(vec![problem("choice", reason)]),
    };
    let chosen = |device: &Candidate| {
        let reach = reach_of(&device.description);
        fact(device.name(), format_args!("chosen; reaches {reach}"))
    };
    let mut findings: Vec<_> = selection.candidates().iter().map(chosen).collect();
    for file in search()?.files() {
        match Candidate::load(&file) {
            Ok(device) if findings.iter().any(|it| it.subject == device.name()) => {}
            Ok(device) => findings.push(fact(device.name(), "not chosen")),
            Err(reason) => findings.push(problem("unusable", reason)),
        }
    }
    let report = Suite::new(selection).only(&["delivery".to_owned()]).run();
    findings.push(match report.passed() {
        true => fact("trial", "packets arrive on this host"),
        false => problem("trial", report),
    });
    Ok(findings)
}

fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut files = env::split_paths(&path).map(|folder| folder.join(&name));
    files.find(|file| file.is_file())
}

fn is_same(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| path.canonicalize().ok());
    one.is_some() && one == other
}
