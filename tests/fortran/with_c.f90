! One program in C and in all three interfaces. with_c.c is its other half, and a profiler too.
module counts
    integer :: fortran_barriers = 0
end module

! A profiler's Fortran half.
subroutine MPI_Barrier_f08(comm, ierror)
    use counts
    use mpi_f08, only: MPI_Comm, PMPI_Barrier
    type(MPI_Comm), intent(in) :: comm
    integer, optional, intent(out) :: ierror
    fortran_barriers = fortran_barriers + 1
    call PMPI_Barrier(comm, ierror)
end subroutine

subroutine through_the_header(comm)
    include 'mpif.h'
    integer :: comm, e
    call MPI_Barrier(comm, e)
    call PMPI_Barrier(comm, e)
end subroutine

subroutine through_the_module(comm)
    use mpi
    type(MPI_Comm) :: comm
    integer :: e
    call MPI_Barrier(comm%MPI_VAL, e)
end subroutine

program with_c
    use, intrinsic :: iso_c_binding
    use counts
    use mpi_f08
    implicit none
    interface
        integer(c_int) function calls_seen() bind(C)
            import
        end function
        integer(c_int) function is_ignored(status) bind(C)
            import
            type(MPI_Status) :: status
        end function
        integer(c_intptr_t) function read_and_set(comm, key) bind(C)
            import
            type(MPI_Comm) :: comm
            integer(c_int) :: key
        end function
    end interface
    type(MPI_Comm) :: copy
    type(MPI_Request) :: requests(1)
    type(c_ptr) :: detached
    class(*), allocatable :: anything
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key, size
    integer, asynchronous :: rows(2, 2) = 0
    logical :: found

    call MPI_Init()
    call through_the_header(MPI_COMM_WORLD%MPI_VAL)
    call through_the_module(MPI_COMM_WORLD)
    call MPI_Barrier(comm=MPI_COMM_WORLD)
    call check(calls_seen() == 2 .and. fortran_barriers == 1, 'each barrier is seen once')
    call MPI_Isend(rows(1, :), 2, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Waitany(1, requests, index=key, status=MPI_STATUS_IGNORE)
    call check(calls_seen() == 1 .and. all(requests == MPI_REQUEST_NULL), 'a section adds no calls')
    call check(is_ignored(MPI_STATUS_IGNORE) == 1, 'MPI_F08_STATUS_IGNORE')

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40)
    call check(calls_seen() == 1, 'setting an attribute is seen')
    call check(read_and_set(MPI_COMM_WORLD, key) == 2_MPI_ADDRESS_KIND**40, 'C reads through a pointer')
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_get_attr(copy, key, value, found)
    call check(found .and. value == 42, 'Fortran reads the pointer itself')

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
    call MPI_Buffer_detach(detached, size)
    call check(transfer(detached, value) == loc(MPI_BUFFER_AUTOMATIC), 'MPI_BUFFER_AUTOMATIC comes back')
    anything = copy
    call check(storage_size(anything) == 32, 'a handle can be polymorphic')
    call test_done()
contains
    include 'check.h'
end program
