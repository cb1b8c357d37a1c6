//! Which MPI library a program would load, as the loader tells, and how to make it ours.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Finding, fact, is_same, on_path, problem};

const NONE: &str = "is linked to no MPI library. It may be static, a script, or load one later:\n\
                    for mpi4py, run `python -m mpi4py --mpi-library`";

pub(super) fn libraries(program: &Path, tree: &Path) -> Result<Vec<Finding>> {
    let file = on_path(program).filter(|_| program.components().count() == 1);
    // Absolute, so that no name is taken for an option.
    let file = std::path::absolute(file.as_deref().unwrap_or(program))?;
    ensure!(file.is_file(), "there is no program {}", program.display());
    let (ours, loaded) = (tree.join("lib"), mpi_libraries(&file, None)?);
    if loaded.is_empty() {
        return Ok(vec![fact(
            "file",
            format_args!("{} {NONE}", file.display()),
        )]);
    }
    let with_ours_first = mpi_libraries(&file, Some(&ours))?;
    let is_ours = |it: &Library| {
        it.file
            .as_ref()
            .is_some_and(|file| is_same(file, &ours.join(&it.name)))
    };
    let judge = |library: &Library| {
        let (name, folder) = (&library.name, ours.display());
        let file = library.file.as_ref().map(|file| file.display().to_string());
        let found = file.unwrap_or("not found".into());
        if is_ours(library) {
            return fact(name, format_args!("{found}: this installation's"));
        }
        let cure = if !ours.join(name).exists() {
            "mpir has no library of that name: compile the program with our mpicc".into()
        } else if with_ours_first
            .iter()
            .any(|it| it.name == *name && is_ours(it))
        {
            format!("to use ours, put {folder} first in LD_LIBRARY_PATH")
        } else {
            format!("an RPATH leads there; to use ours, add {folder}/{name} to LD_PRELOAD")
        };
        problem(name, format_args!("{found}\n{cure}"))
    };
    let title = fact("file", file.display());
    Ok([title]
        .into_iter()
        .chain(loaded.iter().map(judge))
        .collect())
}

struct Library {
    name: String,
    file: Option<PathBuf>,
}

/// The MPI libraries that `program` would load, if need be with `folder` as the path to search.
fn mpi_libraries(program: &Path, folder: Option<&Path>) -> Result<Vec<Library>> {
    let mut ldd = Command::new("ldd");
    ldd.arg(program).env("LC_ALL", "C");
    ldd.envs(folder.map(|folder| ("LD_LIBRARY_PATH", folder)));
    let listing = ldd.output().context("cannot run ldd")?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let libraries = listing.lines().filter_map(parse_line);
    let is_mpi = |it: &Library| {
        ["libmpi", "liboshmem"]
            .iter()
            .any(|start| it.name.starts_with(start))
    };
    Ok(libraries.filter(is_mpi).collect())
}

/// Reads `NAME => FILE (ADDRESS)`, `NAME => not found`, or for a preloaded one `FILE (ADDRESS)`.
fn parse_line(line: &str) -> Option<Library> {
    let line = line.trim_start();
    let line = line.rsplit_once(" (0x").map_or(line, |(text, _)| text);
    let (name, file) = line.split_once(" => ").unwrap_or((line, line));
    Some(Library {
        name: Path::new(name).file_name()?.to_str()?.into(),
        file: (file != "not found").then(|| file.into()),
    })
}
