// Rank 0 leaves two calls through its error handler, and then makes three that count: one here, and two in
// callbacks of MPI_Finalize's, for which rank 1 waits. With an argument, rank 0's last callback fails.
#include <mpi.h>

#include <csetjmp>
#include <cstdio>

namespace {

std::jmp_buf escape;
int last_status = MPI_SUCCESS;

// NOLINTBEGIN(cert-dcl50-cpp,cert-err52-cpp): this is what such programs do
void throw_out(MPI_Comm*, int* code, ...) { throw *code; }
void jump_out(MPI_Comm*, int*, ...) { std::longjmp(escape, 1); }

void fail_through(MPI_Comm_errhandler_function* function) {
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_dup(MPI_COMM_SELF, &own);
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(own, handler);
  try {
    if (setjmp(escape) == 0) MPI_Send(&last_status, 1, MPI_INT, 99, 0, own);
  } catch (int) {
    std::puts("caught");
  }
}
// NOLINTEND(cert-dcl50-cpp,cert-err52-cpp)

int send_word(MPI_Comm, int, void* status, void*) {
  MPI_Ssend(status, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return *static_cast<int*>(status);
}

int receive_word(MPI_Comm, int, void*, void*) {
  int word = 0;
  return MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void at_finalize(MPI_Comm_delete_attr_function* function, int* value) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, value);
  MPI_Comm_free_keyval(&key);
}

}  // namespace

int main(int argc, char** argv) {
  static int success = MPI_SUCCESS;
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) last_status = MPI_ERR_OTHER;
  if (rank == 0) {
    fail_through(throw_out);
    fail_through(jump_out);
    at_finalize(send_word, &last_status);
    at_finalize(send_word, &success);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    receive_word(MPI_COMM_SELF, 0, nullptr, nullptr);
    at_finalize(receive_word, nullptr);
  }
  return MPI_Finalize();
}
