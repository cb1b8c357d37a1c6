//! The Fortran library's build script: turns the declarations in `src/calls` and `constants.txt`
//! into its procedures, `mpif.h` and the sources of the modules.

#[allow(dead_code, reason = "the C library's script uses the rest")]
#[path = "../constants.rs"]
mod constants;
#[allow(dead_code, reason = "as above")]
#[path = "../declaration.rs"]
mod declaration;
#[allow(dead_code, reason = "as above")]
#[path = "../kinds.rs"]
mod kinds;

mod callbacks;
mod exports;
mod interfaces;
mod procedure;
mod sources;
mod values;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::kinds::Abi;
use crate::procedure::Interface;

fn main() -> Result<()> {
    let (calls, table) = (Path::new("../src/calls"), Path::new("../constants.txt"));
    println!("cargo::rerun-if-changed={}", calls.display());
    println!("cargo::rerun-if-changed={}", table.display());
    let constants = constants::read(table, Abi::Mpich)?;
    let declarations = declaration::read_folder(calls, Abi::Mpich)?;
    let [mpi, f08] = [Interface::Mpi, Interface::F08].map(|it| procedure::all(&declarations, it));
    let (mpi, f08) = (mpi?, f08?);

    let (exports, aliases) = exports::rust(mpi.iter().chain(&f08))?;
    let header = sources::header(&constants)?;
    let files = [
        (
            "constants.rs",
            constants::rust(&constants)? + &values::keys(),
        ),
        ("imports.rs", exports::imports(&declarations)?),
        ("exports.rs", exports),
        ("fortran/aliases.ld", aliases),
        (
            "fortran/modules.f90",
            sources::modules(&constants, &mpi, &f08)?,
        ),
        (
            "fortran/mpif.h",
            header.clone() + &interfaces::of_header(&mpi)?,
        ),
        ("fortran/implicit.h", header),
    ];
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    fs::create_dir_all(out.join("fortran"))?;
    for (name, text) in files {
        fs::write(out.join(name), text)?;
    }
    Ok(())
}
