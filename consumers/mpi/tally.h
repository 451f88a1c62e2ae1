/* The path of every timed call. The rest is in tally.c. */
#ifndef HWTAP_MPI_TALLY_H
#define HWTAP_MPI_TALLY_H

#include "parts.h"

#include <stdatomic.h>

#pragma GCC visibility push(hidden)

/* One thread's time and calls in MPI. No other thread writes it. */
struct thread_tally {
  _Atomic uint64_t ticks, calls;
  struct thread_tally* next;
};

extern FAST_THREAD_LOCAL struct thread_tally* own_tally;
extern double tick_ns;

/* Sets own_tally. With no memory for one, the thread gets a tally that is not counted. */
__attribute__((cold)) struct thread_tally* add_tally(void);

/* The CPU's own counter, at a third of the cost of clock_gettime. */
static inline uint64_t ticks(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t count;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return (uint64_t)clock_ns(CLOCK_MONOTONIC);
#endif
}

struct timing {
  uint64_t origin, calls;
};

/* An error handler may leave a call by an exception or by longjmp, so its beginning changes nothing that
 * would have to be undone. Calls within it count themselves, and its end makes one call of them all, and adds
 * the rest. */
static inline struct timing begin_call(void) {
  struct thread_tally* tally = own_tally != NULL ? own_tally : add_tally();
  const uint64_t ticks_before = atomic_load_explicit(&tally->ticks, memory_order_relaxed);
  const uint64_t calls_before = atomic_load_explicit(&tally->calls, memory_order_relaxed);
  return (struct timing){ticks() - ticks_before, calls_before};
}

static inline void end_call(struct timing start) {
  const uint64_t total = ticks() - start.origin;
  struct thread_tally* tally = own_tally;
  const int64_t rest = (int64_t)(total - atomic_load_explicit(&tally->ticks, memory_order_relaxed));
  atomic_store_explicit(&tally->calls, start.calls + 1, memory_order_relaxed);
  /* The thread may have moved to a CPU whose counter is a little behind. */
  if (rest <= 0) return;
  atomic_store_explicit(&tally->ticks, total, memory_order_relaxed);
  if (add_wait_to_region != NULL) add_wait_to_region((int64_t)((double)rest * tick_ns));
}

#pragma GCC visibility pop

#endif
