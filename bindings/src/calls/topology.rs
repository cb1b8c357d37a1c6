//! Process topologies, and physical placement.

use mpir::topology::{self, Axis, Cartesian, DistGraph, Edge, Graph, Neighbor, Topology};

use crate::prelude::*;

pub fn MPI_Topo_test(comm: &Comm, status: Out<i32>) -> Result {
    status.set(match comm.topology() {
        None => abi::UNDEFINED,
        Some(Topology::Cartesian(_)) => abi::CART,
        Some(Topology::Graph(_)) => abi::GRAPH,
        Some(Topology::DistGraph(_)) => abi::DIST_GRAPH,
    })
}

pub fn MPI_Dims_create(nnodes: usize, ndims: Dimension, dims: InOutArray<Dimension>) -> Result {
    let mut lens: Vec<_> = dims.read(ndims)?;
    topology::dims_create(nnodes, &mut lens)?;
    dims.write(lens)
}

pub fn MPI_Cart_create(
    comm_old: &Comm,
    ndims: Dimension,
    dims: Array<Dimension>,
    periods: Array<bool>,
    reorder: bool,
    comm_cart: Out<Comm>,
) -> Result {
    comm_cart.give(comm_old.with_grid(grid(ndims, &dims, &periods)?, reorder))
}

pub fn MPI_Cart_map(
    comm: &Comm,
    ndims: Dimension,
    dims: Array<Dimension>,
    periods: Array<bool>,
    newrank: Out<Option<Rank>>,
) -> Result {
    // No process has a place in a grid with no cells. Programs count on that being no error.
    if dims.read::<Vec<_>>(ndims)?.contains(&0) {
        return newrank.set(None);
    }
    newrank.set(comm.rank_in_grid(&grid(ndims, &dims, &periods)?)?)
}

pub fn MPI_Cart_sub(comm: &Comm, remain_dims: Array<bool>, newcomm: Out<Comm>) -> Result {
    let keep: Vec<_> = remain_dims.read(comm.grid()?.axes().len())?;
    newcomm.give(comm.slice_grid(&keep))
}

pub fn MPI_Cartdim_get(comm: &Comm, ndims: Out<Dimension>) -> Result {
    ndims.set(comm.grid()?.axes().len())
}

pub fn MPI_Cart_get(
    comm: &Comm,
    maxdims: usize,
    dims: OutArray<Dimension>,
    periods: OutArray<bool>,
    coords: OutArray<usize>,
) -> Result {
    MPI_Cart_coords(comm, comm.rank(), maxdims, coords)?;
    let axes = comm.grid()?.axes();
    dims.write(axes.iter().map(|axis| axis.len))?;
    periods.write(axes.iter().map(|axis| axis.periodic))
}

pub fn MPI_Cart_rank(comm: &Comm, coords: Array<i32>, rank: Out<Rank>) -> Result {
    let grid = comm.grid()?;
    let coords = (0..grid.axes().len()).map(|axis| Ok(coords.at(axis)? as isize));
    rank.set(grid.rank(&coords.collect::<Result<Vec<_>>>()?)?)
}

pub fn MPI_Cart_coords(comm: &Comm, rank: Rank, maxdims: usize, coords: OutArray<usize>) -> Result {
    coords.write_all(&comm.grid()?.coords(rank)?, maxdims)
}

pub fn MPI_Cart_shift(
    comm: &Comm,
    direction: usize,
    disp: i32,
    rank_source: Out<Peer>,
    rank_dest: Out<Peer>,
) -> Result {
    let ends = comm.grid()?.shift(comm.rank(), direction, disp as isize)?;
    let [source, dest] = ends.map(|rank| rank.map_or(Peer::NULL, Peer::from));
    rank_source.set(source)?;
    rank_dest.set(dest)
}

pub fn MPI_Graph_create(
    comm_old: &Comm,
    nnodes: usize,
    indx: Array<usize>,
    edges: Array<usize>,
    _reorder: bool,
    comm_graph: Out<Comm>,
) -> Result {
    comm_graph.give(comm_old.with_graph(graph(nnodes, &indx, &edges)?))
}

pub fn MPI_Graph_map(
    comm: &Comm,
    nnodes: usize,
    indx: Array<usize>,
    edges: Array<usize>,
    newrank: Out<Option<Rank>>,
) -> Result {
    newrank.set(comm.rank_in_graph(&graph(nnodes, &indx, &edges)?)?)
}

pub fn MPI_Graphdims_get(comm: &Comm, nnodes: Out<usize>, nedges: Out<usize>) -> Result {
    nnodes.set(comm.graph()?.index().len())?;
    nedges.set(comm.graph()?.edges().len())
}

pub fn MPI_Graph_get(
    comm: &Comm,
    maxindex: usize,
    maxedges: usize,
    indx: OutArray<usize>,
    edges: OutArray<usize>,
) -> Result {
    indx.write(comm.graph()?.index().iter().copied().take(maxindex))?;
    edges.write(comm.graph()?.edges().iter().copied().take(maxedges))
}

