/* How long the rank's first thread had no CPU outside MPI. That tells a rank that was held up from one that
 * had more work: the kernel's own counts cannot, since they include the time that it spun in MPI.
 *
 * Reading a thread's CPU time takes a system call, so it is read only after a long stretch within MPI or
 * outside it. A short stretch cannot hold a time slice, so what was lost since the last reading is that
 * one's. */
#include "parts.h"

#include <errno.h>
#include <sys/resource.h>

#include "tally.h"

/* A reading costs about a thousandth of this. */
static const double kLongNs = 250e3;

static struct ledger_moment loaded;
static double tick_ns;

/* As of the last reading. */
static uint64_t read_at;
static int64_t cpu_ns;
static long sleeps;

__attribute__((constructor)) static void note_clocks(void) { loaded = ledger_now(); }

/* Starting MPI and the helper takes milliseconds, which is enough to measure a tick. */
double measure_tick_ns(void) {
  const struct ledger_moment now = ledger_now();
  return (double)(now.ns - loaded.ns) / (double)(now.ticks - loaded.ticks);
}

static bool has_slept(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_THREAD, &usage);
  const long before = sleeps;
  sleeps = usage.ru_nvcsw;
  return sleeps != before;
}

uint64_t start_noting_stalls(void) {
  tick_ns = measure_tick_ns();
  has_slept();
  cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  read_at = ledger_ticks();
  return (uint64_t)(kLongNs / tick_ns);
}

uint64_t note_long_stretch(uint64_t began, bool was_outside) {
  const int callers_errno = errno;
  const uint64_t ended = ledger_ticks();
  const int64_t cpu_now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  /* The kernel may end a time slice that has run out as it returns from this reading. That wait is outside
   * MPI: it belongs to the stretch before a call, or to the one after. */
  const uint64_t now = was_outside ? ledger_ticks() : ended;
  const double lost = (double)(int64_t)(now - read_at) - (double)(cpu_now_ns - cpu_ns) / tick_ns;
  const int64_t length = (int64_t)(now - began);
  read_at = now;
  cpu_ns = cpu_now_ns;
  if (lost * tick_ns > kLongNs / 8 && length > 0) {
    uint64_t* sum = has_slept() ? &ledger->asleep : &ledger->preempted;
    if (was_outside) LEDGER_STORE(*sum, *sum + (uint64_t)(lost < (double)length ? lost : (double)length));
  }
  errno = callers_errno;
  return now;
}
