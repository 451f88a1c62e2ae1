/* A sampling profiler that charges a counter to functions, reading it in its signal handler. With hwtapd
 * running, and a program linked with -rdynamic:
 *
 *   PROFILE=vmstat.pgfault LD_PRELOAD=libprofiler.so ./program
 *
 * Each change goes to the function that is running when it shows, so the engine's period should be short
 * against the program's phases. It is for one thread. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <dlfcn.h>
#include <hwtap/hwtap.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

enum { MOST_PLACES = 4096 };

static struct {
  void* address;
  double amount;
} places[MOST_PLACES];
static int place_count;
static hwtap_reader* reader;
static hwtap_metric metric;
static hwtap_value last;

static void* interrupted_at(const ucontext_t* context) {
#if defined(__aarch64__)
  return (void*)context->uc_mcontext.pc;
#else
  return (void*)context->uc_mcontext.gregs[REG_RIP]; /* NOLINT(performance-no-int-to-ptr) */
#endif
}

/* The last place takes all that find no room. */
static void charge(void* address, double amount) {
  int place = 0;
  while (place < place_count && place < MOST_PLACES - 1 && places[place].address != address) ++place;
  if (place == place_count) ++place_count;
  places[place].address = place == MOST_PLACES - 1 ? NULL : address;
  places[place].amount += amount;
}

static void on_tick(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  hwtap_value now;
  if (hwtap_read(reader, metric, &now) != HWTAP_OK) now.sequence = 0;
  if (now.sequence != 0 && last.sequence != 0 && now.value > last.value)
    charge(interrupted_at(context), now.value - last.value);
  last = now;
}

__attribute__((constructor)) static void start(void) {
  const char* pattern = secure_getenv("PROFILE");
  if (hwtap_open(NULL, &reader) != HWTAP_OK ||
      hwtap_find(reader, pattern ? pattern : "vmstat.pgfault", &metric) != HWTAP_OK) {
    (void)fprintf(stderr, "profiler: %s\n", hwtap_last_error());
    return;
  }
  if (hwtap_read(reader, metric, &last) != HWTAP_OK) last.sequence = 0;
  sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

__attribute__((destructor)) static void finish(void) {
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  /* Finding a function's name is not safe in a handler, so the places are summed by function here. */
  const int count = place_count;
  Dl_info found;
  place_count = 0;
  for (int i = 0; i < count; ++i) {
    const double amount = places[i].amount;
    places[i].amount = 0;
    charge(dladdr(places[i].address, &found) ? found.dli_saddr : NULL, amount);
  }
  for (int i = 0; i < place_count; ++i) {
    (void)fprintf(stderr, "%.0f %s\n", places[i].amount,
                  dladdr(places[i].address, &found) ? found.dli_sname : "(unknown)");
  }
}
