/* An MPI program of steps, each of which is some work and then MPI_Allreduce. Its arguments are NAME=NUMBER:
 *
 *   steps, and work, sleep and leak: for each step, in milliseconds of CPU time, milliseconds, and KiB
 *   odd: the rank that has odd_work, odd_sleep and odd_leak instead
 *   abort, signal, exit, send and hog: what the odd rank does after the last step. It sends to the rank of
 *   that number, and hogs so many MiB
 *   hang: after the last step the odd rank sleeps for ever, and the others wait for it in MPI_Recv
 *
 * Each rank prints the time that it measured around its calls, unless it does not get so far. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char** arguments;

static long setting(const char* prefix, const char* name, long otherwise) {
  char word[64];
  const int length = snprintf(word, sizeof word, "%s%s=", prefix, name);
  for (char** argument = arguments; *argument != NULL; ++argument) {
    if (strncmp(*argument, word, (size_t)length) == 0) return strtol(*argument + length, NULL, 10);
  }
  return otherwise;
}

static double seconds_of(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void take_memory(size_t bytes) {
  static char* volatile kept;
  kept = bytes == 0 ? NULL : malloc(bytes);
  if (kept != NULL) memset(kept, 1, bytes);
}

static void end_oddly(void) {
  if (setting("", "abort", 0) != 0) MPI_Abort(MPI_COMM_WORLD, (int)setting("", "abort", 0));
  if (setting("", "signal", 0) != 0) (void)raise((int)setting("", "signal", 0));
  if (setting("", "exit", 0) != 0) _exit((int)setting("", "exit", 0));
  if (setting("", "send", 0) != 0) MPI_Send("", 1, MPI_CHAR, (int)setting("", "send", 0), 0, MPI_COMM_WORLD);
  for (long mib = 0; mib < setting("", "hog", 0); ++mib) take_memory(1 << 20);
  if (setting("", "hang", 0) != 0) (void)!write(STDOUT_FILENO, "hanging\n", 8);
  while (setting("", "hang", 0) != 0) pause();
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  arguments = argv;
  const int odd = (int)setting("", "odd", -1);
  const char* own = rank == odd ? "odd_" : "";
  const double work = (double)setting(own, "work", setting("", "work", 0)) / 1e3;
  const long sleep_ms = setting(own, "sleep", setting("", "sleep", 0));
  double in_mpi = 0;
  double sum = 0;
  for (long step = setting("", "steps", 1); step > 0; --step) {
    MPI_Pcontrol(1, "step");
    for (const double start = seconds_of(CLOCK_THREAD_CPUTIME_ID);
         seconds_of(CLOCK_THREAD_CPUTIME_ID) - start < work;) {
      for (volatile int i = 0; i < 10000;) i = i + 1;
    }
    if (sleep_ms > 0) usleep((useconds_t)sleep_ms * 1000);
    take_memory((size_t)setting(own, "leak", setting("", "leak", 0)) << 10);
    const double start = seconds_of(CLOCK_MONOTONIC);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    in_mpi += seconds_of(CLOCK_MONOTONIC) - start;
    MPI_Pcontrol(-1, "step");
  }
  if (rank == odd) end_oddly();
  if (setting("", "hang", 0) != 0) MPI_Recv(&sum, 1, MPI_DOUBLE, odd, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  printf("%d %f\n", rank, in_mpi);
  MPI_Finalize();
}
