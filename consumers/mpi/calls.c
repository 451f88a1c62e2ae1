/* The wrappers. Each goes on to the next function of its own name, which may be another tool's. Fortran's
 * bindings may go straight to PMPI, so each has its own. exports.c says why PMPI's names are here. */
#include "parts.h"

#include <stdatomic.h>

#include "payload.h"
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
  uint16_t function;
  uint8_t binding;
  _Atomic any_call found;
};

static FAST_THREAD_LOCAL struct timed_wrapper* entered;

/* The function that a Fortran wrapper is timing. MPICH's bindings call C's, which need not time it again. */
static FAST_THREAD_LOCAL unsigned timed_in_fortran;

/* NULL if the call is not to be timed. */
static inline struct tally* tally_for(unsigned function) {
  if (__builtin_expect(timed_in_fortran == function, 0)) {
    timed_in_fortran = 0;
    return NULL;
  }
  return __builtin_expect(own_tally != NULL, 1) ? own_tally : take_tally();
}

__attribute__((noinline)) static int time_any(PARAMETERS) {
  struct timed_wrapper* wrapper = entered;
  const any_call behind = behind_of(&wrapper->found, wrapper->name, __builtin_return_address(0));
  const unsigned function = wrapper->function;
  const bool is_fortran = wrapper->binding >= FORTRAN;
  if (is_fortran) timed_in_fortran = 0;
  struct tally* tally = tally_for(function);
  if (tally == NULL) return behind(ARGUMENTS);
  word all[] = {ARGUMENTS};
  struct status room;
  keep_status(function, wrapper->binding, all, &room);
  const struct timing start = begin_call(tally, function);
  if (is_fortran) timed_in_fortran = function;
  const int status = behind(all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9],
                            all[10], all[11], all[12], all[13]);
  if (is_fortran) timed_in_fortran = 0;
  end_call(tally, function, start, payload_of(function, wrapper->binding, all, status));
  return status;
}

/* C's calls from one rank to another, and its waits for them, are what programs make by the million. None has
 * more than seven arguments, and these know where theirs are. */
#define FEW_PARAMETERS word a, word b, word c, word d, word e, word f, word g
#define TIME_QUICKLY(how, before, bytes)                                                \
  __attribute__((noinline)) static int how(FEW_PARAMETERS) {                            \
    struct timed_wrapper* wrapper = entered;                                            \
    int (*behind)(FEW_PARAMETERS) = (int (*)(FEW_PARAMETERS))(void (*)(void))behind_of( \
        &wrapper->found, wrapper->name, __builtin_return_address(0));                   \
    const unsigned function = wrapper->function;                                        \
    struct tally* tally = tally_for(function);                                          \
    if (tally == NULL) return behind(a, b, c, d, e, f, g);                              \
    before;                                                                             \
    const struct timing start = begin_call(tally, function);                            \
    const int status = behind(a, b, c, d, e, f, g);                                     \
    end_call(tally, function, start, status == 0 ? (bytes) : NO_BYTES);                 \
    return status;                                                                      \
  }

TIME_QUICKLY(time_wait, (void)0, NO_BYTES)
TIME_QUICKLY(time_send, (void)0, (int)d == mpi.no_rank ? NO_BYTES : bytes_of((int)b, c))
TIME_QUICKLY(time_post, (void)0, bytes_of((int)b, c))
TIME_QUICKLY(time_receive, struct status room;
             if (g == mpi.no_status && mpi.family != OTHER_FAMILY) g = (word)&room,
             mpi.family != OTHER_FAMILY ? bytes_received(g) : bytes_of((int)b, c))

/* The function and the binding are constants, so each wrapper is left with one jump. */
static inline __attribute__((always_inline)) int time_call(unsigned function, enum binding binding,
                                                           PARAMETERS) {
  switch (binding == C_PLAIN ? function : 0) {
    case ID_send:
    case ID_isend:
      return time_send(a, b, c, d, e, f, g);
    case ID_recv:
      return time_receive(a, b, c, d, e, f, g);
    case ID_irecv:
      return time_post(a, b, c, d, e, f, g);
    case ID_wait:
    case ID_waitall:
    case ID_waitany:
    case ID_test:
    case ID_testall:
    case ID_testany:
    case ID_iprobe:
      return time_wait(a, b, c, d, e, f, g);
    default:
      return time_any(ARGUMENTS);
  }
}

