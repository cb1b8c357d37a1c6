//! Communicators with a topology: Cartesian grids and graphs.

use std::array;
use std::ops::Deref;

use super::Comm;
use crate::topology::{Axis, Cartesian, DistGraph, Edge, Neighbor, dims_create};
use crate::{Result, ensure};

/// A communicator whose ranks are the cells of a grid with `N` axes, of which the last varies
/// fastest. It is a [`Comm`] too, whose neighbours are, for each axis, the lower and then the upper.
///
/// ```
/// # mpir_local::run(4, |world| {
/// let grid = world.grid([0, 0], [true, false])?;
/// assert_eq!(grid.dimensions(), [2, 2]);
/// let [row, column] = grid.coordinates();
///
/// let down = grid.shift(0, 1)?;
/// let mut above = 9;
/// grid.send_recv(&row, down.destination, &mut above, down.source, 0)?;
/// assert_eq!(above, 1 - row);
///
/// assert_eq!(grid.slice([1])?.coordinates(), [column]);
/// # Ok(()) });
/// ```
#[derive(Debug)]
pub struct Grid<const N: usize>(Comm);

/// A rank's partners when all move data the same way along an axis. `None` is past an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    /// Whom it receives from.
    pub source: Option<usize>,
    /// Whom it sends to.
    pub destination: Option<usize>,
}

impl<U> Comm<U> {
    /// All these ranks as a grid. Each dimension of 0 is chosen to make the grid as even as it can
    /// be. Ranks are renumbered so that neighbours are near in the machine. Collective.
    pub fn grid<const N: usize>(
        &self,
        mut dimensions: [usize; N],
        periodic: [bool; N],
    ) -> Result<Grid<N>> {
        let _turn = self.turns.take("Comm::grid")?;
        dims_create(self.size(), &mut dimensions)?;
        let axes = dimensions.into_iter().zip(periodic);
        let grid = Cartesian::new(axes.map(|(len, periodic)| Axis { len, periodic }))?;
        let made = self.raw.with_grid(grid, true)?;
        Ok(Grid(Comm::new(made.expect("the grid has a cell for each"))))
    }

    /// All these ranks as a graph, in which this one has edges from `sources` and to
    /// `destinations`. Both ends of an edge name it. Collective.
    ///
    /// ```
    /// # mpir_local::run(3, |world| {
    /// let (previous, next) = ((world.rank() + 2) % 3, (world.rank() + 1) % 3);
    /// let ring = world.graph(&[previous], &[next])?;
    /// let mut heard = 9;
    /// ring.neighbor_all_gather(&ring.rank(), &mut heard)?;
    /// assert_eq!(ring.sources()?, [Some(heard)]);
    /// # Ok(()) });
    /// ```
    pub fn graph(&self, sources: &[usize], destinations: &[usize]) -> Result<Comm> {
        let _turn = self.turns.take("Comm::graph")?;
        let [sources, destinations] = [sources, destinations].map(|ranks| {
            let neighbor = |&rank| Neighbor { rank, weight: 1 };
            ranks.iter().map(neighbor).collect()
        });
        let graph = DistGraph {
            sources,
            destinations,
            weighted: false,
        };
        self.raw.with_neighbors(graph).map(Comm::new)
    }

    /// All these ranks as the graph of the `edges`, each from a source to a destination, that any of
    /// them gives. Collective.
    pub fn graph_of_edges(&self, edges: impl IntoIterator<Item = (usize, usize)>) -> Result<Comm> {
        let edge = |(source, destination)| Edge {
            source,
            destination,
            weight: 1,
        };
        let edges: Vec<_> = edges.into_iter().map(edge).collect();
        let _turn = self.turns.take("Comm::graph_of_edges")?;
        self.raw.with_edges(&edges, false).map(Comm::new)
    }

    /// Whom the neighbourhood collectives receive from, in order. `None` is past the end of a grid.
    #[inline]
    pub fn sources(&self) -> Result<&[Option<usize>]> {
        Ok(&self.raw.neighborhood()?.sources)
    }

    /// Whom the neighbourhood collectives send to, in order.
    #[inline]
    pub fn destinations(&self) -> Result<&[Option<usize>]> {
        Ok(&self.raw.neighborhood()?.destinations)
    }
}

impl<const N: usize> Grid<N> {
    /// The number of cells along each axis.
    pub fn dimensions(&self) -> [usize; N] {
        array::from_fn(|axis| self.cartesian().axes()[axis].len)
    }

    /// This process's cell.
    pub fn coordinates(&self) -> [usize; N] {
        (self.coordinates_of(self.rank())).expect("its rank is in the grid")
    }

    /// The cell of `rank`.
    pub fn coordinates_of(&self, rank: usize) -> Result<[usize; N]> {
        let coordinates = self.cartesian().coords(rank)?;
        Ok(array::from_fn(|axis| coordinates[axis]))
    }

    /// The rank at `coordinates`, which wrap around on periodic axes; `None` past the end of another.
    pub fn rank_at(&self, coordinates: [isize; N]) -> Option<usize> {
        self.cartesian().rank(&coordinates).ok()
    }

    /// This process's partners in a move by `steps` along `axis`.
    pub fn shift(&self, axis: usize, steps: isize) -> Result<Shift> {
        let [source, destination] = self.cartesian().shift(self.rank(), axis, steps)?;
        Ok(Shift {
            source,
            destination,
        })
    }

    /// The grid along these `axes`, in rising order, that holds this process. Collective.
    pub fn slice<const M: usize>(&self, axes: [usize; M]) -> Result<Grid<M>> {
        let _turn = self.turns.take("Grid::slice")?;
        let are_fit = axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|&axis| axis < N);
        ensure!(are_fit, Dims, "{axes:?} are not rising axes below {N}");
        let keep: [_; N] = array::from_fn(|axis| axes.contains(&axis));
        Ok(Grid(Comm::new(self.raw.slice_grid(&keep)?)))
    }

    fn cartesian(&self) -> &Cartesian {
        self.raw.grid().expect("it was made with one")
    }
}

impl<const N: usize> Deref for Grid<N> {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.0
    }
}
