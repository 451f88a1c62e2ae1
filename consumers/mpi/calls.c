/* The wrappers. Each goes on to the next function of its own name, which may be another tool's. Fortran's
 * bindings may go straight to PMPI, so each has its own. exports.c says why PMPI's names are here. */
#include "parts.h"

#include "tally.h"

/* A wrapper's first call may be the first sign of an MPI that was loaded after this library. */
__attribute__((noinline)) static any_call first_call(const char* name, void* caller) {
  const any_call behind = find_behind(name, caller);
  settle_exports(caller);
  return behind;
}

static inline any_call behind_of(_Atomic any_call* found, const char* name, void* caller) {
  any_call behind = atomic_load_explicit(found, memory_order_relaxed);
  if (__builtin_expect(behind == NULL, 0)) *found = behind = first_call(name, caller);
  return behind;
}

/* There are over a thousand timed wrappers, so each only notes which it is, and jumps on with its arguments
 * in place. */
struct timed_wrapper {
  const char* name;
  const char* function; /* the same address for all the wrappers of one function */
  _Atomic any_call found;
};

static FAST_THREAD_LOCAL struct timed_wrapper* entered;

/* The function that a Fortran wrapper is timing. MPICH's bindings call C's, which need not time it again. */
static FAST_THREAD_LOCAL const char* timed_in_fortran;

__attribute__((noinline)) static int time_from_c(PARAMETERS) {
  struct timed_wrapper* wrapper = entered;
  const any_call behind = behind_of(&wrapper->found, wrapper->name, __builtin_return_address(0));
  if (__builtin_expect(timed_in_fortran == wrapper->function, 0)) {
    timed_in_fortran = NULL;
    return behind(ARGUMENTS);
  }
  const struct timing start = begin_call();
  const int status = behind(ARGUMENTS);
  end_call(start);
  return status;
}

__attribute__((noinline)) static int time_from_fortran(PARAMETERS) {
  struct timed_wrapper* wrapper = entered;
  const any_call behind = behind_of(&wrapper->found, wrapper->name, __builtin_return_address(0));
  const struct timing start = begin_call();
  timed_in_fortran = wrapper->function;
  const int status = behind(ARGUMENTS);
  timed_in_fortran = NULL;
  end_call(start);
  return status;
}

