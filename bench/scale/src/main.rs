//! `cargo xtask scale`: counts what each operation costs a rank, in jobs whose ranks are threads.

#[cfg(test)]
mod bounds;
mod device;
mod heap;
mod network;
mod operations;

use clap::Parser;
use mpid_api::PluginRef;
use mpir::comm::{Process, ThreadLevel, World};
use mpir::engine::testing;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::network::Network;
use crate::operations::{OPERATIONS, Operation};

/// Counts the rounds, packets, bytes and memory that each operation costs the busiest rank.
#[derive(Parser)]
#[command(bin_name = "cargo xtask scale")]
struct Options {
    /// Count only the operations whose names hold one of these
    filters: Vec<String>,
    /// The sizes of the jobs
    #[arg(long, value_name = "RANKS,...", value_delimiter = ',', default_values_t = [64, 4096])]
    ranks: Vec<usize>,
    /// How many ranks share a host
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    per_host: u16,
}

/// Rounds, packets, their bytes, and bytes of memory: of each, the most that any rank needed.
type Cost = [usize; 4];

fn main() {
    let options = Options::parse();
    let is_chosen = |operation: &&Operation| {
        let mut filters = options.filters.iter();
        filters.len() == 0 || filters.any(|filter| operation.name.contains(filter))
    };
    println!("| Operation | Rounds | Packets | Bytes | Memory |\n|---|--:|--:|--:|--:|");
    for operation in OPERATIONS.iter().filter(is_chosen) {
        let count = |&ranks| count(operation, ranks, options.per_host.into());
        let costs: Vec<Cost> = options.ranks.iter().map(count).collect();
        let cells = [0, 1, 2, 3].map(|column| {
            let figures = costs.iter().map(|cost| abbreviated(cost[column]));
            figures.collect::<Vec<_>>().join(" → ")
        });
        println!("| {} | {} |", operation.name, cells.join(" | "));
    }
}

/// Runs the operation once, in a new job, so that it pays for the links that it opens.
fn count(operation: &'static Operation, ranks: usize, per_host: usize) -> Cost {
    // Each rank has a few descriptors, and the usual soft limit is 1,024.
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).expect("a soft limit may reach the hard one");
    let hosts: Vec<_> = (0..ranks).map(|rank| rank / per_host).collect();
    static PEAKS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    Network::lock().reset(ranks);
    testing::run_on(PluginRef::of::<device::Counted>(), &hosts, move |engine| {
        let process = Process::new(engine, None).expect("a process");
        let world = World::new(&process, ThreadLevel::Single).expect("a world");
        let mut memory = heap::take_peak();
        if let Some(run) = operation.run {
            run(world.comm()).expect(operation.name);
            memory = heap::take_peak();
        }
        Network::lock().finish(world.comm().rank());
        PEAKS.lock().push(memory);
    });
    let [rounds, packets, bytes] = Network::lock().totals();
    let mut peaks = std::mem::take(&mut *PEAKS.lock());
    peaks.sort_unstable();
    // At start-up a few ranks' threads also grow the stand-in launcher's table.
    let rank = operation.run.map_or(ranks / 2, |_| ranks - 1);
    [rounds, packets, bytes, peaks[rank]]
}

fn abbreviated(number: usize) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..10_000_000 => format!("{}k", number / 1000),
        _ => format!("{}M", number / 1_000_000),
    }
}
