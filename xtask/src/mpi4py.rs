//! mpi4py as its users get it, and the tests and demos of its source distribution.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::tree::Tree;
use crate::{files, peers, run};

/// The version that the tests use.
pub const VERSION: &str = "4.1.2";
/// What its tests use if they can.
const EXTRAS: &[(&str, &str)] = &[
    ("numpy", "2.4.6"),
    ("cffi", "2.1.1"),
    ("setuptools", "80.9.0"),
];

/// A venv with the wheel, and no MPI.
pub struct Mpi4py {
    pub venv: Tree,
    /// The unpacked source distribution.
    pub source: PathBuf,
}

impl Mpi4py {
    /// Installs it in the peers' folder, unless it is there.
    pub fn install() -> Result<Self> {
        let venv = peers::venv("mpi4py", &["mpi4py"], VERSION)?;
        for (package, version) in EXTRAS {
            peers::venv("mpi4py", &[package], version)?;
        }
        let source = venv.path(&format!("mpi4py-{VERSION}"));
        let _lock = files::lock(venv.root())?;
        if !source.exists() {
            let folder = venv.path("download");
            run(venv
                .command("pip")
                .args(["download", "--quiet", "--disable-pip-version-check"])
                .args(["--no-deps", "--no-binary", "mpi4py", "--dest"])
                .arg(&folder)
                .arg(format!("mpi4py=={VERSION}")))?;
            run(Command::new("tar")
                .current_dir(&folder)
                .args(["-xzf", &format!("mpi4py-{VERSION}.tar.gz")]))?;
            std::fs::rename(folder.join(format!("mpi4py-{VERSION}")), &source)?;
        }
        Ok(Self { venv, source })
    }
}
