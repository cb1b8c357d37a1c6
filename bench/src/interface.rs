//! The interfaces that the benchmark is written in, and how each one's program is built.
//!
//! C has every case. Each other interface has some of the same cases, and but for Python is
//! compared with mpir's C. Its program is the C harness, linked with the `interface_`
//! functions that `bench.h` declares.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use xtask::compile::{compile, compile_by, files_in, make};
use xtask::in_workspace;
use xtask::mpi4py::Mpi4py;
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
    /// C, through the standard ABI
    Abi,
    Rust,
    Fortran,
    /// mpi4py
    Python,
}

impl Interface {
    pub fn title(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Rust => "Rust",
            Self::Abi => "C ABI",
            Self::Fortran => "Fortran",
            Self::Python => "Python",
        }
    }

    /// Whether it is timed on every MPI, rather than beside mpir's C.
    pub fn compares_mpis(self) -> bool {
        matches!(self, Self::C | Self::Python)
    }

    /// Builds `program` with a compiler wrapper of `tree`, and gives the command that runs it.
    pub fn build(self, tree: &Tree, program: PathBuf, may_run_cargo: bool) -> Result<Vec<PathBuf>> {
        let in_c = || files_in(&in_workspace("bench/c"), "c");
        let with_harness = |source| HARNESS.into_iter().chain([source]).map(in_workspace);
        match self {
            Self::C => compile(tree, &in_c()?, FLAGS, &program)?,
            Self::Abi => compile_by("mpicc_abi", tree, &in_c()?, FLAGS, &program)?,
            Self::Rust if !may_run_cargo && program.exists() => {}
            Self::Rust => build_rust(tree, &program)?,
            Self::Fortran => {
                let sources: Vec<_> = with_harness("bench/fortran/cases.f90").collect();
                compile(tree, &sources, &["-O3", "-g", "-march=native"], &program)?;
            }
            Self::Python => {
                let sources: Vec<_> = with_harness("bench/python/bridge.c").collect();
                let flags = ["-O3", "-march=native", "-shared", "-fPIC", "-Wl,-Bsymbolic"];
                compile(tree, &sources, &flags, &program)?;
                let python = Mpi4py::install()?.venv.path("bin/python");
                return Ok(vec![python, in_workspace("bench/python/bench.py"), program]);
            }
        }
        Ok(vec![program])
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
