/* Each thread's time in MPI. */
#include "parts.h"

#include <stdlib.h>

#include "tally.h"

static struct thread_tally* _Atomic all_tallies;
FAST_THREAD_LOCAL struct thread_tally* own_tally;

static uint64_t loaded_ticks;
static int64_t loaded_ns;
double tick_ns;

__attribute__((constructor)) static void note_clocks(void) {
  loaded_ns = clock_ns(CLOCK_MONOTONIC);
  loaded_ticks = ticks();
}

/* Starting MPI and the helper has taken milliseconds, which is enough to measure a tick. */
void start_timing(void) {
  tick_ns = (double)(clock_ns(CLOCK_MONOTONIC) - loaded_ns) / (double)(ticks() - loaded_ticks);
}

struct thread_tally* add_tally(void) {
  static struct thread_tally uncounted;
  struct thread_tally* fresh = aligned_alloc(64, 64);
  if (fresh == NULL) return own_tally = &uncounted;
  *fresh = (struct thread_tally){.next = all_tallies};
  while (!atomic_compare_exchange_weak(&all_tallies, &fresh->next, fresh)) continue;
  return own_tally = fresh;
}

struct tally tally_of_all_threads(void) {
  uint64_t all_ticks = 0;
  uint64_t calls = 0;
  for (const struct thread_tally* one = all_tallies; one != NULL; one = one->next) {
    all_ticks += one->ticks;
    calls += one->calls;
  }
  start_timing();
  return (struct tally){(int64_t)((double)all_ticks * tick_ns), calls};
}
