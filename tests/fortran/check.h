!     Procedures for test programs, to include after CONTAINS in either
!     source form. A failed check ends the job with status 1.
      subroutine check(condition, what)
      logical, intent(in) :: condition
      character(len=*), intent(in) :: what
      if (.not. condition) then
          write (0, *) 'failed: ', what
          error stop 1
      end if
      end subroutine

!     Finalizes, and prints the line that the harness looks for.
      subroutine test_done()
      integer :: me, total, code
      call MPI_Comm_rank(MPI_COMM_WORLD, me, code)
      call MPI_Comm_size(MPI_COMM_WORLD, total, code)
      call MPI_Finalize(code)
      call check(code == MPI_SUCCESS, 'MPI_Finalize')
      if (me == 0) print '(a,i0,a)', 'passed on ', total, ' ranks'
      end subroutine
