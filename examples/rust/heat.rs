//! The steady temperature of a square plate, by Jacobi's method on a Cartesian grid of ranks.
//!
//! Each rank has a tile of cells, framed by ghosts: copies of its neighbours' edges, or else the
//! plate's rim. The rim is held at `x + 2y`, which is therefore the answer everywhere.

use std::ops::Range;

use mpir::{Layout, Max, Result, Setup, Split};
use shm_device::ShmDevice;

/// The cells along each side of the plate.
const CELLS: usize = 24;
const TOLERANCE: f64 = 1e-12;

fn main() -> Result<()> {
    let world = Setup::new().device::<ShmDevice>().init()?;
    let grid = world.grid([0, 0], [false, false])?;
    let [rows, columns] = [0, 1].map(|axis| {
        let (place, parts) = (grid.coordinates()[axis], grid.dimensions()[axis]);
        place * CELLS / parts..(place + 1) * CELLS / parts + 2
    });
    let (height, width) = (rows.len(), columns.len());
    let cells = || {
        rows.clone()
            .flat_map(|y| columns.clone().map(move |x| (y, x)))
    };
    let exact = |(y, x): (usize, usize)| (x + 2 * y) as f64;
    let is_rim = |(y, x): (usize, usize)| [y, x].iter().any(|&it| it == 0 || it == CELLS + 1);
    let start = |cell| if is_rim(cell) { exact(cell) } else { 0.0 };

    let halo = halo(height, width)?;
    let mut tile: Vec<_> = cells().map(start).collect();
    let (mut next, mut steps) = (tile.clone(), 0);
    loop {
        let (edges, ghosts) = halo.views(&mut tile)?;
        grid.neighbor_all_to_all_views(edges, ghosts)?;
        let change = relax(&tile, &mut next, width);
        std::mem::swap(&mut tile, &mut next);
        steps += 1;
        if steps % 50 == 0 && grid.all(change < TOLERANCE)? {
            break;
        }
    }

    let errors = inner(height, width).map(|at| {
        let cell = (rows.start + at / width, columns.start + at % width);
        (tile[at] - exact(cell)).abs()
    });
    let error = grid.combine(errors.fold(0.0, f64::max), Max)?;
    if grid.rank() == 0 {
        let [down, across] = grid.dimensions();
        println!("After {steps} steps on {down} x {across} ranks the error is {error:.1e}");
    }
    Ok(())
}

/// A tile's edges and its ghosts, in the order of a grid's neighbours: up, down, left, right.
fn halo(height: usize, width: usize) -> Result<Split<f64, 4, 4>> {
    let part = |y: Range<usize>, x: Range<usize>| Layout::subarray([height, width], [y, x]);
    let row = |y| part(y..y + 1, 1..width - 1);
    let column = |x| part(1..height - 1, x..x + 1);
    Split::new(
        [row(1)?, row(height - 2)?, column(1)?, column(width - 2)?],
        [row(0)?, row(height - 1)?, column(0)?, column(width - 1)?],
    )
}

/// The places of a tile's own cells.
fn inner(height: usize, width: usize) -> impl Iterator<Item = usize> {
    (1..height - 1).flat_map(move |y| y * width + 1..(y + 1) * width - 1)
}

/// Makes each cell of `next` the mean of its neighbours in `tile`, and gives the greatest change.
fn relax(tile: &[f64], next: &mut [f64], width: usize) -> f64 {
    let mut change = 0.0_f64;
    for at in inner(tile.len() / width, width) {
        next[at] = (tile[at - width] + tile[at + width] + tile[at - 1] + tile[at + 1]) / 4.0;
        change = change.max((next[at] - tile[at]).abs());
    }
    change
}
