#include <hwtap/hwtap.h>
#include <stdbool.h>

bool read_from_c(const hwtap_reader* reader, hwtap_metric metric, int times) {
  bool all_good = true;
  for (int i = 0; i < times; ++i) {
    hwtap_value value;
    if (hwtap_read(reader, metric, &value) != HWTAP_OK) all_good = false;
    __asm__ volatile("" : : "m"(value.value) : "memory");
  }
  return all_good;
}
