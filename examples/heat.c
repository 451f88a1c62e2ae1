/* Heat spreading through a plate, whose rows are split among MPI ranks: heat [--uneven]
 *
 * With --uneven, rank 0 gets three times as many rows as any other, so the others wait for it. The program
 * knows nothing of hwtap. Its calls to MPI_Pcontrol, which MPI itself ignores, name two regions. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1200, COLUMNS = 1000, STEPS = 1000 };

typedef double Row[COLUMNS];

static int rank;
static int ranks;

static int first_row_of(int some_rank, int extra_shares_of_rank_0) {
  const int shares_before = some_rank == 0 ? 0 : some_rank + extra_shares_of_rank_0;
  return ROWS * shares_before / (ranks + extra_shares_of_rank_0);
}

/* plate[0] and plate[rows + 1] are copies of the neighbours' edges. */
static void exchange(Row* plate, int rows) {
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(plate[1], COLUMNS, MPI_DOUBLE, above, 0, plate[rows + 1], COLUMNS, MPI_DOUBLE, below, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(plate[rows], COLUMNS, MPI_DOUBLE, below, 0, plate[0], COLUMNS, MPI_DOUBLE, above, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void compute(Row* from, Row* to, int rows) {
  for (int y = 1; y <= rows; ++y) {
    for (int x = 1; x < COLUMNS - 1; ++x)
      to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int extra_shares = argc > 1 && strcmp(argv[1], "--uneven") == 0 ? 2 : 0;
  const int rows = first_row_of(rank + 1, extra_shares) - first_row_of(rank, extra_shares);

  /* Two copies of this rank's rows. The plate starts at 20 degrees, and its left edge is held at 100. */
  Row* const memory = malloc(2 * (size_t)(rows + 2) * sizeof(Row));
  if (memory == NULL) return MPI_Abort(MPI_COMM_WORLD, 1);
  for (int y = 0; y < 2 * (rows + 2); ++y) {
    for (int x = 0; x < COLUMNS; ++x) memory[y][x] = x == 0 ? 100 : 20;
  }
  Row* const plates[2] = {memory, memory + rows + 2};

  for (int step = 0; step < STEPS; ++step) {
    MPI_Pcontrol(1, "exchange");
    exchange(plates[step % 2], rows);
    MPI_Pcontrol(-1, "exchange");
    MPI_Pcontrol(1, "compute");
    compute(plates[step % 2], plates[(step + 1) % 2], rows);
    MPI_Pcontrol(-1, "compute");
  }

  if (rank == 0) printf("%.1f degrees near the hot edge\n", plates[STEPS % 2][rows][10]);
  free(memory);
  MPI_Finalize();
}
