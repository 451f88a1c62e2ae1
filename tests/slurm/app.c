/* The least of MPI programs. With an argument, each rank runs that shell command before they all meet. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int status =
      argc > 1 ? system(argv[1]) : 0; /* NOLINT(bugprone-command-processor,concurrency-mt-unsafe) */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status != 0;
}
