/* The three forms of a collective, for files that have a `request` and `steps`. */
#include "bench.h"

enum form { NONBLOCKING = 0x100, PERSISTENT = 0x200 };

#define CALL(Blocking, Nonblocking, ...) \
    (sample.variant & NONBLOCKING  ? MPI_##Nonblocking(__VA_ARGS__, &request) \
     : sample.variant & PERSISTENT ? MPI_##Blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request) \
                                   : MPI_##Blocking(__VA_ARGS__))

#define FORMS(name, kind, blocking_sizes, other_sizes, reference) \
    {name, blocking_sizes, &steps, kind, reference}, \
    {"i" name, other_sizes, &steps, kind | NONBLOCKING, reference}, \
    {name "-persistent", other_sizes, &steps, kind | PERSISTENT, reference}
