/* An MPI program for the tests. In a region, each rank runs the shell command that it is given, and then all
 * meet. */
#include <hwtap/hwtap.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank = 0;
  int sum = 0;
  char command[4096];
  hwtap_region_begin("main");
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  (void)snprintf(command, sizeof command, "RANK=%d; %s", rank, argv[1]);
  MPI_Pcontrol(1, "step");
  const int status = system(command); /* NOLINT(bugprone-command-processor,concurrency-mt-unsafe) */
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Pcontrol(-1, "step");
  MPI_Barrier(MPI_COMM_WORLD);
  hwtap_region_end();
  if (rank == 0) printf("sum %d\n", sum);
  MPI_Finalize();
  return status != 0;
}
