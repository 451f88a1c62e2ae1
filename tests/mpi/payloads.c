/* Two ranks make one call each of many functions, with sizes that tests/system/mpi_functions_test.cpp knows.
 * Arguments that the standard says are ignored are rubbish. */
#include <mpi.h>
#include <stddef.h>

static char out[1 << 16];
static char in[1 << 16];

static void point_to_point(int rank) {
  MPI_Datatype three_doubles;
  MPI_Request requests[2];
  MPI_Type_vector(3, 1, 2, MPI_DOUBLE, &three_doubles);
  MPI_Type_commit(&three_doubles);
  MPI_Pcontrol(1, "pairs");
  if (rank == 0) MPI_Send(out, 1000, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Send(out, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Send(out, 7, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(in, 5000, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Recv(in, 5000, MPI_INT, 0, 0, MPI_COMM_WORLD, &(MPI_Status){0});
  MPI_Pcontrol(1, "inner");
  MPI_Irecv(in, 100, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, 2, three_doubles, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Type_free(&three_doubles);
  MPI_Waitall(2, requests, (MPI_Status[2]){0});
  MPI_Pcontrol(-1, "inner");
  MPI_Pcontrol(-1, "pairs");
  MPI_Sendrecv(out, 5, MPI_SHORT, 1 - rank, 0, in, 50, MPI_SHORT, 1 - rank, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  /* A call that fails has moved nothing, and its type must not be asked for its size. */
  MPI_Comm tolerant;
  MPI_Comm_dup(MPI_COMM_WORLD, &tolerant);
  MPI_Comm_set_errhandler(tolerant, MPI_ERRORS_RETURN);
  MPI_Ssend(out, 1, MPI_DATATYPE_NULL, 1 - rank, 0, tolerant);
}

static void collectives(int rank) {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Datatype none = MPI_DATATYPE_NULL;
  const int counts[] = {3, 5};
  const int places[] = {0, 64};
  const int own[] = {counts[rank], counts[rank]};
  MPI_Bcast(out, 11, MPI_INT, 1, world);
  MPI_Allreduce(MPI_IN_PLACE, in, 13, MPI_INT, MPI_SUM, world);
  MPI_Reduce(out, in, 17, MPI_INT, MPI_SUM, 0, world);
  if (rank == 0) MPI_Gather(MPI_IN_PLACE, 99, none, in, 2, MPI_INT, 0, world);
  if (rank == 1) MPI_Gather(out, 2, MPI_INT, NULL, 99, none, 0, world);
  if (rank == 0) MPI_Gatherv(out, 3, MPI_INT, NULL, NULL, NULL, none, 1, world);
  if (rank == 1) MPI_Gatherv(MPI_IN_PLACE, 99, none, in, counts, places, MPI_INT, 1, world);
  if (rank == 0) MPI_Scatter(out, 6, MPI_INT, MPI_IN_PLACE, 99, none, 0, world);
  if (rank == 1) MPI_Scatter(NULL, 99, none, in, 6, MPI_INT, 0, world);
  if (rank == 0) MPI_Scatterv(out, counts, places, MPI_DOUBLE, MPI_IN_PLACE, 99, none, 0, world);
  if (rank == 1) MPI_Scatterv(NULL, NULL, NULL, none, in, 5, MPI_DOUBLE, 0, world);
  MPI_Allgather(MPI_IN_PLACE, 99, none, in, 7, MPI_INT, world);
  MPI_Allgatherv(MPI_IN_PLACE, 99, none, in, counts, places, MPI_SHORT, world);
  MPI_Alltoall(MPI_IN_PLACE, 99, none, in, 9, MPI_INT, world);
  MPI_Alltoallv(out, own, places, MPI_INT, in, counts, places, MPI_INT, world);
  MPI_Datatype types[] = {MPI_CHAR, MPI_DOUBLE};
  MPI_Alltoallw(out, own, places, (MPI_Datatype[]){types[rank], types[rank]}, in, counts, places, types,
                world);
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, world);
  MPI_Request request;
  MPI_Iallreduce(out, in, 19, MPI_INT, MPI_SUM, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm ring;
  MPI_Cart_create(world, 1, (int[]){2}, (int[]){1}, 0, &ring);
  MPI_Neighbor_alltoall(out, 21, MPI_CHAR, in, 21, MPI_CHAR, ring);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  point_to_point(rank);
  collectives(rank);
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, (MPI_Offset)1000 * rank, out, 23, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Finalize();
}
