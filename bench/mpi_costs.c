/* Two ranks. Each line is a cost through libhwtap_mpi, and then the same straight through PMPI.
 * With "job PID", it is a step of compute and allreduce with that engine running, and then with it stopped.
 */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;

static double call_ns(bool wrapped) {
  enum { CALLS = 200000 };
  MPI_Request none = MPI_REQUEST_NULL;
  int done = 0;
  const double start = MPI_Wtime();
  for (int i = 0; i < CALLS; ++i) (wrapped ? MPI_Test : PMPI_Test)(&none, &done, MPI_STATUS_IGNORE);
  return (MPI_Wtime() - start) * 1e9 / (double)CALLS;
}

static double round_trip_ns(bool wrapped) {
  enum { TRIPS = 20000 };
  double ball = 0;
  const double start = MPI_Wtime();
  for (int i = rank; i < 2 * TRIPS + rank; ++i) {
    if (i % 2 == 0) {
      (wrapped ? MPI_Send : PMPI_Send)(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      (wrapped ? MPI_Recv : PMPI_Recv)(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  return (MPI_Wtime() - start) * 1e9 / (double)TRIPS;
}

/* Long enough for the engine to tick. */
static double step_ns(bool wrapped) {
  enum { STEPS = 120 };
  volatile double sum = 1;
  const double start = MPI_Wtime();
  for (int step = 0; step < STEPS; ++step) {
    for (int i = 0; i < 400000; ++i) sum = sum * 0.5 + 1;
    double all = sum;
    (wrapped ? MPI_Allreduce : PMPI_Allreduce)(MPI_IN_PLACE, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  return (MPI_Wtime() - start) * 1e9 / (double)STEPS;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double (*cost)(bool) = strcmp(argv[1], "call") == 0  ? call_ns
                         : strcmp(argv[1], "job") == 0 ? step_ns
                                                       : round_trip_ns;
  for (int turn = 0; turn < 2 * 101; ++turn) {
    for (int i = 2; i < argc && rank == 0; ++i)
      kill((pid_t)strtol(argv[i], NULL, 10), turn % 2 == 0 ? SIGCONT : SIGSTOP);
    PMPI_Barrier(MPI_COMM_WORLD);
    const double measured = cost(turn % 2 == 0);
    if (rank == 0) printf("%f\n", measured);
  }
  for (int i = 2; i < argc; ++i) kill((pid_t)strtol(argv[i], NULL, 10), SIGCONT);
  MPI_Finalize();
}
