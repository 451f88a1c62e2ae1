/* MPI_Pcontrol with names and without. Before each bare call, a register is left pointing at a secret. */
#include <hwtap/hwtap.h>
#include <mpi.h>
#include <stdio.h>

static void ignore(int first, const char* second) { (void)first, (void)second; }
static void (*volatile leave_in_register)(int, const char*) = ignore;

#define BARE(level, secret) (leave_in_register(0, secret), MPI_Pcontrol(level))

/* When optimized it ends in a jump, and so seems to be called from a place that does pass a second argument.
 */
__attribute__((noinline)) void end_bare(int unused, const char* secret) {
  (void)unused;
  BARE(-1, secret + 1);
}

/* A branch before the call hides from hwtap whether the register was set for it. */
static volatile int profiling = 1;
#define BARE_IF(level, secret) (leave_in_register(0, secret), profiling ? MPI_Pcontrol(level) : 0)

int main(int argc, char** argv) {
  const char* secrets[] = {argv[1], "a secret in the program"};
  char name[32];
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 2; ++i) {
    BARE(1, secrets[i]);
    BARE(1, secrets[i]);
    BARE(2, secrets[i]);
    BARE(0, secrets[i]);
    BARE(1, secrets[i]);
    BARE(-1, secrets[i]);
    BARE(1, secrets[i]);
    end_bare(i, argv[1]);
    BARE_IF(1, secrets[i]);
    BARE_IF(-1, secrets[i]);
  }
  /* To the machine, this is a bare call whose register the compiler has just used. */
  MPI_Pcontrol(1, argv[1]);
  MPI_Pcontrol(0);

  for (int i = 0; i < 4; ++i) {
    BARE(1, argv[1]);
    hwtap_region_begin("inner");
    if (i % 2 == 0) MPI_Barrier(MPI_COMM_WORLD);
    hwtap_region_end();
    (void)snprintf(name, sizeof name, "late %d", i % 2);
    MPI_Pcontrol(-1, name);
  }
  (void)snprintf(name, sizeof name, "made %d", argc);
  MPI_Pcontrol(1, name);
  BARE(1, argv[1]);
  MPI_Pcontrol(-1, "literal");
  MPI_Pcontrol(-1, name);
  return MPI_Finalize();
}
