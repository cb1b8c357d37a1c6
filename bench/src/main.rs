//! `cargo xtask bench`: runs the C benchmark on each MPI in turn, then mpir's other interfaces beside
//! its C, and prints a table for each.

mod cases;
mod comparison;
mod contest;
mod interface;
mod job;
mod machine;
mod mode;
mod mpi;
mod plot;
mod table;
mod whole_job;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use xtask::in_target;
use xtask::tree::{Profile, Tree};

use crate::cases::Case;
use crate::contest::{Contest, Effort};
use crate::interface::Interface;
use crate::mode::Mode;
use crate::mpi::{Mpi, Vendor};
use crate::table::Table;

/// Times mpir beside MPICH, Open MPI and Intel MPI, which it installs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// The cases to run, as NAME or NAME/SIZE, where * stands for any text [default: all]
    #[arg(value_name = "CASE")]
    filters: Vec<String>,
    /// The ways to run them [default: all]
    #[arg(long = "mode", value_name = "MODE,...", value_delimiter = ',')]
    modes: Vec<Mode>,
    /// The MPIs to time [default: all]
    #[arg(long = "mpi", value_name = "MPI,...", value_delimiter = ',')]
    vendors: Vec<Vendor>,
    /// C and Python compare the MPIs; any other is compared with mpir's C [default: all; with --tree or
    /// --against, c]
    #[arg(
        long = "interface",
        value_name = "INTERFACE,...",
        value_delimiter = ','
    )]
    interfaces: Vec<Interface>,
    /// These sizes in place of each case's own
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',')]
    sizes: Vec<u32>,
    /// The number of samples with a like reading that a time is the median of
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,
    /// The length of one sample
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=1000))]
    milliseconds: u64,
    /// Time the mpir that is installed here, and do not build one
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
    /// Show the mpir that is installed here as every case's reference
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Build and install everything, and time nothing
    #[arg(long)]
    prepare: bool,
    /// Time the mpir that the last run built
    #[arg(long)]
    no_build: bool,
    /// Print the cases, and time nothing
    #[arg(long)]
    list: bool,
    /// Print the table as Markdown
    #[arg(long)]
    markdown: bool,
    /// Draw the first table's ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Set by the run that made the network namespace
    #[arg(long, hide = true)]
    isolated: bool,
}

/// One table: who is timed, and at what.
struct Round {
    interface: Interface,
    mpis: Vec<Mpi>,
    against: Option<Mpi>,
    cases: Vec<Case>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let rounds = options.interfaces().into_iter();
    let rounds = rounds.map(|interface| options.round(interface));
    let mut rounds: Vec<_> = rounds.collect::<Result<_>>()?;
    rounds.retain(|round| !round.cases.is_empty());
    ensure!(!rounds.is_empty(), "the interface has none of these cases");

    if options.list {
        rounds[0].cases.iter().for_each(|case| println!("{case}"));
    }
    if options.list || options.prepare {
        Ok(())
    } else if options.isolated {
        measure(&options, &rounds)
    } else {
        machine::restart_isolated("--isolated")
    }
}

impl Options {
    fn interfaces(&self) -> Vec<Interface> {
        // Other interfaces may link the checkout's own engine in.
        let is_of_checkout = self.tree.is_none() && self.against.is_none();
        let has_ours = chosen(&self.vendors).contains(&Vendor::Mpir);
        match self.interfaces.is_empty() && !(is_of_checkout && has_ours && !self.list) {
            true => vec![Interface::C],
            false => chosen(&self.interfaces),
        }
    }

    fn round(&self, interface: Interface) -> Result<Round> {
        let in_c = |vendor, tree| Mpi::new(vendor, Interface::C, tree).build(false);
        let through = |mpi: &Mpi| mpi.through(interface).build(self.builds());
        let (vendors, against) = match interface {
            Interface::C => (chosen(&self.vendors), self.against.as_ref()),
            Interface::Python => (chosen(&self.vendors), None),
            _ => (vec![Vendor::Mpir], None),
        };
        let mpis = vendors.into_iter().map(|it| in_c(it, self.tree_of(it)?));
        let mut mpis: Vec<_> = mpis.collect::<Result<_>>()?;
        let mut cases = cases::select(&mpis[0].list_cases()?, &self.filters, &self.sizes)?;
        if interface != Interface::C {
            match interface.compares_mpis() {
                true => mpis = mpis.iter().map(through).collect::<Result<_>>()?,
                false => mpis.insert(0, through(&mpis[0])?),
            }
            cases = cases::shared_with(cases, &mpis[0].list_cases()?);
            // It has all of C's, but only arguments differ, and those show in small calls.
            cases.retain(|case| interface != Interface::Abi || case.is_small_call());
        }
        Ok(Round {
            against: (against.map(|root| in_c(Vendor::Mpir, Tree::at(root)?))).transpose()?,
            interface,
            mpis,
            cases,
        })
    }

    fn builds(&self) -> bool {
        !self.no_build && !self.isolated
    }

    fn tree_of(&self, vendor: Vendor) -> Result<Tree> {
        if let Some(peer) = vendor.peer() {
            return peer.install();
        }
        if let Some(root) = &self.tree {
            return Tree::at(root);
        }
        let tree = Tree::at(in_target("bench/mpir"))?;
        if self.builds() {
            tree.install(Profile::Release)?;
        }
        Ok(tree)
    }
}

/// The values given, or else all of them, each once and in their declared order.
fn chosen<T: clap::ValueEnum + PartialEq>(given: &[T]) -> Vec<T> {
    let mut all = T::value_variants().to_vec();
    all.retain(|value| given.is_empty() || given.contains(value));
    all
}

fn measure(options: &Options, rounds: &[Round]) -> Result<()> {
    let effort = Effort {
        samples: options.samples.into(),
        time_box: Duration::from_millis(options.milliseconds),
        cpus: machine::confine_to_two_cpus()?,
    };
    let mut failures = 0;
    for (index, round) in rounds.iter().enumerate() {
        if index > 0 {
            println!();
        }
        let mut table = Table::begin(round.interface, &round.mpis, options.markdown);
        let mut modes = chosen(&options.modes);
        modes.retain(|mode| round.interface == Interface::C || mode.is_main());
        for mode in modes {
            let mut contest = Contest::new(mode, &round.mpis, round.against.as_ref(), effort);
            for case in round.cases.iter().filter(|case| mode.runs(case)) {
                table.add(mode, case, &contest.run(case));
            }
        }
        if let Some(path) = options.plot.as_ref().filter(|_| index == 0) {
            let drawn = std::fs::write(path, plot::Plot(table.scores()).to_string());
            drawn.with_context(|| format!("cannot write {}", path.display()))?;
        }
        failures += table.end();
    }
    ensure!(failures == 0, "{failures} of mpir's cases failed");
    Ok(())
}
