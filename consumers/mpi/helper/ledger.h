/* A rank's ledger: the memory in which it counts its calls to MPI. The node's first helper maps it too, so it
 * sees the rank's progress at no cost to the rank, and still has the counts if the rank is killed.
 *
 * Each thread writes only its own record and its own cells. A page that nobody has touched takes no memory.
 */
#ifndef HWTAP_MPI_LEDGER_H
#define HWTAP_MPI_LEDGER_H

/* NOLINTBEGIN(modernize-*): C and C++ both include this */
#include <stdint.h>
#include <time.h>

/* The library and the helper must be of one release. Raise this with any change to what passes between them.
 */
#define HWTAP_MPI_PROTOCOL "2"

/* The ledger is a memfd with this name, followed by the job's key in hexadecimal. */
#define HWTAP_LEDGER_NAME "hwtap-rank-"

#define LEDGER_LOAD(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define LEDGER_STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)

enum {
  LEDGER_FUNCTIONS = 256,
  LEDGER_THREADS = 4096,
  LEDGER_CELLS = 24576,
  LEDGER_TEXT_BYTES = 1 << 18,
  LEDGER_SIZE_BUCKETS = 33
};

enum ledger_fate { LEDGER_RUNNING, LEDGER_FINALIZED, LEDGER_ABORTED, LEDGER_FAILED };
enum ledger_bytes { LEDGER_NO_BYTES, LEDGER_BYTES_MOVED, LEDGER_BYTES_AT_MOST };

/* Functions count from 1. */
struct ledger_function {
  char name[47];
  uint8_t bytes; /* a ledger_bytes */
};

struct __attribute__((aligned(64))) ledger_thread {
  uint64_t ticks; /* in the calls that have ended */
  uint64_t calls;
  uint64_t entered;  /* the tick at which its latest call began */
  uint64_t left;     /* and that at which the one before ended */
  uint32_t function; /* that it is in, or 0 */
};

/* One thread's calls of one function, while one region was its innermost. */
struct __attribute__((aligned(64))) ledger_cell {
  uint32_t function; /* stored last */
  uint32_t region;   /* 1 more than the offset of its path in `text`, or 0 for none */
  uint64_t calls;
  uint64_t ticks;
  uint64_t bytes;
  uint64_t sizes[LEDGER_SIZE_BUCKETS]; /* calls, by the number of bits in their size */
};

struct ledger {
  uint64_t key;
  uint32_t rank;
  uint32_t calls_overlap; /* MPI_THREAD_MULTIPLE */
  uint64_t started;       /* the tick at which MPI_Init returned, or 0 */
  uint64_t ended;         /* the tick of its fate */
  uint32_t fate;          /* a ledger_fate, stored after `ended` and `abort_code` */
  int32_t abort_code;
  uint64_t error_began; /* the tick at which MPICH began to handle an error, or 0 once it has returned */

  /* The only two that the helper writes. */
  uint32_t is_watched;
  uint32_t abort_is_reported;

  /* The ticks for which the first thread, which called MPI_Init, had no CPU outside MPI. */
  uint64_t preempted;
  uint64_t asleep;

  /* These three may pass their limits. */
  uint32_t thread_count;
  uint32_t cell_count;
  uint32_t text_bytes;
  uint32_t has_spilled;   /* into the common cells */
  uint32_t lacks_regions; /* for some calls */

  struct ledger_function functions[LEDGER_FUNCTIONS];

  /* For calls that find no room of their own. Any thread adds to these, atomically. */
  struct ledger_thread common_thread;
  struct ledger_cell common_cells[LEDGER_FUNCTIONS];

  struct ledger_thread threads[LEDGER_THREADS];
  char text[LEDGER_TEXT_BYTES]; /* paths: names that end in a NUL, the outermost first, and then one more NUL
                                 */
  struct ledger_cell cells[LEDGER_CELLS];
};

/* The CPU's own counter, at a third of the cost of clock_gettime. */
static inline uint64_t ledger_ticks(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t count;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
#endif
}

/* The two clocks at one moment. */
struct ledger_moment {
  uint64_t ticks;
  int64_t ns;
};

/* Of several tries, takes the one that was least held up between its readings. */
static inline struct ledger_moment ledger_now(void) {
  struct ledger_moment best = {0, 0};
  uint64_t shortest = UINT64_MAX;
  for (int tries = 0; tries < 3; ++tries) {
    struct timespec now;
    const uint64_t before = ledger_ticks();
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t took = ledger_ticks() - before;
    if (took > shortest) continue;
    shortest = took;
    best.ticks = before + took / 2;
    best.ns = now.tv_sec * 1000000000 + now.tv_nsec;
  }
  return best;
}
/* NOLINTEND(modernize-*) */

#endif
