/* An MPI program for the tests. In a region, each rank runs the shell command that it is given, and then all
 * meet. With "abort" or "kill" after that, rank 1 ends the job so. */
#include <hwtap/hwtap.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
  if (rank == 1 && argc > 2 && strcmp(argv[2], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (rank == 1 && argc > 2 && strcmp(argv[2], "kill") == 0) (void)raise(SIGKILL);
  MPI_Barrier(MPI_COMM_WORLD);
  hwtap_region_end();
  if (rank == 0) printf("sum %d\n", sum);
  MPI_Finalize();
  return status != 0;
}
