! The module mpi_f08: array sections as buffers. Fortran's own assignment gives what to expect.
program sections
    use mpi_f08
    implicit none
    type particle
        integer :: id
        real(8) :: mass
    end type
    integer :: rank, ranks, next, last, seed = 1
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    next = modulo(rank + 1, ranks)
    last = modulo(rank - 1, ranks)
    call random_sections()
    call components()
    call collectives()
    call persistent_requests()
    call windows_and_files()
    call mistakes()
    call test_done()
contains
    include 'check.h'

    ! From 0 to below `limit`, and the same on every rank.
    integer function random(limit)
        integer, intent(in) :: limit
        seed = int(modulo(seed * 48271_8, 2147483647_8))
        random = modulo(seed, limit)
    end function

    ! The first part of any section, as every `step`th integer of it, in either direction.
    subroutine random_sections()
        integer, parameter :: N = 22
        integer, allocatable, asynchronous, target :: from(:, :, :), to(:, :, :)
        integer, allocatable :: expected(:, :, :), sent(:), packed(:)
        integer :: round, axis, lo(3), hi(3), by(3), count, step, used, got, i
        type(MPI_Datatype) :: datatype
        type(MPI_Request) :: requests(2)
        type(MPI_Status) :: statuses(2)
        from = reshape([(i * ranks + rank, i = 1, N**3)], [N, N, N])
        allocate (to(N, N, N))
        do round = 1, 400
            do axis = 1, 3
                lo(axis) = merge(1, 1 + random(N), random(2) == 0)
                hi(axis) = merge(N, 1 + random(N), random(2) == 0)
                by(axis) = sign(max(1, random(4)), hi(axis) - lo(axis))
            end do
            associate (source => from(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)), &
                       place => to(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)))
                used = merge(size(source), random(size(source) + 1), random(2) == 0)
                step = max(1, random(4))
                count = used
                datatype = MPI_INTEGER
                if (step > 1) then
                    count = 1
                    call MPI_Type_vector((used + step - 1) / step, 1, step, MPI_INTEGER, datatype)
                    call MPI_Type_commit(datatype)
                end if
                to = -1
                sent = pack(source, .true.) - rank + last
                packed = pack(place, .true.)
                packed(:used:step) = sent(:used:step)
                expected = to
                expected(lo(1):hi(1):by(1), lo(2):hi(2):by(2), lo(3):hi(3):by(3)) = reshape(packed, shape(place))
                if (random(2) == 0) then
                    call MPI_Sendrecv(source, count, datatype, next, 0, place, count, datatype, last, 0, &
                                      MPI_COMM_WORLD, statuses(1))
                else
                    call MPI_Irecv(place, int(count, MPI_COUNT_KIND), datatype, last, 0, MPI_COMM_WORLD, requests(1))
                    call MPI_Isend(source, count, datatype, next, 0, MPI_COMM_WORLD, requests(2))
                    call MPI_Waitall(2, requests, statuses)
                end if
            end associate
            call check(all(to == expected), 'a random section')
            call MPI_Get_count(statuses(1), MPI_INTEGER, got)
            call check(got == (used + step - 1) / step, 'its count')
            if (datatype /= MPI_INTEGER) call MPI_Type_free(datatype)
        end do
    end subroutine

    subroutine components()
        type(particle), asynchronous :: swarm(6), others(6)
        character(len=4), asynchronous :: words(3)
        type(MPI_Datatype) :: one, two
        type(MPI_Request) :: request
        integer(MPI_ADDRESS_KIND) :: addresses(2)
        integer :: i
        swarm = [(particle(i, rank + i), i = 1, 6)]
        others = particle(0, 0)
        call MPI_Irecv(others%mass, 6, MPI_REAL8, last, 0, MPI_COMM_WORLD, request)
        call MPI_Send(swarm%mass, 6, MPI_REAL8, next, 0, MPI_COMM_WORLD)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check(all(others%mass == swarm%id + last .and. others%id == 0), 'a component of each element')

        call MPI_Get_address(swarm%id, addresses(1))
        call MPI_Get_address(swarm%mass, addresses(2))
        call MPI_Type_create_struct(2, [1, 1], addresses - addresses(1), [MPI_INTEGER, MPI_REAL8], one)
        call MPI_Type_contiguous(2, one, two)
        call MPI_Type_commit(one)
        call MPI_Type_commit(two)
        others = particle(0, 0)
        call MPI_Isendrecv(swarm(6:1:-2), 2, one, next, 0, others(1:6:3), 1, two, last, 0, MPI_COMM_WORLD, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check(all(others%id == [6, 0, 0, 4, 0, 0]) .and. others(4)%mass == 4 + last, 'derived types')

        words = '....'
        call MPI_Irecv(words(:)(2:3), 5, MPI_CHARACTER, last, 0, MPI_COMM_WORLD, request)
        call MPI_Send('abcde', 5, MPI_CHARACTER, next, 0, MPI_COMM_WORLD)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check(all(words == ['.ab.', '.cd.', '.e..']), 'substrings')
    end subroutine

    subroutine collectives()
        integer, asynchronous :: table(3, 2 * ranks)
        integer :: i
        type(MPI_Request) :: requests(2)
        table = 1
        call MPI_Allreduce(table(1, :), table(3, :), 2 * ranks, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        call MPI_Iallreduce(MPI_IN_PLACE, table(3, :), 2 * ranks, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        call check(all(table(3, :) == ranks**2) .and. all(table(:2, :) == 1), 'reductions')

        ! Two operations fill the halves of one section, and neither undoes the other.
        table(1, 1) = rank
        call MPI_Iallgatherv(table(1, 1), 1, MPI_INTEGER, table(2, :), [(1, i = 1, ranks)], &
                             [(ranks + i, i = 0, ranks - 1)], MPI_INTEGER, MPI_COMM_WORLD, requests(1))
        call MPI_Iallgather(table(1, 1), 1, MPI_INTEGER, table(2, :), 1, MPI_INTEGER, MPI_COMM_WORLD, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        call check(all(table(2, :) == [(modulo(i, ranks), i = 0, 2 * ranks - 1)]), 'two gathers')
    end subroutine

    subroutine persistent_requests()
        integer, asynchronous :: rows(4, 6)
        integer :: round, i
        type(MPI_Request) :: requests(3)
        rows = 0
        call MPI_Allreduce_init(rows(1, :), rows(2, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &
                                requests(1))
        call MPI_Psend_init(rows(3, :), 3, 2_8, MPI_INTEGER, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2))
        call MPI_Precv_init(rows(4, 6:1:-1), 2, 3_8, MPI_INTEGER, last, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(3))
        do round = 1, 3
            rows(1, :) = round
            call MPI_Startall(3, requests)
            rows(3, :) = [(round * i + rank, i = 1, 6)]
            call MPI_Pready_range(0, 2, requests(2))
            call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
            call check(all(rows(2, :) == round * ranks), 'a persistent collective')
            call check(all(rows(4, :) == [(round * i + last, i = 6, 1, -1)]), 'partitions')
        end do
        do i = 1, 3
            call MPI_Request_free(requests(i))
        end do
    end subroutine

    subroutine windows_and_files()
        integer, asynchronous :: exposed(3), rows(2, 3)
        type(MPI_Win) :: win
        type(MPI_File) :: file
        type(MPI_Request) :: request
        exposed = 10
        rows = reshape([1, 0, 2, 0, 3, 0], [2, 3])
        call MPI_Win_create(exposed, 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
        call MPI_Win_fence(0, win)
        call MPI_Accumulate(rows(1, :), 3, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, MPI_SUM, win)
        call MPI_Win_fence(0, win)
        call MPI_Get(rows(2, :), 3, MPI_INTEGER, last, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
        call MPI_Win_fence(0, win)
        call check(all(rows(2, :) == [11, 12, 13]), 'one-sided access')
        call MPI_Win_free(win)

        call MPI_File_open(MPI_COMM_WORLD, 'rows', MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file)
        call MPI_File_set_view(file, 12_8 * rank, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
        call MPI_File_write_all_begin(file, rows(2, :), 3, MPI_INTEGER)
        call MPI_File_write_all_end(file, rows(2, :), MPI_STATUS_IGNORE)
        call MPI_File_iread_at(file, 0_8, rows(1, 3:1:-1), 3, MPI_INTEGER, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        call check(all(rows(1, :) == [13, 12, 11]), 'files')
        call MPI_File_close(file)
    end subroutine

    subroutine mistakes()
        integer, asynchronous :: square(4, 4)
        integer :: code
        type(MPI_Comm) :: comm
        type(MPI_Request) :: request
        type(MPI_Win) :: win
        call MPI_Comm_dup(MPI_COMM_WORLD, comm)
        call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
        call MPI_Recv(square(1, :), 5, MPI_INTEGER, last, 0, comm, MPI_STATUS_IGNORE, code)
        call expect(code, 'MPI_Recv: 5 items reach from byte 0 to byte 20 of an array section of 16 bytes')
        call MPI_Win_create(square(1, :), 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, comm, win, code)
        call expect(code, 'MPI_Win_create: base is not contiguous')
        call MPI_Psend_init(square(:3, :), 6, 2_8, MPI_INTEGER, next, 0, comm, MPI_INFO_NULL, request, code)
        call expect(code, 'whole steps along its last dimension')
        call MPI_Isend(square(1, :), 4, MPI_DATATYPE_NULL, next, 0, comm, request, code)
        call expect(code, 'MPI_Isend: datatype')
    end subroutine

    subroutine expect(code, text)
        integer, intent(in) :: code
        character(len=*), intent(in) :: text
        character(len=MPI_MAX_ERROR_STRING) :: message
        integer :: length
        call MPI_Error_string(code, message, length)
        call check(index(message, text) > 0, text // ', not ' // trim(message))
    end subroutine
end program
