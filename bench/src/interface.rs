//! The interfaces that the benchmark is written in, and how each one's program is built.
//!
//! C has every case, and is what the MPIs are compared by. Each other interface has some of the same
//! cases, and is compared with mpir's C. Its program is the C harness, linked with the `interface_`
//! functions that `bench.h` declares.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use xtask::compile::{compile, files_in, make};
use xtask::in_workspace;
use xtask::tree::{Profile, Tree};

/// Functions are bound at their first call, so that one that is missing spoils only its own cases.
const FLAGS: &[&str] = &[
    "-O3",
    "-g",
    "-march=native",
    "-lm",
    "-Wno-implicit-function-declaration",
    // MPICH's MPI_STATUSES_IGNORE looks to gcc like an array that is too short.
    "-Wno-stringop-overflow",
    "-Wl,--unresolved-symbols=ignore-all,--export-dynamic,-z,lazy",
];

/// The C files that call no MPI.
const HARNESS: [&str; 3] = ["bench/c/main.c", "bench/c/data.c", "bench/c/bare.c"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Interface {
    C,
    Rust,
    Fortran,
}

impl Interface {
    pub fn title(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Rust => "Rust",
            Self::Fortran => "Fortran",
        }
    }

    /// Builds `program` with the compiler wrapper of `tree`.
    pub fn build(self, tree: &Tree, program: &Path, may_run_cargo: bool) -> Result<()> {
        match self {
            Self::C => compile(
                tree,
                &files_in(&in_workspace("bench/c"), "c")?,
                FLAGS,
                program,
            ),
            Self::Rust if !may_run_cargo && program.exists() => Ok(()),
            Self::Rust => build_rust(tree, program),
            Self::Fortran => {
                let sources = ["bench/fortran/cases.f90"].into_iter().chain(HARNESS);
                let sources: Vec<_> = sources.map(in_workspace).collect();
                compile(tree, &sources, &["-O3", "-g", "-march=native"], program)
            }
        }
    }
}

/// The engine is linked in from the checkout, in the tree's profile. Only the devices are the tree's.
fn build_rust(tree: &Tree, program: &Path) -> Result<()> {
    let (profile, optimisation) = match tree.root() == Tree::staged()?.root() {
        true => (Profile::Dev, &[][..]),
        false => (
            Profile::Release,
            &["-O", "-Clto=fat", "-Ccodegen-units=1"][..],
        ),
    };
    let (source, library) = (
        in_workspace("bench/rust/lib.rs"),
        program.with_extension("a"),
    );
    let flags = [optimisation, &["--crate-type=staticlib"]].concat();
    xtask::rust::compile(profile, &source, &flags, &library)?;
    let mut inputs = HARNESS.map(in_workspace).to_vec();
    inputs.push(library);
    let mut mpicc = tree.command("mpicc");
    mpicc.args(&inputs).arg("-Wl,--as-needed").args(FLAGS);
    inputs.push(in_workspace("bench/c/bench.h"));
    make(&mut mpicc, &inputs, program)
}
