//! An MPI with the benchmark built for it, and the settings that start it in each mode.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use xtask::peers::Peer;
use xtask::tree::Tree;
use xtask::{capture, in_target};

use crate::interface::Interface;
use crate::mode::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Vendor {
    Mpir,
    Mpich,
    Openmpi,
    Impi,
}

pub struct Mpi {
    pub vendor: Vendor,
    pub interface: Interface,
    tree: Tree,
    program: PathBuf,
}

impl Vendor {
    pub fn peer(self) -> Option<Peer> {
        match self {
            Self::Mpir => None,
            Self::Mpich => Some(Peer::Mpich),
            Self::Openmpi => Some(Peer::OpenMpi),
            Self::Impi => Some(Peer::Intel),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Mpir => "mpir",
            Self::Mpich => "MPICH",
            Self::Openmpi => "Open MPI",
            Self::Impi => "Intel MPI",
        }
    }
}

impl Mpi {
    /// The benchmark in `interface`, for the MPI in `tree`.
    pub fn new(vendor: Vendor, interface: Interface, tree: Tree) -> Self {
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(tree.root());
        Self {
            program: in_target(format!("bench/programs/{vendor:?}-{interface:?}-{key:x}")),
            vendor,
            interface,
            tree,
        }
    }

    /// Builds the benchmark. Unless `may_run_cargo`, it uses what cargo built last time.
    pub fn build(self, may_run_cargo: bool) -> Result<Self> {
        (self.interface).build(&self.tree, &self.program, may_run_cargo)?;
        Ok(self)
    }

    /// The same MPI through another interface.
    pub fn through(&self, interface: Interface) -> Self {
        Self::new(self.vendor, interface, self.tree.clone())
    }

    /// The benchmark's own list of its cases.
    pub fn list_cases(&self) -> Result<String> {
        let mut program = Command::new(&self.program);
        capture(program.env_remove("LD_LIBRARY_PATH").arg("list"))
    }

    /// The command that starts the benchmark; the caller adds its arguments.
    pub fn mpiexec(&self, mode: Mode, ranks: u32) -> Command {
        let mut mpiexec = self.tree.command("mpiexec");
        let (options, variables) = settings(self.vendor, mode);
        if self.vendor == Vendor::Impi {
            let folder = self.tree.path("lib");
            mpiexec
                .env("FI_PROVIDER_PATH", &folder)
                .env("LD_LIBRARY_PATH", &folder);
        }
        mpiexec
            .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')))
            .args(options.split_whitespace())
            .args(["-n", &ranks.to_string()])
            .arg(&self.program);
        mpiexec
    }
}

/// The options of `mpiexec`, and the variables.
fn settings(vendor: Vendor, mode: Mode) -> (&'static str, &'static str) {
    match (vendor, mode) {
        (Vendor::Mpir, Mode::Shm | Mode::Threads) => ("", "MPIR_DEVICE=shm"),
        (Vendor::Mpir, Mode::Tcp) => ("", "MPIR_DEVICE=tcp"),
        (Vendor::Mpir, Mode::Auto | Mode::Crowded) => ("", "MPIR_DEVICE=auto"),
        (Vendor::Mpich, Mode::Tcp) => (
            "-bind-to core",
            "MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
        (Vendor::Mpich, _) => ("-bind-to core", ""),
        (Vendor::Openmpi, Mode::Tcp) => (
            "--allow-run-as-root --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo",
            "",
        ),
        // What it chooses by itself when the whole machine, and not just our part, is crowded.
        (Vendor::Openmpi, Mode::Crowded) => (
            "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1",
            "",
        ),
        (Vendor::Openmpi, _) => ("--allow-run-as-root", ""),
        (Vendor::Impi, Mode::Tcp) => (
            "",
            "I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
        (Vendor::Impi, _) => ("", "I_MPI_FABRICS=shm"),
    }
}
