//! An installed MPI (`bin`, `include`, `lib`), and how ours is built and laid out as one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{capture, cargo, files, fortran, in_target};

/// The packages that the tree is made from.
const PACKAGES: &[&str] = &[
    "mpir-bindings",
    "mpir-bindings-abi",
    "mpir-fortran",
    "shm-device",
    "mpir-launcher",
    "mpir-tool",
    "tcp-device",
    "unruly",
];

/// What cargo builds, and where the tree keeps it.
const ARTIFACTS: &[(&str, &str)] = &[
    ("mpiexec", "bin/mpiexec"),
    ("mpicc", "bin/mpicc"),
    ("mpir", "bin/mpir"),
    ("libmpi.so", "lib/libmpi.so.12"),
    ("libmpi_abi.so", "lib/libmpi_abi.so.1"),
    ("libshm_device.so", "lib/mpir/devices/libshm_device.so"),
    ("libtcp_device.so", "lib/mpir/devices/libtcp_device.so"),
    ("libunruly.so", "lib/mpir/libunruly.so"),
];

/// Symbolic links, and the file beside each that it leads to.
const LINKS: &[(&str, &str)] = &[
    ("bin/mpirun", "mpiexec"),
    ("bin/mpicxx", "mpicc"),
    ("bin/mpic++", "mpicc"),
    ("bin/mpifort", "mpicc"),
    ("bin/mpif90", "mpicc"),
    ("bin/mpif77", "mpicc"),
    ("bin/mpicc_abi", "mpicc"),
    ("bin/mpicxx_abi", "mpicc"),
    ("bin/oshcc", "mpicc"),
    ("bin/oshc++", "mpicc"),
    ("bin/oshcxx", "mpicc"),
    ("bin/oshrun", "mpiexec"),
    ("lib/libshmem.so", "libmpi.so.12"),
    ("lib/libmpi.so", "libmpi.so.12"),
    ("lib/libmpi_abi.so", "libmpi_abi.so.1"),
    ("lib/libmpifort.so", "libmpifort.so.12"),
    // What Debian's programs ask for.
    ("lib/libmpich.so.12", "libmpi.so.12"),
    ("lib/libmpichfort.so.12", "libmpifort.so.12"),
];

/// pkg-config's packages: the name, what it is for, and its flags for the compiler and the linker.
const PKG_CONFIG: &[(&str, &str, &str, &str)] = &[
    ("mpir", "MPI for C and C++", "", "-lmpi"),
    ("mpi", "MPI for C and C++", "", "-lmpi"),
    ("mpi-c", "MPI for C", "", "-lmpi"),
    ("mpi-cxx", "MPI for C++", "", "-lmpi"),
    ("mpi-fort", "MPI for Fortran", "", "-lmpifort -lmpi"),
    ("mpi_abi", "MPI's standard ABI", " -DMPI_ABI", "-lmpi_abi"),
    ("shmem", "OpenSHMEM", "", "-lshmem"),
];

/// The folder of an MPI installation, ours or a peer's.
#[derive(Clone, Debug)]
pub struct Tree {
    root: PathBuf,
    root_variable: Option<&'static str>,
}

/// How our code is compiled.
#[derive(Clone, Copy, Debug)]
pub enum Profile {
    /// Quick to build, with debug assertions.
    Dev,
    /// Fully optimised.
    Release,
}

impl Tree {
    /// The tree in `root`, which need not exist yet.
    pub fn at(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        Ok(Self {
            root: std::path::absolute(root).with_context(|| format!("bad folder {root:?}"))?,
            root_variable: None,
        })
    }

    /// The tree that `cargo xtask stage` fills and the tests use.
    pub fn staged() -> Result<Self> {
        Self::at(in_target("stage"))
    }

