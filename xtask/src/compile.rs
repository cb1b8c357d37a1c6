//! Compiles programs with an MPI's compiler wrapper, again only when an input has changed.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::tree::Tree;
use crate::{files, run};

/// Builds `program` from `sources` with the wrapper of `mpi`, for their language.
///
/// The headers beside the sources count as inputs. The library does not: it is loaded at run time.
pub fn compile(mpi: &Tree, sources: &[PathBuf], flags: &[&str], program: &Path) -> Result<()> {
    compile_by(wrapper_for(sources), mpi, sources, flags, program)
}

/// The same with the wrapper that has this name.
pub fn compile_by(
    wrapper: &str,
    mpi: &Tree,
    sources: &[PathBuf],
    flags: &[&str],
    program: &Path,
) -> Result<()> {
    let mut command = mpi.command(wrapper);
    command.args(sources).args(flags);
    let mut inputs = inputs(mpi, sources)?;
    if wrapper == "mpifort" {
        // The program's own modules would otherwise go to the current folder.
        let modules = program.with_added_extension("modules");
        fs::create_dir_all(&modules)?;
        command.arg("-J").arg(modules);
        inputs.extend(files_in(&mpi.path("include"), "mod")?);
        inputs.push(mpi.path("include/mpif.h"));
    }
    make(&mut command, &inputs, program)
}

/// Runs `command -o program`, unless the command and its inputs are as they were last time.
pub fn make(command: &mut Command, inputs: &[PathBuf], program: &Path) -> Result<()> {
    let fingerprint = fingerprint(command, inputs)?;
    let record = program.with_added_extension("inputs");

    let _lock = files::lock(program)?;
    if program.exists() && fs::read_to_string(&record).is_ok_and(|old| old == fingerprint) {
        return Ok(());
    }
    files::replace(program, |draft| run(command.arg("-o").arg(draft)))?;
    files::write(&record, fingerprint.as_bytes(), 0o644)
}

/// The files in `folder` with this extension, in order.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot list {}", folder.display()))?;
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    Ok(paths)
}

fn wrapper_for(sources: &[PathBuf]) -> &'static str {
    let is = |source: &PathBuf, extensions: &[&str]| {
        let found = source.extension().unwrap_or_default();
        extensions.iter().any(|it| found.eq_ignore_ascii_case(it))
    };
    if sources.iter().any(|source| is(source, &["f", "f90"])) {
        "mpifort"
    } else if sources
        .iter()
        .all(|source| source.extension() == Some("c".as_ref()))
    {
        "mpicc"
    } else {
        "mpicxx"
    }
}

fn inputs(mpi: &Tree, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut inputs = vec![mpi.path("bin/mpicc"), mpi.path("include/mpi.h")];
    for source in sources {
        inputs.push(source.clone());
        inputs.extend(files_in(&source.with_file_name(""), "h")?);
    }
    inputs.sort();
    inputs.dedup();
    Ok(inputs)
}

fn fingerprint(command: &Command, inputs: &[PathBuf]) -> Result<String> {
    let mut text = format!("{command:?}\n");
    for input in inputs {
        let modified = fs::metadata(input)
            .and_then(|metadata| metadata.modified())
            .with_context(|| format!("cannot read {}", input.display()))?;
        writeln!(text, "{} {modified:?}", input.display())?;
    }
    Ok(text)
}
