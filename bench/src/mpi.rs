//! An MPI with the benchmark built for it, and the settings that start it in each mode.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use xtask::peers::Peer;
use xtask::tree::Tree;
use xtask::{capture, in_target, in_workspace};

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
    /// The command that is the benchmark, once that is built.
    words: Vec<PathBuf>,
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

    pub fn has_mpich_abi(self) -> bool {
        self != Self::Openmpi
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
        Self {
            words: Vec::new(),
            vendor,
            interface,
            tree,
        }
    }

    /// Builds the benchmark. Unless `may_run_cargo`, it uses what cargo built last time.
    pub fn build(self, may_run_cargo: bool) -> Result<Self> {
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.tree.root());
        let (vendor, interface) = (self.vendor, self.interface);
        let program = in_target(format!("bench/programs/{vendor:?}-{interface:?}-{key:x}"));
        let words = interface.build(&self.tree, program, may_run_cargo)?;
        Ok(Self { words, ..self })
    }

    /// The same MPI through another interface.
    pub fn through(&self, interface: Interface) -> Self {
        Self::new(self.vendor, interface, self.tree.clone())
    }

    /// The benchmark's own list of its cases.
    pub fn list_cases(&self) -> Result<String> {
        let mut program = Command::new(&self.words[0]);
        program.env("MPI4PY_LIBMPI", self.libraries());
        capture((program.env_remove("LD_LIBRARY_PATH").args(&self.words[1..])).arg("list"))
    }

    /// The command that starts the benchmark; the caller adds its arguments.
    pub fn benchmark(&self, mode: Mode, ranks: u32) -> Command {
        let mut mpiexec = self.mpiexec(mode, ranks);
        mpiexec.args(&self.words);
        mpiexec
    }

    /// The caller adds a program.
    pub fn mpiexec(&self, mode: Mode, ranks: u32) -> Command {
        let mut mpiexec = match mode {
            Mode::Mixed => {
                (self.tree).command_under(in_workspace("bench/scripts/network.sh"), "mpiexec")
            }
            _ => self.tree.command("mpiexec"),
        };
        let (options, variables) = settings(self.vendor, mode);
        if self.vendor == Vendor::Impi {
            mpiexec
                .env("FI_PROVIDER_PATH", self.libraries())
                .env("LD_LIBRARY_PATH", self.libraries());
        }
        let option = |word| match word {
            "SSH" => in_workspace("bench/scripts/ssh.sh"),
            word => PathBuf::from(word),
        };
        mpiexec
            .env("MPI4PY_LIBMPI", self.libraries())
            .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')))
            .args(options.split_whitespace().map(option))
            .args(["-n", &ranks.to_string()]);
        mpiexec
    }

    pub fn libraries(&self) -> PathBuf {
        self.tree.path("lib")
    }
}

/// The options of `mpiexec`, and the variables.
fn settings(vendor: Vendor, mode: Mode) -> (&'static str, &'static str) {
    match (vendor, mode) {
        (Vendor::Mpir, Mode::Shm | Mode::Threads) => ("", "MPIR_DEVICE=shm"),
        (Vendor::Mpir, Mode::Tcp) => ("", "MPIR_DEVICE=tcp"),
        (Vendor::Mpir, Mode::Mixed) => (
            "-launcher fork -hosts 127.0.0.1:2,127.0.0.2:2",
            "MPIR_DEVICE=auto",
        ),
        (Vendor::Mpir, _) => ("", "MPIR_DEVICE=auto"),
        (Vendor::Mpich, Mode::Mixed) => (
            "-launcher ssh -launcher-exec SSH -localhost 127.0.0.1 -hosts a:2,b:2",
            "MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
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
        (Vendor::Openmpi, Mode::Crowded | Mode::Crowded3 | Mode::Crowded32) => (
            "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1",
            "",
        ),
        (Vendor::Openmpi, Mode::Mixed) => (
            "--allow-run-as-root --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1 \
             --mca btl tcp,sm,self --mca plm_ssh_agent SSH --host a:2,b:2",
            "",
        ),
        (Vendor::Openmpi, _) => ("--allow-run-as-root", ""),
        (Vendor::Impi, Mode::Tcp) => (
            "",
            "I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
        // It cannot see that its two hosts share their CPUs, so it is told to yield.
        (Vendor::Impi, Mode::Mixed) => (
            "-bootstrap ssh -bootstrap-exec SSH -localhost 127.0.0.1 -hosts a,b -ppn 2",
            "I_MPI_FABRICS=shm:ofi I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1 FI_PROVIDER=tcp FI_TCP_IFACE=lo",
        ),
        (Vendor::Impi, _) => ("", "I_MPI_FABRICS=shm"),
    }
}