#define TIME(symbol, name, how)                                     \
  EXPORTED int symbol(PARAMETERS) {                                 \
    static struct timed_wrapper wrapper = {#symbol, &id_of_##name}; \
    entered = &wrapper;                                             \
    return how(ARGUMENTS);                                          \
  }

#define TIME_C(Name, name) TIME(MPI_##Name, name, time_from_c) TIME(PMPI_##Name, name, time_from_c)
#define TIME_FORTRAN(name, suffix) TIME(mpi_##name##suffix, name, time_from_fortran)

#define TIMED(Name, name)   \
  static char id_of_##name; \
  TIME_C(Name, name) TIME_FORTRAN(name, _) TIME_FORTRAN(name, _f08_) TIME_FORTRAN(name, _f08ts_)

#define LARGE(Name, name) \
  TIMED(Name, name) TIME_C(Name##_c, name) TIME_FORTRAN(name, _c_f08_) TIME_FORTRAN(name, _c_f08ts_)

#include "timed_calls.inc"

/* MPICH 4.0's spelling of mpi_f08's forms for large counts. The others call C's, and are timed there. */
TIME_FORTRAN(buffer_detach, _f08_large_)
TIME_FORTRAN(win_allocate, _f08_large_)
TIME_FORTRAN(win_allocate_shared, _f08_large_)

/* WRAP is for the few wrappers that do more than time a call. The body has the arguments, `behind` and
 * `caller`. */
#define WRAP(name, ...)                                       \
  EXPORTED int name(PARAMETERS) {                             \
    static _Atomic any_call found;                            \
    void* caller = __builtin_return_address(0);               \
    const any_call behind = behind_of(&found, #name, caller); \
    __VA_ARGS__;                                              \
  }

#define WRAP_C(Name, ...) WRAP(MPI_##Name, __VA_ARGS__) WRAP(PMPI_##Name, __VA_ARGS__)
#define WRAP_FORTRAN(name, ...) WRAP(mpi_##name##_, __VA_ARGS__) WRAP(mpi_##name##_f08_, __VA_ARGS__)
#define WRAP_ALL(Name, name, ...) WRAP_C(Name, __VA_ARGS__) WRAP_FORTRAN(name, __VA_ARGS__)

static int spawn(any_call behind, PARAMETERS) {
  note_spawn();
  const struct timing start = begin_call();
  const int status = behind(ARGUMENTS);
  end_call(start);
  return status;
}

WRAP_ALL(Comm_spawn, comm_spawn, return spawn(behind, ARGUMENTS))
WRAP_ALL(Comm_spawn_multiple, comm_spawn_multiple, return spawn(behind, ARGUMENTS))

/* The innermost wrapper of MPI_Init starts the job, so that its hook is older than any of another tool's. */
static int start(any_call behind, void* caller, PARAMETERS) {
  note_closed_streams();
  const int status = behind(ARGUMENTS);
  start_job(caller);
  return status;
}

WRAP_ALL(Init, init, return start(behind, caller, ARGUMENTS))
WRAP_ALL(Init_thread, init_thread, return start(behind, caller, ARGUMENTS))
WRAP_ALL(Finalize, finalize, note_finalizing(); return behind(ARGUMENTS))

WRAP_C(Comm_create_keyval, return create_key_from_c(behind, ARGUMENTS))
WRAP_C(Keyval_create, return create_key_from_c(behind, ARGUMENTS))
WRAP_FORTRAN(comm_create_keyval, return create_key_from_fortran(behind, ARGUMENTS))
WRAP(mpi_keyval_create_, return create_key_from_fortran(behind, ARGUMENTS))

/* MPI_Pcontrol takes any arguments, and another tool may read them, so those that are floating go on too. */
#define FLOATS double p, double q, double r, double s, double t, double u, double v, double w
#define FLOAT_ARGUMENTS p, q, r, s, t, u, v, w

static __thread bool controlling;

static void do_nothing(word first, word second, word third) { (void)first, (void)second, (void)third; }

static int control(int level, word most_bytes, bool has_length, any_call behind, void* caller, PARAMETERS,
                   FLOATS) {
  const bool is_outermost = !controlling;
  controlling = true;
  if (is_outermost) take_pcontrol(level, b, most_bytes, caller, has_length);
  const int status = ((int (*)(word, ...))(void (*)(void))behind)(ARGUMENTS, FLOAT_ARGUMENTS);
  controlling = !is_outermost;
  /* A pointer that stayed in its register would look like the same name, given again to the next call. */
  static void (*const volatile clear_registers)(word, word, word) = do_nothing;
  clear_registers(0, 0, 0);
  return status;
}

#define WRAP_CONTROL(name, level, most_bytes, has_length)                                              \
  EXPORTED int name(PARAMETERS, FLOATS) {                                                              \
    static _Atomic any_call found;                                                                     \
    void* caller = __builtin_return_address(0);                                                        \
    return control(level, most_bytes, has_length, behind_of(&found, #name, caller), caller, ARGUMENTS, \
                   FLOAT_ARGUMENTS);                                                                   \
  }

/* NOLINTBEGIN(performance-no-int-to-ptr) */
WRAP_CONTROL(MPI_Pcontrol, (int)a, 256, false)
WRAP_CONTROL(PMPI_Pcontrol, (int)a, 256, false)
/* Fortran passes the length of a string after the other arguments. mpi_f08 allows no name. */
WRAP_CONTROL(mpi_pcontrol_, *(const int*)a, (uint32_t)c, true)
WRAP_CONTROL(mpi_pcontrol_f08_, *(const int*)a, 0, false)
/* NOLINTEND(performance-no-int-to-ptr) */
