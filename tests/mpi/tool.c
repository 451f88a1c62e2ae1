/* Another PMPI tool, and with -DPROGRAM a program for it. Rank 0 prints the calls that the tool saw. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <dlfcn.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

#ifdef PROGRAM

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Pcontrol(3, 2.5);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}

#else

static int rank;

static void saw(const char* call) {
  if (rank == 0) printf("%s ", call);
}

/* Rank 1 waits for this before it lets MPI end. */
static int last_words(MPI_Comm communicator, int key, void* value, void* state) {
  (void)communicator, (void)value, (void)state;
  return PMPI_Ssend(&key, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
}

int MPI_Init(int* argc, char*** argv) {
  const int status = PMPI_Init(argc, argv);
  int key = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_words, &key, NULL);
  if (rank == 0) PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  saw("init");
  return status;
}

int MPI_Pcontrol(const int level, ...) {
  va_list more;
  va_start(more, level);
  saw(va_arg(more, double) == 2.5 ? "pcontrol" : "pcontrol-with-junk");
  va_end(more);
  return PMPI_Pcontrol(level);
}

int MPI_Barrier(MPI_Comm communicator) {
  saw("barrier");
  return PMPI_Barrier(communicator);
}

/* Darshan takes PMPI's names too. Only hwtap calls this one. */
int PMPI_Comm_split(MPI_Comm communicator, int color, int key, MPI_Comm* part) {
  saw("split");
  return ((int (*)(MPI_Comm, int, int, MPI_Comm*))dlsym(RTLD_NEXT, "PMPI_Comm_split"))(communicator, color,
                                                                                       key, part);
}

int MPI_Finalize(void) {
  int word = 0;
  saw("finalize");
  if (rank == 1) PMPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return PMPI_Finalize();
}

#endif
