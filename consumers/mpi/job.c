/* The collectives, on communicators of our own. Every rank makes the same calls whatever has become of its
 * helper, so that no failure can hang the job. What the messages mean is in helper/helper.cpp. */
#include "parts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tally.h"

enum { SLOT_BYTES = 4096, START_ROUNDS = 5, BATCH_BYTES = 4 << 20 };

static bool running;
static word world, node, leaders;
static int rank, node_rank, node_size;
static char* slots;
static char host[65];
static int64_t start_cpu_ns;
static _Atomic bool has_spawned;

/* The rank's CPU time, with that of the children that it has waited for. */
static int64_t cpu_ns(void) {
  struct rusage children = {0};
  getrusage(RUSAGE_CHILDREN, &children);
  return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
         (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000 +
         (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000;
}

static bool all_agree(bool mine, word communicator) {
  word those_like_me = 0;
  int size = 0;
  int like_me = -1;
  if (mpi.comm_split(communicator, mine, 0, &those_like_me) != 0) return false;
  mpi.comm_size(communicator, &size);
  mpi.comm_size(those_like_me, &like_me);
  mpi.comm_free(&those_like_me);
  return mine && like_me == size;
}

/* Containers that MPI takes for one node are several if they have names of their own. */
static bool make_communicators(void) {
  gethostname(host, sizeof host - 1);
  unsigned hash = 0;
  for (const char* c = host; *c != '\0'; ++c) hash = hash * 131 + (unsigned char)*c;
  word machine = 0;
  return mpi.comm_rank(mpi.world, &rank) == 0 && mpi.comm_split(mpi.world, 0, rank, &world) == 0 &&
         mpi.comm_set_errhandler(world, mpi.errors_return) == 0 &&
         mpi.comm_split_type(world, mpi.shared, rank, mpi.no_info, &machine) == 0 &&
         mpi.comm_split(machine, (int)(hash >> 1), rank, &node) == 0 && mpi.comm_free(&machine) == 0 &&
         mpi.comm_rank(node, &node_rank) == 0 && mpi.comm_size(node, &node_size) == 0 &&
         mpi.comm_split(world, node_rank != 0, rank, &leaders) == 0;
}

/* Each helper of the node gets what every rank had to say. */
static void share(const char* text) {
  char slot[SLOT_BYTES] = {0};
  if (text != NULL && strlen(text) < sizeof slot) (void)snprintf(slot, sizeof slot, "%s", text);
  mpi.allgather(slot, SLOT_BYTES, mpi.byte, slots, SLOT_BYTES, mpi.byte, node);
  send_to_helper(slots, (size_t)node_size * SLOT_BYTES);
}

/* A spawned job may inherit this library and its options. Its report would then overwrite its parent's. */
static bool was_spawned(void) {
  word parent = mpi.no_communicator;
  mpi.comm_get_parent(&parent);
  if (parent == mpi.no_communicator) return false;
  if (mpi.comm_rank(mpi.world, &rank) == 0 && rank == 0)
    say("processes that MPI_Comm_spawn has started run unwatched");
  return true;
}

void note_spawn(void) { has_spawned = true; }

/* Gathers a few nodes at a time, so that the root holds one batch and three numbers for each node. */
static void gather_in_batches(const char* summary, int bytes, int* sizes, int nodes) {
  int* counts = sizes + nodes;
  int* places = counts + nodes;
  int own = 0;
  int room = BATCH_BYTES;
  mpi.comm_rank(leaders, &own);
  mpi.allgather(&bytes, sizeof bytes, mpi.byte, sizes, sizeof bytes, mpi.byte, leaders);
  for (int i = 0; i < nodes; ++i) room = sizes[i] > room ? sizes[i] : room;
  char* batch = own == 0 ? malloc((size_t)room) : NULL;
  const bool has_room = all_agree(own != 0 || batch != NULL, leaders);
  for (int first = 0, end = 0; has_room && first < nodes; first = end) {
    for (int used = 0; end < nodes && sizes[end] <= room - used; used += sizes[end++]) {
      counts[end] = sizes[end];
      places[end] = used;
    }
    mpi.gatherv(summary, counts[own], mpi.byte, batch, counts, places, mpi.byte, 0, leaders);
    for (int i = first; i < end; counts[i++] = 0) {
      if (batch != NULL) send_to_helper(batch + places[i], (size_t)sizes[i]);
    }
  }
  if (batch != NULL && has_room) send_to_helper("", 0);
  free(batch);
}

static void gather_summaries(void) {
  size_t bytes = 0;
  char* summary = receive_from_helper(PATIENCE_SECONDS, &bytes);
  if (summary == NULL) {
    /* A bare host name says that this node has failed. An empty message would end the list of nodes. */
    if (host[0] == '\0') host[0] = '?';
    bytes = strlen(host);
    if (rank == 0) say("the helper of rank 0 has failed, so there is no report");
  }
  int nodes = 0;
  mpi.comm_size(leaders, &nodes);
  int* numbers = calloc(3 * (size_t)nodes, sizeof(int));
  if (all_agree(numbers != NULL, leaders) && numbers != NULL)
    gather_in_batches(summary != NULL ? summary : host, (int)bytes, numbers, nodes);
  free(numbers);
  free(summary);
}

static void finish_job(void) {
  if (!running) return;
  running = false;
  /* Waiting here for the slowest rank is time in MPI, as it would be within MPI_Finalize. */
  struct tally* tally = own_tally != NULL ? own_tally : take_tally();
  const struct timing arrival = tally != NULL ? begin_call(tally, ID_finalize) : (struct timing){0};
  mpi.barrier(world);
  if (tally != NULL) end_call(tally, ID_finalize, arrival, NO_BYTES);
  note_fate(LEDGER_FINALIZED, 0);
  const struct totals totals = totals_of_all_threads();
  char text[128];
  (void)snprintf(text, sizeof text, "%d %lld %lld %llu %lld %d", rank, (long long)totals.time_ns,
                 (long long)totals.mpi_ns, (unsigned long long)(totals.calls - (tally != NULL)),
                 (long long)(cpu_ns() - start_cpu_ns), (int)has_spawned);
  share(text);
  if (node_rank == 0) gather_summaries();
  /* The node's first helper reads the others' engines until now. */
  mpi.barrier(node);
  end_helper(rank == 0 ? 10 * PATIENCE_SECONDS : 5);
  free(slots);
  mpi.comm_free(&leaders);
  mpi.comm_free(&node);
  mpi.comm_free(&world);
}

/* Rank 0 draws it. It tells this job's files and processes from those of any other. */
static uint64_t agree_on_key(void) {
  uint64_t key = 0;
  if (getentropy(&key, sizeof key) != 0) key = ledger_ticks();
  key |= 1;
  mpi.bcast(&key, sizeof key, mpi.byte, 0, world);
  return key;
}

static void introduce_to_helper(uint64_t key) {
  int size = 0;
  int nodes = 0;
  int node_number = 0;
  mpi.comm_size(world, &size);
  mpi.comm_size(leaders, &nodes);
  mpi.comm_rank(leaders, &node_number);
  char identity[160];
  (void)snprintf(identity, sizeof identity, "%d %d %d " HWTAP_MPI_PROTOCOL " %llu %d %d %d", rank, size,
                 (int)getpid(), (unsigned long long)key, node_number, nodes, ledgers_file());
  start_helper(rank, identity);
}

void start_job(void* caller) {
  static bool tried;
  if (tried || !has_mpi_started(caller)) return;
  tried = true;
  tell_watcher_of_start();
  if (!find_mpi(caller) || was_spawned() || !make_communicators()) return;
  const uint64_t key = agree_on_key();
  int thread_level = 0;
  mpi.query_thread(&thread_level);
  slots = calloc((size_t)node_size, SLOT_BYTES);
  const bool is_ready = slots != NULL && open_ledger(key, rank, thread_level == mpi.thread_multiple) &&
                        prepare_counting() && hook_finalize(finish_job);
  if (!all_agree(is_ready, world) || slots == NULL) return close_ledgers_file();
  introduce_to_helper(key);
  for (int round = 0; round < START_ROUNDS; ++round) {
    /* No node begins its ranks' accounts while they would still spin here, waiting for a slower one. */
    if (round == START_ROUNDS - 1) {
      mpi.barrier(world);
      send_to_helper("", 0);
    }
    size_t count = 0;
    char* said = receive_from_helper(PATIENCE_SECONDS, &count);
    share(said);
    free(said);
  }
  close_ledgers_file();
  start_regions(slots);
  mpi.barrier(world);
  start_cpu_ns = cpu_ns();
  start_counting();
  running = true;
}
