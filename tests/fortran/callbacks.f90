! The module mpi: procedures that MPI calls, memory that it gives, and programs that it starts.
module procedures
    use mpi
    implicit none
    integer :: handled = 0
    integer(MPI_ADDRESS_KIND) :: deleted = 0, freed = 0
contains
    subroutine concatenate(left, right, count, datatype)
        integer :: count, datatype, left(count), right(count)
        if (datatype == MPI_INTEGER) right = left * 10**(int(log10(right + 0.5)) + 1) + right
    end subroutine

    subroutine note_error(object, code)
        integer :: object, code, e
        if (object /= 0) call MPI_Error_class(code, handled, e)
    end subroutine

    subroutine add_state(comm, key, state, old, new, flag, e)
        integer :: comm, key, e
        integer(MPI_ADDRESS_KIND) :: state, old, new
        logical :: flag
        new = old + state
        flag = comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
        e = MPI_SUCCESS
    end subroutine

    subroutine note_deletion(comm, key, value, state, e)
        integer :: comm, key, e
        integer(MPI_ADDRESS_KIND) :: value, state
        deleted = value - state
        e = MPI_SUCCESS
    end subroutine

    subroutine query(state, status, e)
        integer(MPI_ADDRESS_KIND) :: state
        integer :: status(MPI_STATUS_SIZE), e
        status(MPI_TAG) = int(state)
        e = MPI_SUCCESS
    end subroutine

    subroutine note_freeing(state, e)
        integer(MPI_ADDRESS_KIND) :: state
        integer :: e
        freed = freed + state
        e = MPI_SUCCESS
    end subroutine

    subroutine cancel(state, is_complete, e)
        integer(MPI_ADDRESS_KIND) :: state
        logical :: is_complete
        integer :: e
        if (.not. is_complete) freed = 100 * state
        e = MPI_SUCCESS
    end subroutine

    subroutine write_shifted(user, datatype, count, file, position, state, e)
        integer :: user(*), datatype, count, file(*), e
        integer(MPI_OFFSET_KIND) :: position
        integer(MPI_ADDRESS_KIND) :: state
        file(:count) = user(position + 1:position + count) + int(state)
        e = MPI_SUCCESS
    end subroutine

    subroutine extent_in_file(datatype, extent, state, e)
        integer :: datatype, e
        integer(MPI_ADDRESS_KIND) :: extent, state
        extent = 4
        e = MPI_SUCCESS
    end subroutine
end module

program callbacks
    use, intrinsic :: iso_c_binding
    use procedures
    implicit none
    integer, parameter :: A = MPI_ADDRESS_KIND
    integer :: rank, ranks, parent, e
    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
    call MPI_Comm_get_parent(parent, e)
    if (parent /= MPI_COMM_NULL) call report_arguments()
    call operators_and_handlers()
    call attributes()
    call generalised_requests()
    call data_representations()
    call memory()
    call spawning()
    call test_done()