#define TIME(symbol, name, binding)                                      \
  EXPORTED int symbol(PARAMETERS) {                                      \
    static struct timed_wrapper wrapper = {#symbol, ID_##name, binding}; \
    entered = &wrapper;                                                  \
    return time_call(ID_##name, binding, ARGUMENTS);                     \
  }

#define TIME_C(Name, name, binding) TIME(MPI_##Name, name, binding) TIME(PMPI_##Name, name, binding)
#define TIME_FORTRAN(name, suffix, binding) TIME(mpi_##name##suffix, name, binding)

#define TIMED(Name, name, form) \
  TIME_C(Name, name, C_PLAIN)   \
  TIME_FORTRAN(name, _, FORTRAN) TIME_FORTRAN(name, _f08_, FORTRAN) TIME_FORTRAN(name, _f08ts_, FORTRAN)

#define LARGE(Name, name, form)   \
  TIMED(Name, name, form)         \
  TIME_C(Name##_c, name, C_LARGE) \
  TIME_FORTRAN(name, _c_f08_, FORTRAN_LARGE) TIME_FORTRAN(name, _c_f08ts_, FORTRAN_LARGE)

#include "timed_calls.inc"

/* MPICH 4.0's spelling of mpi_f08's forms for large counts. The others call C's, and are timed there. */
TIME_FORTRAN(buffer_detach, _f08_large_, FORTRAN_LARGE)
TIME_FORTRAN(win_allocate, _f08_large_, FORTRAN_LARGE)
TIME_FORTRAN(win_allocate_shared, _f08_large_, FORTRAN_LARGE)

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

/* `is_fortran` as for the other calls: MPICH's binding goes on to C's. */
static int spawn(unsigned function, bool is_fortran, any_call behind, PARAMETERS) {
  note_spawn();
  struct tally* tally = tally_for(function);
  if (tally == NULL) return behind(ARGUMENTS);
  const struct timing start = begin_call(tally, function);
  timed_in_fortran = is_fortran ? function : 0;
  const int status = behind(ARGUMENTS);
  timed_in_fortran = 0;
  end_call(tally, function, start, NO_BYTES);
  return status;
}

#define WRAP_SPAWN(Name, name)                                    \
  WRAP_C(Name, return spawn(ID_##name, false, behind, ARGUMENTS)) \
  WRAP_FORTRAN(name, return spawn(ID_##name, true, behind, ARGUMENTS))

WRAP_SPAWN(Comm_spawn, comm_spawn)
WRAP_SPAWN(Comm_spawn_multiple, comm_spawn_multiple)

static int abort_job(enum ledger_fate fate, int code, any_call behind, PARAMETERS) {
  note_fate(fate, code);
  await_report_of_abort();
  return behind(ARGUMENTS);
}

WRAP_C(Abort, return abort_job(LEDGER_ABORTED, (int)b, behind, ARGUMENTS))
/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
WRAP_FORTRAN(abort, return abort_job(LEDGER_ABORTED, *(const int*)b, behind, ARGUMENTS))

/* An error that is fatal has the launcher kill every rank at once, and passes through no function of the
 * standard. These are each family's own. Open MPI's never returns. MPICH's does if the error is not fatal. */
WRAP(ompi_mpi_abort, return abort_job(LEDGER_FAILED, (int)b, behind, ARGUMENTS))

static int handle_error(any_call behind, PARAMETERS) {
  if (ledger != NULL) LEDGER_STORE(ledger->error_began, ledger_ticks());
  const int status = behind(ARGUMENTS);
  if (ledger != NULL) LEDGER_STORE(ledger->error_began, 0);
  return status;
}

WRAP(MPIR_Err_return_comm, return handle_error(behind, ARGUMENTS))
WRAP(MPIR_Err_return_win, return handle_error(behind, ARGUMENTS))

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
