/* libhwtap_mpi. It links no MPI and includes no mpi.h: it finds the program's own MPI at run time, so one
 * build serves Open MPI and MPICH's family, in any language, and does nothing in a process that uses neither.
 */
#ifndef HWTAP_MPI_PARTS_H
#define HWTAP_MPI_PARTS_H

#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-macro-identifier) */
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "helper/ledger.h"

#pragma GCC visibility push(hidden)

/* Every argument of MPI's is an integer or a pointer, and takes one register or one stack slot. So a call is
 * passed on as the most words that any has, whatever their types. */
typedef uintptr_t word;
#define PARAMETERS                                                                                        \
  word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, \
      word n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
typedef int (*any_call)(PARAMETERS);
#define FAST_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define EXPORTED __attribute__((visibility("default")))

static inline int64_t clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Each timed function's number in the ledger. */
enum function {
  NO_FUNCTION,
#define TIMED(Name, name, form) ID_##name,
#define LARGE TIMED
#include "timed_calls.inc"
#undef TIMED
#undef LARGE
  ID_comm_spawn,
  ID_comm_spawn_multiple,
  ID_finalize,
  FUNCTION_COUNT
};

enum { NO_BYTES = -1 };

/* messages.c */

/* Where the program has closed its standard output or error, MPI gives that number to a file of its own. So
 * this is called before MPI starts. */
void note_closed_streams(void);
bool is_programs_stream(int fd);

/* One line on the program's standard error, if it has one that can take it. */
__attribute__((format(printf, 1, 2))) void say(const char* format, ...);

/* objects.c */
struct object {
  word base;
  const ElfW(Phdr) * segments;
  size_t segment_count;
  char path[4096]; /* empty for the program itself */
};

/* Gives the loaded object at that index, or false past the last. */
bool get_object(size_t index, struct object* object);
bool is_ours(const void* address);

/* Whether the address lies in a part of a program or library that is never written, as a string literal does.
 */
bool is_constant(const void* address);

/* Writes a word of an object, even one that the dynamic linker has made read-only. */
void overwrite(word* place, word value);

/* exports.c */

/* Takes back the wrappers that the program must not see. The work is done once, when an MPI is there. */
void settle_exports(void* caller);

/* library.c */
typedef int (*attribute_copier)(word communicator, int key, void* state, void* value, void* copy,
                                int* copied);
typedef int (*attribute_deleter)(word communicator, int key, void* value, void* state);

struct mpi {
  word world, byte, no_info, errors_return;
  int shared;
  word no_communicator, self;
  enum { OTHER_FAMILY, OPEN_MPI, MPICH } family;
  int no_rank, cartesian, graph, thread_multiple;
  size_t handle_bytes;
  word no_status;
  const word* no_fortran_status[2]; /* NULL where this MPI has no such variable */
  word (*type_f2c)(int);            /* these two are NULL if a handle is the same in both languages */
  word (*comm_f2c)(int);
  int (*type_size_x)(word, int64_t*);
  int (*comm_test_inter)(word, int*);
  int (*comm_remote_size)(word, int*);
  int (*topo_test)(word, int*);
  int (*cartdim_get)(word, int*);
  int (*graph_neighbors_count)(word, int, int*);
  int (*dist_graph_neighbors_count)(word, int*, int*, int*);
  int (*query_thread)(int*);
  int (*bcast)(void*, int, word, int, word);
  int (*comm_get_parent)(word*);
  int (*comm_create_keyval)(attribute_copier, attribute_deleter, int*, void*);
  int (*comm_free_keyval)(int*);
  int (*comm_set_attr)(word, int, void*);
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

extern struct mpi mpi;

/* What the name would mean without this library: another tool's function, or MPI's, or NULL. `caller` leads
 * to an MPI that was loaded privately; with NULL, no library is opened to look for one. */
void* find_next(const char* name, void* caller);

/* As find_next, for a function that has been called and so must exist. Ends the process if there is none. */
any_call find_behind(const char* name, void* caller);

bool has_mpi_started(void* caller);

/* Fills in `mpi`. Returns false, and tells the user, if the MPI is of an unknown family. */
bool find_mpi(void* caller);

/* ledger.c */
extern struct ledger* ledger;

/* Returns false if there is no memory for it. */
bool open_ledger(uint64_t key, int rank, bool calls_overlap);

/* The descriptor through which the helper can map it, or -1. */
int ledgers_file(void);
void close_ledgers_file(void);

/* The first fate stands. */
void note_fate(enum ledger_fate fate, int abort_code);
void await_report_of_abort(void);

/* payload.c */
enum ledger_bytes meaning_of_bytes(unsigned function);

/* stalls.c */
double measure_tick_ns(void);

/* tally.c */
struct totals {
  int64_t time_ns, mpi_ns;
  uint64_t calls;
};

bool prepare_counting(void);
void start_counting(void);

/* For a rank whose fate has been noted. */
struct totals totals_of_all_threads(void);

/* call_site.c */
enum evidence { NOT_PASSED, UNCERTAIN, PASSED };

/* Whether the code that returns to `caller` has set its second argument, which is `second`, and if asked, its
 * third. */
enum evidence judge_call(const void* caller, word second, bool needs_third);

/* Reads through the kernel, since the address may be no pointer at all. Returns how many bytes could be read.
 */
size_t read_memory(void* to, word address, size_t count);

/* regions.c */

/* What libhwtap says of the calling thread's marks. All are NULL if marks are not followed. */
extern struct marks {
  void* const* (*writer_place)(void);       /* its writer is NULL until its first mark */
  const uint32_t* (*innermost_place)(void); /* of the number of its innermost region, once it has a writer */
  size_t (*path)(char* text, size_t room);  /* of that region, as the ledger has paths. Returns the length */
} marks;

void start_regions(const char* marks_directory);

/* `name` and `most_bytes` may be whatever was left in a register. With `has_length`, the caller would have
 * passed both. */
void take_pcontrol(int level, word name, word most_bytes, const void* caller, bool has_length);

/* helper.c. After a failure, the helper is gone for good, and each of these returns at once. */
enum { PATIENCE_SECONDS = 20 };
void start_helper(int rank, const char* identity);
void send_to_helper(const void* bytes, size_t count);
char* receive_from_helper(int patience_seconds, size_t* count); /* to be freed; NULL for nothing */
void end_helper(int patience_seconds);

/* watch.c */
void tell_watcher_of_start(void);

/* finalize.c */

/* Has `hook` called within MPI_Finalize, after the program's own callbacks. */
bool hook_finalize(void (*hook)(void));
void note_finalizing(void);

/* Each creates a key as `behind` does, and sees to it that a failure of its callback is noticed. */
int create_key_from_c(any_call behind, PARAMETERS);
int create_key_from_fortran(any_call behind, PARAMETERS);

/* job.c */
void start_job(void* caller);
void note_spawn(void);

#pragma GCC visibility pop

#endif
