/* Gives each thread its record in the ledger, and its cells. */
#include "parts.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tally.h"

/* libhwtap's limits on a thread's regions. */
enum { MOST_NAMES = 1024, LONGEST_PATH = 64 * 256 + 1 };

FAST_THREAD_LOCAL struct tally* own_tally;

static pthread_mutex_t unused_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally* unused;
static pthread_key_t thread_end;
static _Atomic bool is_counting;

static void* const kNoWriter = NULL;
static const uint32_t kNoRegion = 0;

static void give_back(void* own) {
  struct tally* tally = own;
  own_tally = NULL;
  LEDGER_STORE(tally->record->function, 0);
  pthread_mutex_lock(&unused_lock);
  tally->next_unused = unused;
  unused = tally;
  pthread_mutex_unlock(&unused_lock);
}

static struct tally* new_tally(void) {
  struct tally* tally = aligned_alloc(_Alignof(struct tally), sizeof *tally);
  if (tally == NULL) return NULL;
  memset(tally, 0, sizeof *tally);
  const uint32_t number = __atomic_fetch_add(&ledger->thread_count, 1, __ATOMIC_RELAXED);
  tally->record = number < LEDGER_THREADS ? &ledger->threads[number] : &tally->own_record;
  return tally;
}

struct tally* take_tally(void) {
  if (!is_counting) return NULL;
  pthread_mutex_lock(&unused_lock);
  struct tally* tally = unused;
  if (tally != NULL) unused = tally->next_unused;
  pthread_mutex_unlock(&unused_lock);
  if (tally == NULL) tally = new_tally();
  if (tally == NULL) return NULL;
  /* Each thread numbers its regions in its own way. */
  free(tally->by_number);
  tally->by_number = NULL;
  tally->cells = &tally->outside;
  tally->long_ticks = UINT64_MAX;
  tally->writer_place = marks.writer_place != NULL ? marks.writer_place() : &kNoWriter;
  tally->writer = NULL;
  tally->innermost_place = &kNoRegion;
  tally->innermost = 0;
  pthread_setspecific(thread_end, tally);
  return own_tally = tally;
}

bool prepare_counting(void) { return pthread_key_create(&thread_end, give_back) == 0; }

void start_counting(void) {
  is_counting = true;
  struct tally* first = take_tally();
  const uint64_t long_ticks = start_noting_stalls();
  const uint64_t now = ledger_ticks();
  if (first != NULL) {
    first->long_ticks = long_ticks;
    first->record->left = now;
  }
  __atomic_store_n(&ledger->started, now, __ATOMIC_RELEASE);
}

/* Takes room in one of the ledger's lists, and returns where it begins. Past `limit` if there is none. */
static uint32_t take_room(uint32_t* used, uint32_t count, uint32_t limit) {
  if (LEDGER_LOAD(*used) > limit - count) return UINT32_MAX;
  const uint32_t start = __atomic_fetch_add(used, count, __ATOMIC_RELAXED);
  return start <= limit - count ? start : UINT32_MAX;
}

/* The cells for a path, which an earlier thread may have made. NULL if there is no room for them. */
static struct region_cells* cells_for_path(struct tally* tally, const char* path, uint32_t bytes) {
  for (struct region_cells* known = tally->outside.next; known != NULL; known = known->next) {
    if (known->region - 1 + bytes <= LEDGER_TEXT_BYTES &&
        memcmp(&ledger->text[known->region - 1], path, bytes) == 0)
      return known;
  }
  const uint32_t offset = take_room(&ledger->text_bytes, bytes, LEDGER_TEXT_BYTES);
  struct region_cells* fresh = offset > LEDGER_TEXT_BYTES ? NULL : calloc(1, sizeof *fresh);
  if (fresh == NULL) return NULL;
  memcpy(&ledger->text[offset], path, bytes);
  fresh->region = offset + 1;
  fresh->next = tally->outside.next;
  return tally->outside.next = fresh;
}

static struct region_cells* cells_for_innermost(struct tally* tally) {
  const uint32_t number = tally->innermost;
  if (number == 0 || number > MOST_NAMES) return &tally->outside;
  if (tally->by_number == NULL) tally->by_number = calloc(MOST_NAMES + 1, sizeof *tally->by_number);
  if (tally->by_number != NULL && tally->by_number[number] != NULL) return tally->by_number[number];
  char* path = malloc(LONGEST_PATH);
  struct region_cells* cells =
      path == NULL ? NULL : cells_for_path(tally, path, (uint32_t)marks.path(path, LONGEST_PATH));
  free(path);
  if (cells == NULL) {
    LEDGER_STORE(ledger->lacks_regions, 1);
    cells = &tally->outside;
  }
  if (tally->by_number != NULL) tally->by_number[number] = cells;
  return cells;
}

struct ledger_cell* find_cell(struct tally* tally, unsigned function) {
  if (*tally->writer_place != tally->writer) {
    tally->writer = *tally->writer_place;
    tally->innermost_place = tally->writer != NULL ? marks.innermost_place() : &kNoRegion;
  }
  tally->innermost = LEDGER_LOAD(*tally->innermost_place);
  tally->cells = cells_for_innermost(tally);
  struct ledger_cell** cell = &tally->cells->of[function];
  if (*cell != NULL || tally->record == &tally->own_record) return *cell;
  const uint32_t number = take_room(&ledger->cell_count, 1, LEDGER_CELLS);
  if (number >= LEDGER_CELLS) return NULL;
  *cell = &ledger->cells[number];
  (*cell)->region = tally->cells->region;
  /* A helper that sees the function must see the region, and its path. */
  __atomic_store_n(&(*cell)->function, function, __ATOMIC_RELEASE);
  return *cell;
}

void count_in_common(struct tally* tally, unsigned function, uint64_t ticks, int64_t bytes) {
  struct ledger_cell* cell = &ledger->common_cells[function];
  LEDGER_STORE(ledger->has_spilled, 1);
  if (tally->cells != &tally->outside) LEDGER_STORE(ledger->lacks_regions, 1);
  LEDGER_STORE(cell->function, function);
  __atomic_fetch_add(&cell->calls, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&cell->ticks, ticks, __ATOMIC_RELAXED);
  if (tally->record == &tally->own_record) {
    __atomic_fetch_add(&ledger->common_thread.calls, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&ledger->common_thread.ticks, ticks, __ATOMIC_RELAXED);
  }
  if (bytes == NO_BYTES) return;
  __atomic_fetch_add(&cell->bytes, (uint64_t)bytes, __ATOMIC_RELAXED);
  __atomic_fetch_add(&cell->sizes[size_bucket((uint64_t)bytes)], 1, __ATOMIC_RELAXED);
}

struct totals totals_of_all_threads(void) {
  uint64_t ticks = LEDGER_LOAD(ledger->common_thread.ticks);
  uint64_t calls = LEDGER_LOAD(ledger->common_thread.calls);
  for (uint32_t i = 0; i < LEDGER_LOAD(ledger->thread_count) && i < LEDGER_THREADS; ++i) {
    ticks += LEDGER_LOAD(ledger->threads[i].ticks);
    calls += LEDGER_LOAD(ledger->threads[i].calls);
  }
  const double tick_ns = measure_tick_ns();
  return (struct totals){(int64_t)((double)(ledger->ended - ledger->started) * tick_ns),
                         (int64_t)((double)ticks * tick_ns), calls};
}
