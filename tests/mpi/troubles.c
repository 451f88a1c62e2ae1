/* A library that gives a program SPINNING_THREADS busy threads, or a leak of LEAKED_MIB_EACH_SECOND, from
 * MPI_Init on. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long setting(const char* name) {
  const char* text = secure_getenv(name);
  return text == NULL ? 0 : strtol(text, NULL, 10);
}

static void* spin(void* unused) {
  for (volatile int forever = 1; forever;) continue;
  return unused;
}

static void* leak(void* unused) {
  static char* volatile kept;
  const size_t bytes = ((size_t)setting("LEAKED_MIB_EACH_SECOND") << 20) / 20;
  while (usleep(50000), (kept = malloc(bytes)) != NULL) memset(kept, 1, bytes);
  return unused;
}

int MPI_Init(int* argc, char*** argv) {
  const int status = PMPI_Init(argc, argv);
  pthread_t thread;
  for (long i = 0; i < setting("SPINNING_THREADS"); ++i) pthread_create(&thread, NULL, spin, NULL);
  if (setting("LEAKED_MIB_EACH_SECOND") > 0) pthread_create(&thread, NULL, leak, NULL);
  return status;
}
