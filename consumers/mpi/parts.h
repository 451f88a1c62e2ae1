/* libhwtap_mpi. It links no MPI and includes no mpi.h: it finds the program's own MPI at run time, so one
 * build serves Open MPI and MPICH's family, in any language, and does nothing in a process that uses neither.
 */
#ifndef HWTAP_MPI_PARTS_H
#define HWTAP_MPI_PARTS_H

#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#pragma GCC visibility push(hidden)

/* Every argument of MPI's is an integer or a pointer, and takes one register or one stack slot. So a call is
 * passed on as the most words that any has, whatever their types. */
typedef uintptr_t word;
#define PARAMETERS                                                                                        \
  word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, \
      word n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
typedef int (*any_call)(PARAMETERS);
#define EXPORTED __attribute__((visibility("default")))

static inline int64_t clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* library.c */
struct mpi {
  word world, byte, no_info, errors_return;
  int shared;
  int (*comm_rank)(word, int*);
  int (*comm_size)(word, int*);
  int (*comm_split)(word, int, int, word*);
  int (*comm_split_type)(word, int, int, word, word*);
  int (*comm_set_errhandler)(word, word);
  int (*comm_free)(word*);
  int (*barrier)(word);
  int (*allgather)(const void*, int, word, void*, int, word, word);
  int (*gatherv)(const void*, int, word, void*, const int*, const int*, word, int, word);
};

/* The MPI function that stands behind one of ours. `caller` leads to an MPI that was loaded privately. */
any_call find_behind(const char* name, void* caller);

/* False if MPI has not started, or after saying that it is of an unknown family. */
bool find_mpi(struct mpi* mpi, void* caller);

/* tally.c */
struct tally {
  int64_t time_ns;
  uint64_t calls;
};

/* A third of the cost of clock_gettime. */
static inline uint64_t ticks(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t count;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return (uint64_t)clock_ns(CLOCK_MONOTONIC);
#endif
}

void start_timing(void);
void count_call(int64_t elapsed);

struct tally tally_of_all_threads(void);

/* regions.c */
extern void (*add_wait_to_region)(int64_t time_ns);
void start_regions(const char* marks_directory);
void take_pcontrol(int level, word name, word most_bytes);

/* helper.c. After a failure, the helper is gone for good, and each of these returns at once. */
void start_helper(int rank, int size);
void send_to_helper(const void* bytes, size_t count);
char* receive_from_helper(int patience_seconds, size_t* count); /* to be freed; NULL for nothing */
void end_helper(int patience_seconds);

/* job.c */
void start_job(void* caller);
void finish_job(void);

#pragma GCC visibility pop

#endif
