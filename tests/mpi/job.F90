! Two timed calls, through whichever binding is chosen.
program job
#if BINDING == 2
  use mpi_f08
#elif BINDING == 1
  use mpi
#endif
  implicit none
#if BINDING == 0
  include 'mpif.h'
#endif
  integer :: rank, total, status

  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, status)
  call MPI_Barrier(MPI_COMM_WORLD, status)
  if (rank == 0) print '(a, i0)', 'sum ', total
  call MPI_Finalize(status)
end program
