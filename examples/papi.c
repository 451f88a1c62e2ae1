/* A plain PAPI program, which knows nothing of hwtap. It counts events while it runs a command:
 *
 *   LD_PRELOAD=libhwtap_papi.so papi 'sleep 1' sde:::hwtap::cpu.ctxt sde:::hwtap::memory.MemAvailable
 *
 * With no events it uses PAPI's high-level calls, which take them from $PAPI_EVENTS and write a report. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  enum { MOST_EVENTS = 40 };
  long long values[MOST_EVENTS];
  int set = PAPI_NULL;
  if (argc < 2 || argc - 2 > MOST_EVENTS) return fprintf(stderr, "usage: papi COMMAND [EVENT...]\n"), 2;
  if (argc == 2) {
    /* NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe): that is its job */
    return PAPI_hl_region_begin("command") != PAPI_OK || system(argv[1]) != 0 ||
           PAPI_hl_region_end("command") != PAPI_OK;
  }
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) != PAPI_OK)
    return 1;
  for (int i = 2; i < argc; ++i) {
    if (PAPI_add_named_event(set, argv[i]) != PAPI_OK) return fprintf(stderr, "no event %s\n", argv[i]), 1;
  }
  /* NOLINTNEXTLINE(bugprone-command-processor,concurrency-mt-unsafe): that is its job */
  if (PAPI_start(set) != PAPI_OK || system(argv[1]) != 0 || PAPI_stop(set, values) != PAPI_OK) return 1;
  for (int i = 2; i < argc; ++i) printf("%lld\n", values[i - 2]);
}