pub fn MPI_Graph_neighbors_count(comm: &Comm, rank: Rank, nneighbors: Out<usize>) -> Result {
    nneighbors.set(comm.graph()?.neighbors(rank)?.len())
}

pub fn MPI_Graph_neighbors(
    comm: &Comm,
    rank: Rank,
    maxneighbors: usize,
    neighbors: OutArray<Rank>,
) -> Result {
    neighbors.write(
        comm.graph()?
            .neighbors(rank)?
            .iter()
            .copied()
            .take(maxneighbors),
    )
}

pub fn MPI_Dist_graph_create_adjacent(
    comm_old: &Comm,
    indegree: usize,
    sources: Array<Rank>,
    sourceweights: Weights,
    outdegree: usize,
    destinations: Array<Rank>,
    destweights: Weights,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: Out<Comm>,
) -> Result {
    let side = |degree, ranks: &Array<Rank>, weights: &Weights| {
        let neighbor = |index| {
            Ok(Neighbor {
                rank: ranks.at(index)?,
                weight: weights.at(index)?,
            })
        };
        (0..degree).map(neighbor).collect::<Result<_>>()
    };
    let made = comm_old.with_neighbors(DistGraph {
        sources: side(indegree, &sources, &sourceweights)?,
        destinations: side(outdegree, &destinations, &destweights)?,
        weighted: sourceweights.are_given() || destweights.are_given(),
    });
    comm_dist_graph.give(made.inspect(|made| made.set_info(&info)))
}

pub fn MPI_Dist_graph_create(
    comm_old: &Comm,
    n: usize,
    sources: Array<Rank>,
    degrees: Array<usize>,
    destinations: Array<Rank>,
    weights: Weights,
    info: Hints,
    _reorder: bool,
    comm_dist_graph: Out<Comm>,
) -> Result {
    let mut edges = Vec::new();
    for node in 0..n {
        let source = sources.at(node)?;
        for _ in 0..degrees.at(node)? {
            let (destination, weight) = (destinations.at(edges.len())?, weights.at(edges.len())?);
            edges.push(Edge {
                source,
                destination,
                weight,
            });
        }
    }
    let made = comm_old.with_edges(&edges, weights.are_given());
    comm_dist_graph.give(made.inspect(|made| made.set_info(&info)))
}

pub fn MPI_Dist_graph_neighbors_count(
    comm: &Comm,
    indegree: Out<usize>,
    outdegree: Out<usize>,
    weighted: Out<bool>,
) -> Result {
    let graph = comm.dist_graph()?;
    indegree.set(graph.sources.len())?;
    outdegree.set(graph.destinations.len())?;
    weighted.set(graph.weighted)
}

pub fn MPI_Dist_graph_neighbors(
    comm: &Comm,
    maxindegree: usize,
    sources: OutArray<Rank>,
    sourceweights: OutWeights,
    maxoutdegree: usize,
    destinations: OutArray<Rank>,
    destweights: OutWeights,
) -> Result {
    let graph = comm.dist_graph()?;
    let side = |neighbors: &[Neighbor], most, ranks: OutArray<Rank>, weights: OutWeights| {
        ranks.write(neighbors.iter().take(most).map(|neighbor| neighbor.rank))?;
        let weighed = neighbors.iter().take(if graph.weighted { most } else { 0 });
        weights.write(weighed.map(|neighbor| neighbor.weight))
    };
    side(&graph.sources, maxindegree, sources, sourceweights)?;
    side(&graph.destinations, maxoutdegree, destinations, destweights)
}

pub fn MPIX_Comm_get_coords(
    comm: &Comm,
    rank: Rank,
    maxdims: usize,
    coords: OutArray<usize>,
    ndims: Out<Dimension>,
) -> Result {
    let found = comm.physical_coords(rank)?;
    ndims.set(found.len())?;
    coords.write(found.into_iter().take(maxdims))
}

pub fn MPIX_Comm_get_box(
    comm: &Comm,
    maxdims: usize,
    start: OutArray<usize>,
    dims: OutArray<Dimension>,
    place: OutArray<usize>,
    ndims: Out<Dimension>,
    flag: Out<bool>,
) -> Result {
    let found = comm.layout()?.rectangle(comm.rank());
    flag.set(found.is_some())?;
    let Some(found) = found else {
        return ndims.set(0);
    };
    ndims.set(found.dims.len())?;
    let mut arrays = [
        (start, found.start),
        (dims, found.dims),
        (place, found.place),
    ]
    .into_iter();
    arrays.try_for_each(|(room, values)| room.write(values.into_iter().take(maxdims)))
}

fn grid(ndims: usize, dims: &Array<usize>, periods: &Array<bool>) -> Result<Cartesian> {
    let axis = |index| {
        Ok(Axis {
            len: dims.at(index)?,
            periodic: periods.at(index)?,
        })
    };
    Cartesian::new((0..ndims).map(axis).collect::<Result<Vec<_>>>()?)
}

fn graph(nodes: usize, index: &Array<usize>, edges: &Array<usize>) -> Result<Graph> {
    let index: Vec<_> = index.read(nodes)?;
    let edges = edges.read(index.last().copied().unwrap_or(0))?;
    Graph::new(index, edges)
}
