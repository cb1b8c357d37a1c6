!     A program in the old style, which any MPI's mpif.h can build.
      program header
      implicit none
      include 'mpif.h'
      integer rank, ranks, next, last, e
      call MPI_Init(e)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
      next = mod(rank + 1, ranks)
      last = mod(rank + ranks - 1, ranks)
      call buffers_of_any_type()
      call sentinels()
      call indices()
      call strings()
      call from_mpi_1()
      call files()
      call test_done()
      contains
      include 'check.h'

      subroutine buffers_of_any_type()
      integer i
      double precision d(2, 2)
      character(len=5) s
      logical l(1)
      i = rank
      d = rank + 0.5d0
      s = merge('hello', 'wrong', rank == 0)
      l = rank == 0
      call MPI_Bcast(i, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
      call MPI_Bcast(d, 4, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, e)
      call MPI_Bcast(s, 5, MPI_CHARACTER, 0, MPI_COMM_WORLD, e)
      call MPI_Bcast(l, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, e)
      call MPI_F_sync_reg(i)
      call MPI_F_sync_reg(d)
      call check(i == 0 .and. all(d == 0.5d0), 'numbers')
      call check(s == 'hello' .and. l(1), 'a string and a logical')
      call check(MPI_Wtick() > 0 .and. MPI_Wtick() < 1, 'MPI_Wtick')
      end subroutine

      subroutine sentinels()
      integer total, absolute, graph, in, out, peer(1)
      integer(MPI_ADDRESS_KIND) address(1)
      integer, volatile :: got
      logical weighted
      total = 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &    MPI_COMM_WORLD, e)
      call check(total == ranks, 'MPI_IN_PLACE')
      call MPI_Get_address(got, address(1), e)
      call MPI_Type_create_hindexed_block(1, 1, address, MPI_INTEGER,
     &    absolute, e)
      call MPI_Type_commit(absolute, e)
      call MPI_Sendrecv(rank, 1, MPI_INTEGER, next, 7, MPI_BOTTOM, 1,
     &    absolute, last, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
      call check(got == last, 'MPI_BOTTOM')
      call check(all(MPI_STATUS_IGNORE == 0), 'MPI_STATUS_IGNORE')
      peer = rank
      call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, peer,
     &    MPI_UNWEIGHTED, 1, peer, MPI_UNWEIGHTED, MPI_INFO_NULL,
     &    .false., graph, e)
      call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
      call check(in == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
      end subroutine

      subroutine indices()
      integer requests(3), which, done, list(3), got
      integer status(MPI_STATUS_SIZE)
      requests = MPI_REQUEST_NULL
      call MPI_Irecv(got, 1, MPI_INTEGER, last, 3, MPI_COMM_WORLD,
     &    requests(2), e)
      call MPI_Send(rank, 1, MPI_INTEGER, next, 3, MPI_COMM_WORLD, e)
      call MPI_Waitany(3, requests, which, status, e)
      call check(which == 2 .and. got == last, 'MPI_Waitany')
      call check(status(MPI_SOURCE) == last, 'MPI_SOURCE')
      call check(status(MPI_TAG) == 3, 'MPI_TAG')
      call MPI_Waitany(3, requests, which, status, e)
      call check(which == MPI_UNDEFINED, 'no request is active')
      call MPI_Ibarrier(MPI_COMM_WORLD, requests(3), e)
      call MPI_Waitsome(3, requests, done, list, MPI_STATUSES_IGNORE, e)
      call check(done == 1 .and. list(1) == 3, 'MPI_Waitsome')
      end subroutine

      subroutine strings()
      character(len=MPI_MAX_OBJECT_NAME) name
      character(len=8) value
      integer info, length
      logical found
      call MPI_Comm_set_name(MPI_COMM_SELF, ' me  ', e)
      call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
      call check(name == ' me' .and. length == 3, 'a name')
      call MPI_Info_create(info, e)
      call MPI_Info_set(info, '  key ', ' a value that is long ', e)
      call MPI_Info_get(info, 'key', 5, value, found, e)
      call check(found .and. value == 'a val', 'a value cut short')
      length = 7
      call MPI_Info_get_string(info, 'other', length, value, found, e)
      call check(value == 'a val' .and. length == 7, 'a missing key')
      call MPI_Info_get_string(info, 'key', length, value, found, e)
      call check(value == 'a value' .and. length == 20, 'its length')
      length = 0
      call MPI_Info_get_string(info, 'key', length, value, found, e)
      call check(value == 'a value' .and. length == 20, 'no room')
      end subroutine

      subroutine from_mpi_1()
      integer key, copy, value(2), pair, extent(2)
      logical found
      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, e)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -5, e)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
      value = 9
      call MPI_Attr_get(copy, key, value(1), found, e)
      call check(found .and. all(value == [-5, 9]), 'an old attribute')
      call MPI_Attr_get(copy, MPI_TAG_UB, value(1), found, e)
      call check(found .and. value(1) == huge(1), 'MPI_TAG_UB')
      call MPI_Type_struct(2, [1, 1], [-4, 12],
     &    [MPI_INTEGER, MPI_REAL], pair, e)
      extent = 9
      call MPI_Type_extent(pair, extent(1), e)
      call check(all(extent == [20, 9]), 'addresses in INTEGERs')
      end subroutine

      subroutine files()
      integer file(2), got
      integer(MPI_OFFSET_KIND) offset
      file = 9
      call MPI_File_open(MPI_COMM_WORLD, 'a file   ', MPI_MODE_RDWR +
     &    MPI_MODE_CREATE, MPI_INFO_NULL, file(1), e)
      offset = 4 * rank
      call MPI_File_write_at_all(file(1), offset, rank, 1, MPI_INTEGER,
     &    MPI_STATUS_IGNORE, e)
      call MPI_File_close(file(1), e)
      call check(all(file == [MPI_FILE_NULL, 9]), 'a closed file')
      open (10, file='a file', access='stream', action='read')
      read (10, pos=4 * next + 1) got
      call check(got == next, 'what the file holds')
      end subroutine
      end program
