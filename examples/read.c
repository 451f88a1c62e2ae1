#include <hwtap/hwtap.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  hwtap_reader* reader;
  hwtap_metric metric;
  if (hwtap_open(NULL, &reader) != HWTAP_OK || hwtap_find(reader, "cpu.ctxt", &metric) != HWTAP_OK) {
    return fprintf(stderr, "%s\n", hwtap_last_error()), 1;
  }
  for (int i = 0; i < 5; ++i, usleep(200000)) {
    hwtap_value v;
    if (hwtap_read(reader, metric, &v) == HWTAP_OK) {
      printf("%.0f context switches\n", v.value);
    } else {
      hwtap_refresh(reader); /* follows a restarted engine */
    }
  }
  hwtap_close(reader);
}
