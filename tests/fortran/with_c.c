/* The C half of with_c.f90. */
#include <mpi.h>

static int calls;

int MPI_Barrier(MPI_Comm comm)
{
    calls++;
    return PMPI_Barrier(comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    calls++;
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Type_free(MPI_Datatype *datatype)
{
    calls++;
    return PMPI_Type_free(datatype);
}

int MPI_Comm_set_attr(MPI_Comm comm, int key, void *value)
{
    calls++;
    return PMPI_Comm_set_attr(comm, key, value);
}

/* Since it was last asked. */
int calls_seen(void)
{
    int seen = calls;
    calls = 0;
    return seen;
}

int is_ignored(MPI_F08_status *status)
{
    return status == MPI_F08_STATUS_IGNORE && (MPI_Fint *)status == MPI_F_STATUS_IGNORE;
}

MPI_Aint read_and_set(MPI_Fint *comm, int *key)
{
    MPI_Aint *value, old;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &found);
    old = found ? *value : -1;
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, (void *)42);
    return old;
}
