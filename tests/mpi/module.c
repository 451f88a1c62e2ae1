/* Uses MPI as mpi4py 4.1 does, and with -DPROGRAM is the interpreter, which links no MPI. The module is
 * loaded privately, takes the calls for large counts if MPI has them, and ends MPI in a tail call. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <dlfcn.h>
#include <stdio.h>

#ifdef PROGRAM

int main(int argc, char** argv) {
  void* module = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
  ((void (*)(void))dlsym(module, "work"))();
  return ((int (*)(void))dlsym(module, "finish"))();
}

#else

#include <mpi.h>

#if MPI_VERSION < 4
int MPI_Bcast_c(void* buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm communicator);
#endif
#pragma weak MPI_Bcast_c

void work(void) {
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%d %d\n", MPI_Bcast_c != NULL, dlsym(RTLD_DEFAULT, "MPI_Send_c") != NULL);
  if (MPI_Bcast_c != NULL) {
    MPI_Bcast_c(&rank, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    MPI_Bcast(&rank, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
}

int finish(void) { return MPI_Finalize(); }

#endif
