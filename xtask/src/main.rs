//! `cargo xtask`: installs, runs, tests and times mpir from a checkout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use xtask::compile::compile;
use xtask::tree::{Profile, Tree};
use xtask::{cargo, dist, hand_over, in_target};

/// Installs, runs, tests and times mpir. Each task builds what it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the optimised library and tools, and install them as a tree that can be moved
    Install {
        /// The folder that receives bin, include and lib
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
    /// Pack the optimised tree as a wheel and a tarball, and print their paths
    Dist(dist::Options),
    /// Build the same tree quickly, with debug assertions, and print its path
    Stage,
    /// Compile a C, C++ or Rust program and run it
    Run {
        /// The number of ranks
        #[arg(short = 'n', default_value_t = 1)]
        ranks: u32,
        /// The program's source file
        source: PathBuf,
        /// Arguments for the program
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run every test
    Test {
        /// Run only the tests whose names contain one of these
        filters: Vec<String>,
    },
    /// Time mpir beside MPICH, Open MPI and Intel MPI
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Count what each operation costs a rank in jobs of thousands
    #[command(disable_help_flag = true)]
    Scale {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Install { prefix } => Tree::at(prefix)?.install(Profile::Release),
        Task::Dist(options) => {
            let packages = dist::make(&options)?;
            packages
                .iter()
                .for_each(|path| println!("{}", path.display()));
            Ok(())
        }
        Task::Stage => stage().map(|tree| println!("{}", tree.root().display())),
        Task::Run {
            ranks,
            source,
            args,
        } => run_source(ranks, &source, &args),
        Task::Bench { args } => run_package("mpir-bench", &args),
        Task::Scale { args } => run_package("mpir-scale", &args),
        Task::Test { filters } => {
            stage()?;
            hand_over(
                cargo("test")
                    .args(["--workspace", "--no-fail-fast", "--"])
                    .args(filters),
            )
        }
    }
}

fn run_package(package: &str, args: &[OsString]) -> Result<()> {
    hand_over((cargo("run").args(["--quiet", "--package", package, "--"])).args(args))
}

fn stage() -> Result<Tree> {
    let tree = Tree::staged()?;
    tree.install(Profile::Dev)?;
    Ok(tree)
}

fn run_source(ranks: u32, source: &Path, args: &[OsString]) -> Result<()> {
    let source = source
        .canonicalize()
        .with_context(|| format!("cannot find {}", source.display()))?;
    let program = in_target("run").join(source.file_stem().context("the source must be a file")?);
    let tree = stage()?;
    if source.extension().is_some_and(|found| found == "rs") {
        xtask::rust::compile(Profile::Dev, &source, &["-O"], &program)?;
    } else {
        compile(&tree, &[source], &["-O2", "-lm"], &program)?;
    }
    let mut mpiexec = tree.command("mpiexec");
    hand_over(
        mpiexec
            .args(["-n", &ranks.to_string()])
            .arg(program)
            .args(args),
    )
}
