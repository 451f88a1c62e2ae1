/* A program for examples/profiler.c to profile. Link it with -rdynamic, so that its functions have names.
 *
 * It spends most of its time in search_table, and takes nearly all its page faults in build_table. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

enum { SLOTS = 1 << 25, SEARCHES = 5000000 };

void build_table(uint64_t* table);
uint64_t search_table(const uint64_t* table);

/* Each slot holds the number of another, in one cycle through them all. */
__attribute__((noinline)) void build_table(uint64_t* table) {
  for (uint64_t slot = 0; slot < SLOTS; ++slot) table[slot] = (slot * 1664525 + 1013904223) % SLOTS;
}

__attribute__((noinline)) uint64_t search_table(const uint64_t* table) {
  uint64_t slot = 0;
  for (int i = 0; i < SEARCHES; ++i) slot = table[slot];
  return slot;
}

int main(void) {
  /* With huge pages there would be few faults to see. */
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  uint64_t* table = malloc(SLOTS * sizeof *table);
  if (table == NULL) return 1;
  build_table(table);
  printf("the search ended at slot %llu\n", (unsigned long long)search_table(table));
  free(table);
}
