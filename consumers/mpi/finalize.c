/* The hook that ends the job. MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the newest
 * first, and their callbacks may still communicate. Our collectives must follow them, so they hang on the
 * oldest. */
#include "parts.h"

#include <stdatomic.h>
#include <stdlib.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* A callback of the program's, which MPI reaches through one of ours. */
struct callback {
  int key;
  _Atomic word function;
  struct callback* next;
};

static struct callback* _Atomic callbacks;
static void (*at_finalize)(void);
static __thread bool finalizing; /* within MPI_Finalize, but not within a callback */
static int last_status;

static int copy_nothing(word communicator, int key, void* state, void* value, void* copy, int* copied) {
  (void)communicator, (void)key, (void)state, (void)value, (void)copy;
  *copied = 0;
  return 0;
}

/* MPICH takes the status of the last callback for that of all, and the last would have been the program's. */
static int finish(word communicator, int key, void* value, void* state) {
  (void)communicator, (void)key, (void)value, (void)state;
  at_finalize();
  return last_status;
}

bool hook_finalize(void (*hook)(void)) {
  int key = 0;
  at_finalize = hook;
  return mpi.comm_create_keyval(copy_nothing, finish, &key, NULL) == 0 &&
         mpi.comm_set_attr(mpi.self, key, NULL) == 0 && mpi.comm_free_keyval(&key) == 0;
}

void note_finalizing(void) { finalizing = true; }

static struct callback* callback_of(int key) {
  struct callback* callback = callbacks;
  while (callback != NULL && callback->key != key) callback = callback->next;
  return callback;
}

/* Open MPI calls no more callbacks once one has failed, and the other ranks would wait for ours for ever. */
static void note_status(bool was_finalizing, int status) {
  finalizing = was_finalizing;
  if (!finalizing) return;
  last_status = status;
  if (status != 0 && mpi.family == OPEN_MPI) at_finalize();
}

static int delete_from_c(word communicator, int key, void* value, void* state) {
  const bool was_finalizing = finalizing;
  finalizing = false;
  const int status = ((attribute_deleter)callback_of(key)->function)(communicator, key, value, state);
  note_status(was_finalizing, status);
  return status;
}

static void delete_from_fortran(void* communicator, int* key, void* value, void* state, int* status) {
  const bool was_finalizing = finalizing;
  finalizing = false;
  ((void (*)(void*, int*, void*, void*, int*))callback_of(*key)->function)(communicator, key, value, state,
                                                                           status);
  note_status(was_finalizing, *status);
}

/* In both languages the callback is the second argument, and the third receives the key. */
static int create_key(word stand_in, any_call behind, PARAMETERS) {
  static __thread bool inside; /* Fortran's binding may call C's */
  const word function = b;
  struct callback* fresh = inside || function == 0 || c == 0 ? NULL : malloc(sizeof *fresh);
  if (fresh == NULL) return behind(ARGUMENTS);
  b = stand_in;
  inside = true;
  const int status = behind(ARGUMENTS);
  inside = false;
  /* MPI uses the numbers of freed keys again. */
  struct callback* old = callback_of(*(int*)c);
  if (old != NULL) {
    old->function = function;
    free(fresh);
    return status;
  }
  *fresh = (struct callback){*(int*)c, function, callbacks};
  while (!atomic_compare_exchange_weak(&callbacks, &fresh->next, fresh)) continue;
  return status;
}

int create_key_from_c(any_call behind, PARAMETERS) {
  return create_key((word)delete_from_c, behind, ARGUMENTS);
}

int create_key_from_fortran(any_call behind, PARAMETERS) {
  return create_key((word)delete_from_fortran, behind, ARGUMENTS);
}

/* NOLINTEND(performance-no-int-to-ptr) */
