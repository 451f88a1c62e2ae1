/* With "spawn" and a command, it starts that and hears from it. With no argument it uses a session alone. */
#include <mpi.h>
#include <stdio.h>

static int spawn(int argc, char** argv) {
  MPI_Comm other = MPI_COMM_NULL;
  int rank = 0;
  int word = 7;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) {
    MPI_Send(&word, 1, MPI_INT, 0, 0, other);
  } else {
    MPI_Comm_spawn(argv[2], argv + 3, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    if (rank == 0) MPI_Recv(&rank, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    if (rank == word) puts("heard");
  }
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}

int main(int argc, char** argv) {
  if (argc > 1) return spawn(argc, argv);
#if MPI_VERSION >= 4
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm all = MPI_COMM_NULL;
  int rank = 0;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  MPI_Barrier(all);
  MPI_Comm_rank(all, &rank);
  if (rank == 0) puts("met");
  MPI_Comm_free(&all);
  MPI_Group_free(&group);
  return MPI_Session_finalize(&session);
#else
  return 1;
#endif
}
