/* threads ROUNDS THREADS CALLS: in each round, so many new threads are alive at once, and each makes so many
 * broadcasts of 8 bytes. A few threads make theirs within a region. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <hwtap/hwtap.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

static long calls;
static pthread_barrier_t all_have_called;

static void* make_calls(void* wants_region) {
  double number = 0;
  if (wants_region != NULL) hwtap_region_begin("calls");
  for (long i = 0; i < calls; ++i) MPI_Bcast(&number, 1, MPI_DOUBLE, 0, MPI_COMM_SELF);
  if (wants_region != NULL) hwtap_region_end();
  pthread_barrier_wait(&all_have_called);
  return NULL;
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  const long count = strtol(argv[2], NULL, 10);
  calls = strtol(argv[3], NULL, 10);
  pthread_t* threads = calloc((size_t)count, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 18);
  pthread_barrier_init(&all_have_called, NULL, (unsigned)count);
  for (long round = strtol(argv[1], NULL, 10); round > 0; --round) {
    for (long i = 0; i < count; ++i) {
      if (pthread_create(&threads[i], &small, make_calls, count < 100 ? &calls : NULL) != 0) abort();
    }
    for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  }
  free(threads);
  MPI_Finalize();
}