contains
    include 'check.h'

    subroutine operators_and_handlers()
        integer :: op, digits, handler, comm
        call MPI_Op_create(concatenate, .false., op, e)
        call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, e)
        call check(digits == 12, 'an operator')
        call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
        call MPI_Comm_create_errhandler(note_error, handler, e)
        call MPI_Comm_set_errhandler(comm, handler, e)
        call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, comm, e)
        call check(handled == MPI_ERR_RANK .and. e /= MPI_SUCCESS, 'an error handler')
    end subroutine

    subroutine attributes()
        integer :: key, copy
        integer(A) :: value
        logical :: found
        call MPI_Comm_create_keyval(add_state, note_deletion, key, 2_A**40, e)
        call MPI_Comm_set_attr(MPI_COMM_WORLD, key, -3_A, e)
        call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
        call MPI_Comm_get_attr(copy, key, value, found, e)
        call check(found .and. value == 2_A**40 - 3, 'a copied attribute')
        call MPI_Comm_free(copy, e)
        call check(deleted == -3, 'a deleted attribute')
        call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, value, found, e)
        call check(found .and. value == MPI_ANY_SOURCE, 'a predefined attribute')
    end subroutine

    subroutine generalised_requests()
        integer :: request, status(MPI_STATUS_SIZE)
        integer(A), volatile :: state
        state = 7
        call MPI_Grequest_start(query, note_freeing, cancel, state, request, e)
        state = 8
        call MPI_Cancel(request, e)
        call MPI_Grequest_complete(request, e)
        call MPI_Wait(request, status, e)
        call check(status(MPI_TAG) == 7 .and. freed == 707, 'a generalised request')
    end subroutine

    subroutine data_representations()
        integer :: file, got(2)
        call MPI_Register_datarep('shifted', MPI_CONVERSION_FN_NULL, write_shifted, extent_in_file, 50_A, e)
        call MPI_File_open(MPI_COMM_WORLD, 'shifted', MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file, e)
        call MPI_File_set_view(file, 8_8 * rank, MPI_INTEGER, MPI_INTEGER, 'shifted', MPI_INFO_NULL, e)
        call MPI_File_write(file, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        call MPI_File_read_at(file, 0_8, got, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
        call check(all(got == [51, 52]), 'a data representation')
        call MPI_File_close(file, e)
    end subroutine

    subroutine memory()
        type(c_ptr) :: pointer
        integer(A) :: address, value
        integer :: win, size, guarded(3)
        logical :: found
        call MPI_Win_allocate(24_A, 8, MPI_INFO_NULL, MPI_COMM_WORLD, pointer, win, e)
        call MPI_Win_get_attr(win, MPI_WIN_BASE, address, found, e)
        call check(address == transfer(pointer, address), 'MPI_WIN_BASE')
        call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
        call check(value == 24, 'MPI_WIN_SIZE')
        call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, e)
        call check(value == 8, 'MPI_WIN_DISP_UNIT')
        call MPI_Win_free(win, e)
        call check(MPI_Aint_diff(MPI_Aint_add(address, 5_A), address) == 5, 'address arithmetic')
        call MPI_Sizeof(reshape([(1d0, 0d0)], [1, 1, 1]), size, e)
        call check(size == 16, 'MPI_Sizeof')
        guarded = 9
        call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
        call MPI_Bsend(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, e)
        call MPI_Recv(size, 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        call MPI_Buffer_detach(guarded, size, e)
        call check(all(guarded == 9), 'the address of a detached buffer is not stored')
    end subroutine

    ! Only the root's arguments count, so the others pass lists that do not end.
    subroutine spawning()
        character(len=4096) :: commands(2)
        character(len=6) :: arguments(2, 3)
        integer :: children
        call get_command_argument(0, commands(1))
        commands(2) = ' ' // commands(1)(:4095)
        arguments = 'x'
        if (rank == 0) arguments = reshape([character(len=6) :: ' a b', 'd', 'c', '', '', 'unread'], [2, 3])
        call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                     MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, e)
        call expect_arguments(children, [character(len=16) :: '[a b][c]', '[d]'])
        call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, &
                            MPI_ERRCODES_IGNORE, e)
        call expect_arguments(children, [character(len=16) :: ''])
    end subroutine

    subroutine expect_arguments(children, expected)
        integer :: children
        character(len=16) :: expected(:), found(size(expected))
        call MPI_Allgather(found, 0, MPI_CHARACTER, found, 16, MPI_CHARACTER, children, e)
        call check(all(found == expected), 'the arguments of spawned programs')
        call MPI_Comm_disconnect(children, e)
    end subroutine

    subroutine report_arguments()
        character(len=16) :: all, one
        integer :: place
        all = ''
        do place = 1, command_argument_count()
            call get_command_argument(place, one)
            all = trim(all) // '[' // trim(one) // ']'
        end do
        call MPI_Allgather(all, 16, MPI_CHARACTER, one, 0, MPI_CHARACTER, parent, e)
        call MPI_Comm_disconnect(parent, e)
        call MPI_Finalize(e)
        stop
    end subroutine
end program
