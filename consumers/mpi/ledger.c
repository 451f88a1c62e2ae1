/* Makes the rank's ledger, and notes in it how the rank ends. */
#include "parts.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct ledger* ledger;
static int file = -1;

static const char* const kNames[FUNCTION_COUNT] = {
#define TIMED(Name, name, form) [ID_##name] = "MPI_" #Name,
#define LARGE TIMED
#include "timed_calls.inc"
    [ID_comm_spawn] = "MPI_Comm_spawn",
    [ID_comm_spawn_multiple] = "MPI_Comm_spawn_multiple",
    [ID_finalize] = "MPI_Finalize"};
_Static_assert(sizeof kNames / sizeof *kNames <= LEDGER_FUNCTIONS,
               "the ledger must have room for every function");

/* Returns MAP_FAILED if the ledger cannot be shared. */
static void* map_shared(uint64_t key) {
  /* A file beyond this limit would raise a signal. */
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof *ledger) return MAP_FAILED;
  char name[64];
  (void)snprintf(name, sizeof name, HWTAP_LEDGER_NAME "%llx", (unsigned long long)key);
  file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, sizeof *ledger) != 0) return MAP_FAILED;
  return mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

bool open_ledger(uint64_t key, int rank, bool calls_overlap) {
  void* memory = map_shared(key);
  if (memory == MAP_FAILED) {
    close_ledgers_file();
    memory = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (memory == MAP_FAILED) return false;
  /* A core file would touch every page. */
  madvise(memory, sizeof *ledger, MADV_DONTDUMP);
  ledger = memory;
  ledger->key = key;
  ledger->rank = (uint32_t)rank;
  ledger->calls_overlap = calls_overlap;
  for (unsigned id = 1; id < FUNCTION_COUNT; ++id) {
    (void)snprintf(ledger->functions[id].name, sizeof ledger->functions[id].name, "%s", kNames[id]);
    ledger->functions[id].bytes = (uint8_t)meaning_of_bytes(id);
  }
  return true;
}

int ledgers_file(void) { return file; }

void close_ledgers_file(void) {
  if (file >= 0) close(file);
  file = -1;
}

void note_fate(enum ledger_fate fate, int abort_code) {
  if (ledger == NULL || LEDGER_LOAD(ledger->fate) != LEDGER_RUNNING) return;
  ledger->ended = ledger_ticks();
  ledger->abort_code = abort_code;
  __atomic_store_n(&ledger->fate, fate, __ATOMIC_RELEASE);
}

/* Slurm answers MPI_Abort by killing every process of the job at once, the helpers too. */
void await_report_of_abort(void) {
  const int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 3000000000;
  while (ledger != NULL && LEDGER_LOAD(ledger->fate) >= LEDGER_ABORTED && LEDGER_LOAD(ledger->is_watched) &&
         !LEDGER_LOAD(ledger->abort_is_reported) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
    nanosleep(&(struct timespec){0, 1000000}, NULL);
}
