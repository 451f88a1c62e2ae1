/* The path of every timed call. The rest is in tally.c. */
#ifndef HWTAP_MPI_TALLY_H
#define HWTAP_MPI_TALLY_H

#include "parts.h"

#pragma GCC visibility push(hidden)

/* One thread's cells for one region. */
struct region_cells {
  struct ledger_cell* of[FUNCTION_COUNT];
  uint32_t region; /* as in a cell */
  struct region_cells* next;
};

/* A thread's way to its part of the ledger. When the thread ends, the next new one takes it over. */
struct tally {
  struct ledger_thread* record;
  struct region_cells* cells; /* of the region that was the innermost at its last call */
  uint64_t long_ticks;        /* so long a stretch is worth a look at the thread's CPU time */

  /* libhwtap's writer of this thread's marks, and its number for the innermost region, as they were then. */
  void* const* writer_place;
  void* writer;
  const uint32_t* innermost_place;
  uint32_t innermost;

  struct region_cells** by_number;
  struct region_cells outside;     /* of any region. The others follow it */
  struct ledger_thread own_record; /* if the ledger had no room for one more */
  struct tally* next_unused;
};

extern FAST_THREAD_LOCAL struct tally* own_tally;

/* Sets own_tally. Returns NULL while no job is running, or if there is no memory. */
__attribute__((cold)) struct tally* take_tally(void);

/* Finds or makes the cell, where end_call had none at hand. Returns NULL if the ledger is full. */
__attribute__((cold)) struct ledger_cell* find_cell(struct tally* tally, unsigned function);
__attribute__((cold)) void count_in_common(struct tally* tally, unsigned function, uint64_t ticks,
                                           int64_t bytes);

/* stalls.c. The first thread has been within MPI, or outside it, since that tick. Returns the present one. */
uint64_t note_long_stretch(uint64_t began, bool was_outside);

/* Takes the thread's first readings, and returns what counts as a long stretch. */
uint64_t start_noting_stalls(void);

struct timing {
  uint64_t origin, calls;
};

/* An error handler may leave a call by an exception or by longjmp, so its beginning changes nothing that
 * would have to be undone. Calls within it count themselves, and its end makes one call of them all, and adds
 * the rest. */
static inline struct timing begin_call(struct tally* tally, unsigned function) {
  struct ledger_thread* record = tally->record;
  uint64_t now = ledger_ticks();
  if (__builtin_expect(now - record->left > tally->long_ticks, 0))
    now = note_long_stretch(record->left, record->function == 0);
  LEDGER_STORE(record->entered, now);
  __atomic_store_n(&record->function, function, __ATOMIC_RELEASE);
  return (struct timing){now - record->ticks, record->calls};
}

static inline unsigned size_bucket(uint64_t bytes) {
  const unsigned bits = bytes == 0 ? 0 : 64 - (unsigned)__builtin_clzll(bytes);
  return bits < LEDGER_SIZE_BUCKETS ? bits : LEDGER_SIZE_BUCKETS - 1;
}

/* `bytes` is NO_BYTES for a call that moves no data. */
static inline void end_call(struct tally* tally, unsigned function, struct timing start, int64_t bytes) {
  struct ledger_thread* record = tally->record;
  const uint64_t now = ledger_ticks();
  /* The thread may have moved to a CPU whose counter is a little behind. */
  const int64_t signed_rest = (int64_t)(now - start.origin - record->ticks);
  const uint64_t rest = signed_rest > 0 ? (uint64_t)signed_rest : 0;
  LEDGER_STORE(record->left, now);
  LEDGER_STORE(record->function, 0);
  /* A helper that sees these ticks must see the call closed, or it would count them twice. */
  __atomic_store_n(&record->ticks, record->ticks + rest, __ATOMIC_RELEASE);
  LEDGER_STORE(record->calls, start.calls + 1);
  if (__builtin_expect(rest > tally->long_ticks, 0)) note_long_stretch(now - rest, false);

  struct ledger_cell* cell = tally->cells->of[function];
  const bool is_at_hand = cell != NULL && *tally->writer_place == tally->writer &&
                          LEDGER_LOAD(*tally->innermost_place) == tally->innermost;
  if (__builtin_expect(!is_at_hand, 0)) {
    cell = find_cell(tally, function);
    if (cell == NULL) return count_in_common(tally, function, rest, bytes);
  }
  LEDGER_STORE(cell->calls, cell->calls + 1);
  LEDGER_STORE(cell->ticks, cell->ticks + rest);
  if (bytes == NO_BYTES) return;
  const unsigned bucket = size_bucket((uint64_t)bytes);
  LEDGER_STORE(cell->bytes, cell->bytes + (uint64_t)bytes);
  LEDGER_STORE(cell->sizes[bucket], cell->sizes[bucket] + 1);
}

#pragma GCC visibility pop

#endif
