! Three timed calls, through whichever binding is chosen. The last is in a callback of MPI_Finalize's on rank 0.
module shared
#if BINDING == 2
  use mpi_f08
#elif BINDING == 1
  use mpi
#endif
  implicit none
#if BINDING == 0
  include 'mpif.h'
#endif
contains
  subroutine last_words(communicator, key, attribute, state, status)
#if BINDING == 2
    type(MPI_Comm) :: communicator
#else
    integer :: communicator
#endif
    integer :: key, status
    integer(kind=MPI_ADDRESS_KIND) :: attribute, state
    call MPI_Barrier(MPI_COMM_WORLD, status)
  end subroutine
end module

program job
  use shared
  implicit none
  integer :: rank, total, key, status
  integer(kind=MPI_ADDRESS_KIND) :: nothing = 0

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Pcontrol(1)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, status)
  call MPI_Pcontrol(0)
  call step()
  if (rank == 0) print '(a, i0)', 'sum ', total
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_words, key, nothing, status)
  if (rank == 0) call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, status)
  if (rank /= 0) call MPI_Barrier(MPI_COMM_WORLD, status)
  call MPI_Finalize(status)
contains
  ! Only mpif.h lets MPI_Pcontrol have a name.
  subroutine step()
#if BINDING == 0
    call MPI_Pcontrol(1, 'solve')
#endif
    call MPI_Barrier(MPI_COMM_WORLD, status)
#if BINDING == 0
    call MPI_Pcontrol(-1, 'solve')
#endif
  end subroutine
end program
