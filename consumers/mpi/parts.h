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
  bool is_open_mpi;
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

/* What the name would mean without this library: another tool's function, or MPI's, or NULL. `caller` leads
 * to an MPI that was loaded privately; with NULL, no library is opened to look for one. */
void* find_next(const char* name, void* caller);

/* As find_next, for a function that has been called and so must exist. Ends the process if there is none. */
any_call find_behind(const char* name, void* caller);

bool has_mpi_started(void* caller);

/* Returns false, and tells the user, if the MPI is of an unknown family. */
bool find_mpi(struct mpi* mpi, void* caller);

/* tally.c */
struct tally {
  int64_t time_ns;
  uint64_t calls;
};

void start_timing(void);
struct tally tally_of_all_threads(void);

/* call_site.c */
enum evidence { NOT_PASSED, UNCERTAIN, PASSED };

/* Whether the code that returns to `caller` has set its second argument, which is `second`, and if asked, its
 * third. */
enum evidence judge_call(const void* caller, word second, bool needs_third);

/* Reads through the kernel, since the address may be no pointer at all. Returns how many bytes could be read.
 */
size_t read_memory(void* to, word address, size_t count);

/* regions.c */
extern void (*add_wait_to_region)(int64_t time_ns);
void start_regions(const char* marks_directory);

/* `name` and `most_bytes` may be whatever was left in a register. With `has_length`, the caller would have
 * passed both. */
void take_pcontrol(int level, word name, word most_bytes, const void* caller, bool has_length);

/* helper.c. After a failure, the helper is gone for good, and each of these returns at once. */
void start_helper(int rank, int size);
void send_to_helper(const void* bytes, size_t count);
char* receive_from_helper(int patience_seconds, size_t* count); /* to be freed; NULL for nothing */
void end_helper(int patience_seconds);

/* watch.c */
void tell_watcher_of_start(void);

/* finalize.c */

/* Has `hook` called within MPI_Finalize, after the program's own callbacks. */
bool hook_finalize(const struct mpi* mpi, void (*hook)(void));
void note_finalizing(void);

/* Each creates a key as `behind` does, and sees to it that a failure of its callback is noticed. */
int create_key_from_c(any_call behind, PARAMETERS);
int create_key_from_fortran(any_call behind, PARAMETERS);

/* job.c */
void start_job(void* caller);
void note_spawn(void);

#pragma GCC visibility pop

#endif
