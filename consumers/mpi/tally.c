/* Each thread's time in MPI. */
#include "parts.h"

#include <stdatomic.h>
#include <stdlib.h>

struct thread_tally {
  _Atomic uint64_t ticks, calls;
  struct thread_tally* next;
};

static struct thread_tally* _Atomic all_tallies;
static __thread __attribute__((tls_model("initial-exec"))) struct thread_tally* own;

static uint64_t loaded_ticks;
static int64_t loaded_ns;
static double tick_ns;

__attribute__((constructor)) static void note_clocks(void) {
  loaded_ns = clock_ns(CLOCK_MONOTONIC);
  loaded_ticks = ticks();
}

/* Starting MPI and the helper has taken milliseconds, which is enough to measure a tick. */
void start_timing(void) {
  tick_ns = (double)(clock_ns(CLOCK_MONOTONIC) - loaded_ns) / (double)(ticks() - loaded_ticks);
}

static inline void add(_Atomic uint64_t* total, uint64_t more) {
  atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + more,
                        memory_order_relaxed);
}

void count_call(int64_t elapsed) {
  /* It may have moved to a CPU whose counter is a little behind. */
  if (elapsed < 0) elapsed = 0;
  if (__builtin_expect(own == NULL, 0)) {
    own = aligned_alloc(64, 64);
    if (own == NULL) return;
    *own = (struct thread_tally){.next = all_tallies};
    while (!atomic_compare_exchange_weak(&all_tallies, &own->next, own)) continue;
  }
  add(&own->ticks, (uint64_t)elapsed);
  add(&own->calls, 1);
  if (add_wait_to_region != NULL) add_wait_to_region((int64_t)((double)elapsed * tick_ns));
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
