! Some of the benchmark's cases in mpi_f08. Each does what its namesake in ../c does, but with array
! sections in place of derived datatypes.

! What bench.h offers a case.
module harness
    use, intrinsic :: iso_c_binding
    implicit none
    type, bind(C) :: sample_type
        integer(c_long) :: size
        integer(c_int) :: variant
        logical(c_bool) :: as_reference
        integer(c_int) :: seed
    end type
    ! These are common symbols, which give way to the definitions in C.
    type(sample_type), bind(C) :: sample
    integer(c_int), bind(C) :: rank, ranks
    interface
        subroutine measure(run, context) bind(C)
            import
            type(c_funptr), value :: run
            type(c_ptr), value :: context
        end subroutine
        type(c_ptr) function buffer(which, bytes) bind(C)
            import
            integer(c_int), value :: which
            integer(c_size_t), value :: bytes
        end function
        subroutine fill_pattern(data, bytes, sender) bind(C)
            import
            type(*) :: data(*)
            integer(c_size_t), value :: bytes
            integer(c_int), value :: sender
        end subroutine
        logical(c_bool) function has_pattern(data, bytes, sender) bind(C)
            import
            type(*) :: data(*)
            integer(c_size_t), value :: bytes
            integer(c_int), value :: sender
        end function
    end interface
end module

module cases
    use harness
    use mpi_f08
    implicit none
    integer, parameter :: TAG = 1, ACK_TAG = 2, MOST_IN_WINDOW = 64
    character(len=*), parameter :: NAMES(*) = &
        [character(len=11) :: 'latency', 'window', 'exchange', 'type-column', 'type-face']
    integer :: next, previous, bytes, messages
    ! A message in each column.
    integer(c_int8_t), pointer, contiguous, asynchronous :: out(:, :), in(:, :)
    real(c_double), pointer :: out_section(:, :, :), in_section(:, :, :)
contains
    subroutine interface_list() bind(C)
        integer :: i
        print '(a)', (trim(NAMES(i)), i = 1, size(NAMES))
    end subroutine

    subroutine interface_open(for_threads) bind(C)
        logical(c_bool), value :: for_threads
        integer :: provided
        call MPI_Init_thread(merge(MPI_THREAD_MULTIPLE, MPI_THREAD_SINGLE, for_threads), provided)
        call MPI_Comm_rank(MPI_COMM_WORLD, rank)
        call MPI_Comm_size(MPI_COMM_WORLD, ranks)
        next = modulo(rank + 1, ranks)
        previous = modulo(rank - 1, ranks)
    end subroutine

    subroutine interface_run(letters) bind(C)
        character(kind=c_char), intent(in) :: letters(*)
        character(len=:), allocatable :: name
        integer :: n
        name = ''
        do while (letters(len(name) + 1) /= c_null_char)
            name = name // letters(len(name) + 1)
        end do
        n = int(sample%size)
        select case (name)
        case ('latency')
            call time_messages(c_funloc(ping_pong), 1, .true.)
        case ('window')
            call time_messages(c_funloc(window), max(2, min(MOST_IN_WINDOW, 2**23 / (n + 1))), rank == 1)
        case ('exchange')
            call time_messages(c_funloc(exchange), 1, .true.)
        case ('type-column')
            call time_section([n, n, 1], 1)
        case ('type-face')
            call time_section([n, n, n], 3)
        end select
    end subroutine

    subroutine interface_progress() bind(C)
        logical :: found
        call MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, found, MPI_STATUS_IGNORE)
    end subroutine

    subroutine interface_close() bind(C)
        call MPI_Finalize()
    end subroutine

    subroutine time_messages(run, count, receives)
        type(c_funptr), value :: run
        integer, intent(in) :: count
        logical, intent(in) :: receives
        integer(c_size_t) :: total
        bytes = int(sample%size)
        messages = count
        total = sample%size * count
        call c_f_pointer(buffer(0, total), out, [bytes, count])
        call c_f_pointer(buffer(1, total), in, [bytes, count])
        call fill_pattern(out, total, rank)
        call measure(run, c_null_ptr)
        if (receives .and. .not. has_pattern(in, total, previous)) error stop 'wrong data'
    end subroutine

    ! The first `depth` elements of each column of a grid.
    subroutine time_section(sizes, depth)
        integer, intent(in) :: sizes(3), depth
        real(c_double), pointer :: grid(:, :, :)
        real(c_double), allocatable :: packed(:, :, :)
        call c_f_pointer(buffer(0, 8_c_size_t * product(sizes)), grid, sizes)
        out_section => grid(:depth, :, :)
        call c_f_pointer(buffer(1, 8_c_size_t * product(sizes)), grid, sizes)
        in_section => grid(:depth, :, :)
        allocate (packed, mold=out_section)
        call fill_pattern(packed, 8_c_size_t * size(packed), rank)
        out_section = packed
        call measure(c_funloc(swap_sections), c_null_ptr)
        packed = in_section
        if (.not. has_pattern(packed, 8_c_size_t * size(packed), previous)) error stop 'wrong data'
    end subroutine

    integer(c_long) function ping_pong(repeats) bind(C, name='')
        integer(c_long), value :: repeats
        integer(c_long) :: turn
        ping_pong = 2 * repeats
        do turn = 1, ping_pong
            if (modulo(turn, 2_c_long) == next) then
                call MPI_Send(out, bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD)
            else
                call MPI_Recv(in, bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            end if
        end do
    end function

    integer(c_long) function window(repeats) bind(C, name='')
        integer(c_long), value :: repeats
        type(MPI_Request) :: requests(MOST_IN_WINDOW)
        integer(c_long) :: turn
        integer :: i, ack
        do turn = 1, repeats
            do i = 1, messages
                if (rank == 0) then
                    call MPI_Isend(out(:, i), bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD, requests(i))
                else
                    call MPI_Irecv(in(:, i), bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD, requests(i))
                end if
            end do
            call MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE)
            if (rank == 0) then
                call MPI_Recv(ack, 1, MPI_BYTE, next, ACK_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            else
                call MPI_Send(0, 1, MPI_BYTE, next, ACK_TAG, MPI_COMM_WORLD)
            end if
        end do
        window = repeats * messages
    end function

    integer(c_long) function exchange(repeats) bind(C, name='')
        integer(c_long), value :: repeats
        type(MPI_Request) :: requests(2)
        integer(c_long) :: turn
        do turn = 1, repeats
            call MPI_Irecv(in, bytes, MPI_BYTE, previous, TAG, MPI_COMM_WORLD, requests(1))
            call MPI_Isend(out, bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD, requests(2))
            call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
        end do
        exchange = repeats
    end function

    integer(c_long) function swap_sections(repeats) bind(C, name='')
        integer(c_long), value :: repeats
        integer(c_long) :: turn
        do turn = 1, repeats
            call MPI_Sendrecv(out_section, size(out_section), MPI_REAL8, next, TAG, &
                              in_section, size(in_section), MPI_REAL8, next, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        end do
        swap_sections = repeats
    end function
end module
