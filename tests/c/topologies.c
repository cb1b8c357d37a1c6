/* Cartesian, graph and distributed-graph topologies. Needs 7 ranks. */
#include "members.h"

static int kind(MPI_Comm comm)
{
    int found;
    MPI_Topo_test(comm, &found);
    return found;
}

static void cartesian(void)
{
    int dims[2] = {0, 0}, periods[2] = {0, 1}, coords[2], found, source, dest;
    MPI_Comm made, grid, column;
    MPI_Dims_create(6, 2, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &made);
    CHECK_EQ(made == MPI_COMM_NULL, rank >= 6);
    if (rank >= 6)
        return;
    MPI_Comm_dup(made, &grid);
    MPI_Comm_free(&made);
    CHECK_EQ(kind(grid), MPI_CART);
    MPI_Cartdim_get(grid, &found);
    CHECK_EQ(found, 2);
    MPI_Cart_get(grid, 2, dims, periods, coords);
    CHECK(dims[0] == 3 && dims[1] == 2 && !periods[0] && periods[1]);
    CHECK(coords[0] == rank / 2 && coords[1] == rank % 2);
    MPI_Cart_coords(grid, 5, 2, coords);
    CHECK(coords[0] == 2 && coords[1] == 1);
    MPI_Cart_rank(grid, (int[]){1, -1}, &found);
    CHECK_EQ(found, 3);
    MPI_Cart_shift(grid, 0, 1, &source, &dest);
    CHECK_EQ(source, rank < 2 ? MPI_PROC_NULL : rank - 2);
    CHECK_EQ(dest, rank > 3 ? MPI_PROC_NULL : rank + 2);

    MPI_Cart_sub(grid, (int[]){1, 0}, &column);
    CHECK_PEERS(column, rank % 2, 2, 3);
    MPI_Cartdim_get(column, &found);
    CHECK_EQ(found, 1);
    MPI_Comm_free(&column);
    CHECK_CLASS(MPI_Cart_rank(grid, (int[]){3, 0}, &found), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(grid, 6, 2, coords), MPI_ERR_RANK);
    MPI_Comm_free(&grid);
}

static void reordering_agrees_with_the_map(void)
{
    int dims[] = {2, 3}, periods[] = {0, 0}, mapped;
    MPI_Comm grid;
    MPI_Cart_map(MPI_COMM_WORLD, 2, dims, periods, &mapped);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &grid);
    CHECK_EQ(mapped, grid == MPI_COMM_NULL ? MPI_UNDEFINED : rank_in(grid));
    if (grid != MPI_COMM_NULL)
        MPI_Comm_free(&grid);
    MPI_Cart_map(MPI_COMM_WORLD, 2, (int[]){2, 0}, periods, &mapped);
    CHECK_EQ(mapped, MPI_UNDEFINED);
}

static void graph(void)
{
    int index[] = {2, 3, 3}, edges[] = {1, 2, 0}, nodes, count, got_index[3], got_edges[3];
    MPI_Comm comm;
    MPI_Graph_map(MPI_COMM_WORLD, 3, index, edges, &count);
    CHECK_EQ(count, rank < 3 ? rank : MPI_UNDEFINED);
    MPI_Graph_create(MPI_COMM_WORLD, 3, index, edges, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank >= 3);
    if (rank >= 3)
        return;
    CHECK_EQ(kind(comm), MPI_GRAPH);
    MPI_Graphdims_get(comm, &nodes, &count);
    CHECK(nodes == 3 && count == 3);
    MPI_Graph_get(comm, 3, 3, got_index, got_edges);
    CHECK(!memcmp(index, got_index, sizeof index) && !memcmp(edges, got_edges, sizeof edges));
    MPI_Graph_neighbors_count(comm, rank, &count);
    CHECK_EQ(count, 2 - rank);
    MPI_Graph_neighbors(comm, 1, 3, got_edges);
    CHECK_EQ(got_edges[0], 0);
    MPI_Comm_free(&comm);
}

/* The edge from each rank to the next, weighing 10 more than its source if it has a weight. */
static void check_ring(MPI_Comm comm, int weighted)
{
    int in, out, found, source, dest, in_weight, out_weight;
    CHECK_EQ(kind(comm), MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &found);
    CHECK(in == 1 && out == 1 && found == weighted);
    MPI_Dist_graph_neighbors(comm, 1, &source, &in_weight, 1, &dest, &out_weight);
    CHECK(source == (rank + size - 1) % size && dest == (rank + 1) % size);
    CHECK(!weighted || (in_weight == source + 10 && out_weight == rank + 10));
    MPI_Comm_free(&comm);
}

static void distributed_graph(void)
{
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &before, MPI_UNWEIGHTED, 1, &after,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    check_ring(comm, 0);

    /* Each rank names an edge that does not touch it. */
    int source = (rank + 2) % size, dest = (rank + 3) % size, weight = source + 10;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &source, (int[]){1}, &dest, &weight, MPI_INFO_NULL, 0, &comm);
    check_ring(comm, 1);
}

int main(void)
{
    MPI_Comm failed;
    int found;
    test_init();
    test_return_errors();
    cartesian();
    reordering_agrees_with_the_map();
    graph();
    distributed_graph();

    CHECK_EQ(kind(MPI_COMM_WORLD), MPI_UNDEFINED);
    CHECK_CLASS(MPI_Cartdim_get(MPI_COMM_WORLD, &found), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){size + 1}, (int[]){0}, 0, &failed), MPI_ERR_ARG);
    return test_done();
}
