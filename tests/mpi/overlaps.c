/* Regions that do not nest. There is one barrier in each of those that are outermost. */
#include <hwtap/hwtap.h>
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Pcontrol(1, "a");
  MPI_Pcontrol(1, "%s");
  MPI_Pcontrol(-1, "%s");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Pcontrol(1, "größe");
  MPI_Pcontrol(-1, "a");
  MPI_Barrier(MPI_COMM_WORLD);
  hwtap_region_begin("own");
  MPI_Pcontrol(-1, "größe");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Pcontrol(1, "b");
  hwtap_region_end();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Pcontrol(-1, "b");
  return MPI_Finalize();
}
