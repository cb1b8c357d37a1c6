//! Compiles the Fortran modules, and links them and `mpir-fortran` into `libmpifort.so.12`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::compile::make;
use crate::tree::Tree;
use crate::{files, in_workspace};

const COMPILER: &str = "gfortran";
const LIBRARY: &str = "libmpifort.so.12";

/// Adds Fortran to a tree that has its C library. Cargo's results are in `built`, and the files
/// that the build script wrote in `generated`.
pub(crate) fn install(tree: &Tree, built: &Path, generated: &Path) -> Result<()> {
    let work = built.join("fortran");
    for (from, to) in [("mpif.h", "mpif.h"), ("implicit.h", "implicit/mpif.h")] {
        copy(&generated.join(from), &tree.path("include").join(to))?;
    }
    let mut inputs = vec![built.join("libmpifort.a"), generated.join("aliases.ld")];
    inputs.extend(modules(tree, generated, &work)?);
    let exports = in_workspace("bindings/fortran/exports.map");
    let mut link = Command::new("cc");
    link.args([
        "-shared",
        "-Wl,--gc-sections,--strip-debug,-z,defs,-z,nodelete",
    ])
    .arg(format!(
        "-Wl,-soname,{LIBRARY},--enable-new-dtags,-rpath,$ORIGIN"
    ))
    .args(["-Xlinker", "--version-script", "-Xlinker"])
    .arg(&exports)
    .arg("-Wl,--whole-archive")
    .args(&inputs)
    .arg("-Wl,--no-whole-archive")
    // No input: only its name ends up in the result.
    .arg(built.join("libmpi.so"))
    .args(["-pthread", "-ldl"]);
    inputs.push(exports);
    let library = work.join(LIBRARY);
    make(&mut link, &inputs, &library)?;
    files::copy_executable(&library, &tree.path("lib").join(LIBRARY))
}

/// Installs the modules and gives their object file, unless there is no compiler.
fn modules(tree: &Tree, generated: &Path, work: &Path) -> Result<Option<PathBuf>> {
    let version = match Command::new(COMPILER).arg("--version").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            eprintln!("{COMPILER} is not installed: leaving out the modules mpi and mpi_f08");
            return Ok(None);
        }
        output => output.with_context(|| format!("cannot start {COMPILER}"))?,
    };
    // These keep their dates while their contents stay the same.
    let inputs = [work.join("modules.f90"), work.join("compiler")];
    copy(&generated.join("modules.f90"), &inputs[0])?;
    files::write(&inputs[1], &version.stdout, 0o644)?;
    let object = work.join("modules.o");
    let mut compile = Command::new(COMPILER);
    compile.args(["-c", "-O2", "-fPIC", "modules.f90"]);
    make(compile.current_dir(work), &inputs, &object)?;
    for module in ["mpi.mod", "mpi_f08.mod"] {
        copy(&work.join(module), &tree.path("include").join(module))?;
    }
    Ok(Some(object))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let contents = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    files::write(to, &contents, 0o644)
}
