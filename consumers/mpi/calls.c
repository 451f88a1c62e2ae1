/* The wrappers. Fortran's bindings may go straight to PMPI, so each has its own, and only the outermost call
 * counts. */
#include "parts.h"

#include <stdatomic.h>

static __thread __attribute__((tls_model("initial-exec"))) bool inside;

static int timed(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  const uint64_t start = ticks();
  const int status = behind(ARGUMENTS);
  count_call((int64_t)(ticks() - start));
  return status;
}

static int starting(any_call behind, void* caller, PARAMETERS) {
  const int status = behind(ARGUMENTS);
  start_job(caller);
  return status;
}

static int finishing(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  finish_job();
  return behind(ARGUMENTS);
}

static int controlling_from_c(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  take_pcontrol((int)a, b, 256);
  return behind(ARGUMENTS);
}

/* The length of a string comes after the other arguments. */
static int controlling_from_fortran(any_call behind, void* caller, PARAMETERS) {
  (void)caller;
  take_pcontrol(*(const int*)a, b, (uint32_t)c); /* NOLINT(performance-no-int-to-ptr) */
  return behind(ARGUMENTS);
}

#define WRAP(name, name_behind, how)                                        \
  EXPORTED int name(PARAMETERS) {                                           \
    static _Atomic any_call found;                                          \
    void* caller = __builtin_return_address(0);                             \
    any_call behind = atomic_load_explicit(&found, memory_order_relaxed);   \
    if (behind == NULL) found = behind = find_behind(#name_behind, caller); \
    if (inside) return behind(ARGUMENTS);                                   \
    inside = true;                                                          \
    const int status = how(behind, caller, ARGUMENTS);                      \
    inside = false;                                                         \
    return status;                                                          \
  }

/* The profiling names of mpi_f08 differ between MPIs, so those go to the next function of their own name. */
#define WRAP_FORTRAN(name, how)                   \
  WRAP(mpi_##name##_, pmpi_##name##_, how)        \
  WRAP(mpi_##name##_f08_, mpi_##name##_f08_, how) \
  WRAP(mpi_##name##_f08ts_, mpi_##name##_f08ts_, how)

#define WRAP_ALL(Name, name, how) WRAP(MPI_##Name, PMPI_##Name, how) WRAP_FORTRAN(name, how)
#define TIMED(Name, name) WRAP_ALL(Name, name, timed)

#include "timed_calls.inc"

WRAP_ALL(Init, init, starting)
WRAP_ALL(Init_thread, init_thread, starting)
WRAP_ALL(Finalize, finalize, finishing)
WRAP(MPI_Pcontrol, PMPI_Pcontrol, controlling_from_c)
WRAP_FORTRAN(pcontrol, controlling_from_fortran)
