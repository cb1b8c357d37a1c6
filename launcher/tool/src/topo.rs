//! `mpir topo`: draws how a grid would be laid on a machine, before and after reordering.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use mpir::topology::{Cartesian, Layout, Network, TopologyFile, parse_shape};

#[derive(clap::Args)]
pub struct Options {
    /// The grid's lengths, such as 8x8
    grid: String,
    /// Make every dimension of the grid periodic
    #[arg(long)]
    periodic: bool,
    /// A topology file; the ranks that it does not list are dealt to its hosts
    #[arg(long, required_unless_present = "hosts", conflicts_with = "hosts")]
    file: Option<PathBuf>,
    /// A number of hosts on one switch, in place of a file
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    hosts: Option<u32>,
    /// Deal ranks to the hosts this many at a time [default: an equal share]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    ppn: Option<u32>,
}

const MAX_CELLS: usize = 1 << 24;
/// A larger grid is only counted.
const MAX_DRAWN: usize = 4096;

impl Options {
    pub fn run(self) -> Result<()> {
        let grid = parse_shape(&[&self.grid], self.periodic)?;
        ensure!(
            grid.size() <= MAX_CELLS,
            "the grid has more than {MAX_CELLS} cells"
        );
        let layout = self.layout(grid.size())?;
        let orders = [
            ("given", (0..grid.size()).collect()),
            ("reordered", layout.map(&grid)?),
        ];
        let mut out = std::io::stdout().lock();
        for (name, ranks) in orders {
            let cost = layout.cost(&grid, &ranks);
            writeln!(
                out,
                "{name}: {} cut edges, {} hops, longest {}",
                cost.cut, cost.hops, cost.longest
            )?;
            if grid.size() <= MAX_DRAWN {
                writeln!(out, "{}", draw(&layout, &grid, &ranks))?;
            }
        }
        Ok(())
    }

    fn layout(&self, ranks: usize) -> Result<Layout> {
        let host_of = |rank: usize, hosts: usize| {
            rank / self.ppn.map_or(ranks.div_ceil(hosts), |ppn| ppn as usize) % hosts
        };
        let Some(path) = &self.file else {
            let hosts = self.hosts.unwrap_or(1) as usize;
            return Ok(Layout::dealt(
                Network::Switch,
                (0..ranks).map(|rank| host_of(rank, hosts)),
            ));
        };
        let file = TopologyFile::read(path)?;
        let node = |rank| {
            let host = file.hosts.get_index(host_of(rank, file.hosts.len().max(1)));
            let node = file
                .ranks
                .get(&rank)
                .or(host.map(|(_, node)| node))
                .copied();
            node.with_context(|| {
                format!(
                    "{} has no host, and no line for rank {rank}",
                    path.display()
                )
            })
        };
        let nodes: Vec<_> = (0..ranks).map(node).collect::<Result<_>>()?;
        Ok(Layout::dealt(Network::Grid(file.network), nodes))
    }
}

/// Each cell as `rank@node`: a row for the last dimension, and a blank line between planes.
fn draw(layout: &Layout, grid: &Cartesian, ranks: &[usize]) -> String {
    let label = |&rank: &usize| {
        let coords = layout.network.coords(layout.places[rank]);
        let node: Vec<_> = coords[..coords.len() - 1]
            .iter()
            .map(usize::to_string)
            .collect();
        format!("{rank}@{}", node.join(","))
    };
    let labels: Vec<_> = ranks.iter().map(label).collect();
    let width = labels.iter().map(String::len).max().unwrap_or(0) + 2;
    let mut lens = grid.axes().iter().rev().map(|axis| axis.len);
    let [columns, rows] = [(); 2].map(|()| lens.next().unwrap_or(1));
    let row = |cells: &[String]| {
        cells
            .iter()
            .map(|cell| format!("{cell:>width$}"))
            .collect::<String>()
            + "\n"
    };
    let plane = |cells: &[String]| cells.chunks(columns).map(row).collect::<String>();
    labels
        .chunks(columns * rows)
        .map(plane)
        .collect::<Vec<_>>()
        .join("\n")
}