    /// Builds mpir and puts it in this tree.
    pub fn install(&self, profile: Profile) -> Result<()> {
        let _lock = files::lock(&in_target("install"))?;
        let (built, generated) = profile.build()?;
        for (artifact, place) in ARTIFACTS {
            files::copy_executable(&built.join(artifact), &self.path(place))?;
        }
        for folder in generated {
            copy_headers(&folder.join("include"), &self.path("include"))?;
            if folder.join("fortran").exists() {
                fortran::install(self, &built, &folder.join("fortran"))?;
            }
        }
        for (name, purpose, compile, link) in PKG_CONFIG {
            let text = format!(
                "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
                 Name: {name}\nDescription: mpir: {purpose}\nVersion: {}\n\
                 Cflags: -I${{includedir}}{compile}\n\
                 Libs: -L${{libdir}} -Wl,-rpath,${{libdir}} -Wl,--enable-new-dtags {link}\n",
                env!("CARGO_PKG_VERSION")
            );
            let place = self.path(&format!("lib/pkgconfig/{name}.pc"));
            files::write(&place, text.as_bytes(), 0o644)?;
        }
        for (place, target) in LINKS {
            files::link(&self.path(place), target)?;
        }
        Ok(())
    }

    /// The tree's own folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path inside the tree.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// A command for a program in the tree's `bin`.
    pub fn command(&self, program: &str) -> Command {
        self.prepared(Command::new(self.path("bin").join(program)))
    }

    /// The same, run by `wrapper`.
    pub fn command_under(&self, wrapper: impl AsRef<Path>, program: &str) -> Command {
        let mut command = self.prepared(Command::new(wrapper.as_ref()));
        command.arg(self.path("bin").join(program));
        command
    }

    fn prepared(&self, mut command: Command) -> Command {
        // Cargo points this at its own output, where programs would find libraries before the tree's.
        command.env_remove("LD_LIBRARY_PATH");
        command.envs(self.root_variable.map(|name| (name, &self.root)));
        command
    }

    /// A value for `PATH`: the tree's `bin`, then what we have.
    pub fn search_path(&self) -> OsString {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        [self.path("bin").into(), inherited].join(":".as_ref())
    }

    /// For a tree whose programs find it only through a variable.
    pub(crate) fn with_root_in(mut self, variable: &'static str) -> Self {
        self.root_variable = Some(variable);
        self
    }
}

fn copy_headers(folder: &Path, to: &Path) -> Result<()> {
    for entry in folder.read_dir().into_iter().flatten() {
        let entry = entry?;
        let place = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => copy_headers(&entry.path(), &place)?,
            false => files::write(&place, &std::fs::read(entry.path())?, 0o644)?,
        }
    }
    Ok(())
}

impl Profile {
    /// Builds the tree's packages. Returns the folder of the results, and those of the files that
    /// our build scripts generated.
    fn build(self) -> Result<(PathBuf, Vec<PathBuf>)> {
        let messages = self.cargo_messages()?;
        let generated = messages.lines().filter_map(generated_folder).collect();
        Ok((in_target(self.folder()), generated))
    }

    /// Builds the tree's packages, and returns cargo's messages in JSON.
    pub(crate) fn cargo_messages(self) -> Result<String> {
        capture(
            cargo("build")
                .args(["--profile", self.name()])
                .arg("--message-format=json-render-diagnostics")
                .args(PACKAGES.iter().flat_map(|package| ["--package", package])),
        )
    }

    /// Where cargo puts its results.
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::Dev => "debug",
            Self::Release => "release",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Dev => "dev",
            Self::Release => "release",
        }
    }
}

/// Where a build script of this workspace wrote, if this is cargo's message about one.
fn generated_folder(message: &str) -> Option<PathBuf> {
    let message: serde_json::Value = serde_json::from_str(message).ok()?;
    let is_ours = message["package_id"].as_str()?.starts_with("path+");
    message["out_dir"]
        .as_str()
        .filter(|_| is_ours)
        .map(PathBuf::from)
}
