/* The wrappers. Fortran's bindings may go straight to PMPI, so each has its own, and only the outermost call
 * counts. */
#include "parts.h"

#include <stdatomic.h>
#include <stdlib.h>

struct thread_tally {
  _Atomic uint64_t ticks, calls;
  struct thread_tally* next;
};

static struct thread_tally* _Atomic all_tallies;
static __thread __attribute__((tls_model("initial-exec"))) struct {
  struct thread_tally* tally;
  bool inside;
} own;

static uint64_t loaded_ticks;
static int64_t loaded_ns;
static double tick_ns;

/* A third of the cost of clock_gettime. */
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

static inline void count(int64_t elapsed) {
  /* It may have moved to a CPU whose counter is a little behind. */
  if (elapsed < 0) elapsed = 0;
  if (__builtin_expect(own.tally == NULL, 0)) {
    if ((own.tally = aligned_alloc(64, 64)) == NULL) return;
    *own.tally = (struct thread_tally){.next = all_tallies};
    while (!atomic_compare_exchange_weak(&all_tallies, &own.tally->next, own.tally)) continue;
  }
  add(&own.tally->ticks, (uint64_t)elapsed);
  add(&own.tally->calls, 1);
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

static int timed(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  const uint64_t start = ticks();
  const int status = behind(ARGUMENTS);
  count((int64_t)(ticks() - start));
  return status;
}

static int starting(any_call behind, void* caller, PARAMETERS) {
  const int status = behind(ARGUMENTS);
  start_job(caller);
  return status;
}

static int finishing(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  finish_job();
  return behind(ARGUMENTS);
}

static int controlling_from_c(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  take_pcontrol((int)a, b, 256);
  return behind(ARGUMENTS);
}

/* The length of a string comes after the other arguments. */
static int controlling_from_fortran(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  take_pcontrol(*(const int*)a, b, (uint32_t)c); /* NOLINT(performance-no-int-to-ptr) */
  return behind(ARGUMENTS);
}

#define WRAP(name, name_behind, how)                                        \
  EXPORTED int name(PARAMETERS) {                                           \
    static _Atomic any_call found;                                          \
    void* caller = __builtin_return_address(0);                             \
    any_call behind = atomic_load_explicit(&found, memory_order_relaxed);   \
    if (behind == NULL) found = behind = find_behind(#name_behind, caller); \
    if (own.inside) return behind(ARGUMENTS);                               \
    own.inside = true;                                                      \
    const int status = how(behind, caller, ARGUMENTS);                      \
    own.inside = false;                                                     \
    return status;                                                          \
  }

/* The profiling names of mpi_f08 differ between MPIs, so those go to the next function of their own name. */
#define WRAP_FORTRAN(name, how)                   \
  WRAP(mpi_##name##_, pmpi_##name##_, how)        \
  WRAP(mpi_##name##_f08_, mpi_##name##_f08_, how) \
  WRAP(mpi_##name##_f08ts_, mpi_##name##_f08ts_, how)

#define WRAP_ALL(Name, name, how) WRAP(MPI_##Name, PMPI_##Name, how) WRAP_FORTRAN(name, how)
#define TIMED(Name, name) WRAP_ALL(Name, name, timed)

#include "timed_calls.inc"

WRAP_ALL(Init, init, starting)
WRAP_ALL(Init_thread, init_thread, starting)
WRAP_ALL(Finalize, finalize, finishing)
WRAP(MPI_Pcontrol, PMPI_Pcontrol, controlling_from_c)
WRAP_FORTRAN(pcontrol, controlling_from_fortran)
