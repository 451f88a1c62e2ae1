// Prints the nanoseconds of a PAPI_read of one hwtap event, and of one whose callback does nothing.
#include <papi.h>
#include <sde_lib.h>

#include <chrono>

int main() {
  constexpr int kReads = 200'000;
  papi_sde_register_counter_cb(
      papi_sde_init("floor"), "nothing", PAPI_SDE_DELTA, PAPI_SDE_long_long, [](void*) { return 0LL; },
      nullptr);
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) return 1;
  for (int turn = 0; turn < 21; ++turn) {
    for (const char* event : {"sde:::hwtap::cpu.ctxt", "sde:::floor::nothing"}) {
      int set = PAPI_NULL;
      long long value = 0;
      if (PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_named_event(set, event) != PAPI_OK ||
          PAPI_start(set) != PAPI_OK)
        return 1;
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kReads; ++i) PAPI_read(set, &value);
      printf("%f\n",
             std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
                 kReads);
      if (PAPI_stop(set, &value) != PAPI_OK || value < 0) return 1;
    }
  }
}
