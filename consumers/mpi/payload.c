/* How many bytes a call moved, from its arguments. It looks only at those that the standard makes significant
 * on this rank, and only once the call has succeeded, so it never hands MPI a handle that is no handle. */
#include "parts.h"

#include <string.h>

#include "payload.h"

/* NOLINTBEGIN(performance-no-int-to-ptr) */

static const char* const kForms[FUNCTION_COUNT] = {
#define TIMED(Name, name, form) [ID_##name] = (form),
#define LARGE TIMED
#include "timed_calls.inc"
};

/* Where each argument is that the form has a letter for, or -1. */
struct places {
  int count, type, peer, communicator, status, roots_count, roots_type, error;
  char count_letter, type_letter, communicator_letter, roots_letter;
};

static struct places all_places[FUNCTION_COUNT];

static int place_of(const char* form, const char* letters, char* letter) {
  const char* found = strpbrk(form, letters);
  if (found != NULL && letter != NULL) *letter = *found;
  return (int)(found == NULL ? -1 : found - form);
}

__attribute__((constructor)) static void read_forms(void) {
  for (unsigned id = 1; id < FUNCTION_COUNT; ++id) {
    const char* form = kForms[id] != NULL ? kForms[id] : "";
    struct places* places = &all_places[id];
    places->count = place_of(form, "cbC", &places->count_letter);
    places->type = place_of(form, "tT", &places->type_letter);
    places->peer = place_of(form, "p", NULL);
    places->communicator = place_of(form, "mPMN", &places->communicator_letter);
    places->status = place_of(form, "s", NULL);
    places->roots_count = place_of(form, "rR", &places->roots_letter);
    places->roots_type = place_of(form, "u", NULL);
    places->error = (int)strlen(form);
  }
}

enum ledger_bytes meaning_of_bytes(unsigned function) {
  const struct places* places = &all_places[function];
  if (places->type < 0) return LEDGER_NO_BYTES;
  const bool is_bound = places->count_letter == 'b' && (places->status < 0 || mpi.family == OTHER_FAMILY);
  return is_bound ? LEDGER_BYTES_AT_MOST : LEDGER_BYTES_MOVED;
}

/* One call's arguments, as C or Fortran passes them. */
struct call {
  const word* words;
  bool is_fortran, is_large;
};

static int64_t item_of(const struct call* call, int place, int index) {
  const word list = call->words[place];
  return call->is_large ? ((const int64_t*)list)[index] : ((const int*)list)[index];
}

static int64_t count_at(const struct call* call, int place) {
  if (call->is_fortran) return item_of(call, place, 0);
  return call->is_large ? (int64_t)call->words[place] : (int)call->words[place];
}

static int integer_at(const struct call* call, int place) {
  return call->is_fortran ? *(const int*)call->words[place] : (int)call->words[place];
}

static word from_fortran(word (*convert)(int), int handle) {
  return convert != NULL ? convert(handle) : (word)(unsigned)handle;
}

static word type_in_list(const struct call* call, int place, int index) {
  const word list = call->words[place];
  if (call->is_fortran) return from_fortran(mpi.type_f2c, ((const int*)list)[index]);
  return mpi.handle_bytes == sizeof(word) ? ((const word*)list)[index] : ((const unsigned*)list)[index];
}

static word type_at(const struct call* call, int place) {
  return call->is_fortran ? type_in_list(call, place, 0) : call->words[place];
}

static word communicator_at(const struct call* call, int place) {
  return call->is_fortran ? from_fortran(mpi.comm_f2c, integer_at(call, place)) : call->words[place];
}

static int answer_of(int (*ask)(word, int*), word communicator) {
  int answer = 0;
  ask(communicator, &answer);
  return answer;
}

/* Those that the rank sends to. A Cartesian one at an edge counts as if it had them all. */
static int neighbours_in(word communicator) {
  const int topology = answer_of(mpi.topo_test, communicator);
  int count = 0;
  if (topology == mpi.cartesian) return 2 * answer_of(mpi.cartdim_get, communicator);
  if (topology == mpi.graph) {
    mpi.graph_neighbors_count(communicator, answer_of(mpi.comm_rank, communicator), &count);
  } else {
    mpi.dist_graph_neighbors_count(communicator, &(int){0}, &count, &(int){0});
  }
  return count;
}

/* For how many ranks the call has a block of data. */
static int blocks_of(const struct call* call, const struct places* places) {
  if (places->communicator < 0 || places->communicator_letter == 'm') return 1;
  const word communicator = communicator_at(call, places->communicator);
  if (places->communicator_letter == 'N') return neighbours_in(communicator);
  const bool is_remote = places->communicator_letter == 'P' && answer_of(mpi.comm_test_inter, communicator);
  return answer_of(is_remote ? mpi.comm_remote_size : mpi.comm_size, communicator);
}

static int64_t bytes_of_blocks(const struct call* call, const struct places* places) {
  const int blocks = blocks_of(call, places);
  int64_t count = 0;
  int64_t bytes = 0;
  if (places->count_letter != 'C') count = blocks * (places->count < 0 ? 1 : count_at(call, places->count));
  for (int i = 0; places->count_letter == 'C' && i < blocks; ++i) {
    const int64_t items = item_of(call, places->count, i);
    if (places->type_letter == 't') count += items;
    if (places->type_letter == 'T' && items > 0)
      bytes += bytes_of(items, type_in_list(call, places->type, i));
  }
  return count > 0 ? bytes_of(count, type_at(call, places->type)) : bytes;
}

/* A root may pass MPI_IN_PLACE, so its own block is taken from the arguments that it has for every rank's. */
static int64_t bytes_of_own_block(const struct call* call, const struct places* places) {
  const word communicator = communicator_at(call, places->communicator);
  const int rank = answer_of(mpi.comm_rank, communicator);
  const int root = places->peer < 0 ? rank : integer_at(call, places->peer);
  if (root < 0) return 0;
  if (root != rank || answer_of(mpi.comm_test_inter, communicator)) return bytes_of_blocks(call, places);
  const int64_t count = places->roots_letter == 'R' ? item_of(call, places->roots_count, rank)
                                                    : count_at(call, places->roots_count);
  return count > 0 ? bytes_of(count, type_at(call, places->roots_type)) : 0;
}

void keep_status(unsigned function, enum binding binding, word* words, struct status* room) {
  const int place = all_places[function].status;
  if (place < 0 || mpi.family == OTHER_FAMILY) return;
  bool is_ignored = binding < FORTRAN && words[place] == mpi.no_status;
  for (int i = 0; binding >= FORTRAN && i < 2; ++i)
    is_ignored |= mpi.no_fortran_status[i] != NULL && words[place] == *mpi.no_fortran_status[i];
  if (is_ignored) words[place] = (word)room;
}

int64_t payload_of(unsigned function, enum binding binding, const word* words, int status) {
  const struct places* places = &all_places[function];
  const struct call call = {words, binding >= FORTRAN, binding == C_LARGE || binding == FORTRAN_LARGE};
  if (places->type < 0) return NO_BYTES;
  /* mpi_f08 lets a program leave the argument for errors out. */
  if (call.is_fortran) status = words[places->error] == 0 ? 0 : integer_at(&call, places->error);
  if (status != 0) return NO_BYTES;
  if (places->status >= 0 && mpi.family != OTHER_FAMILY) return bytes_received(words[places->status]);
  if (places->roots_count >= 0) return bytes_of_own_block(&call, places);
  if (places->peer >= 0 && integer_at(&call, places->peer) == mpi.no_rank) return NO_BYTES;
  return bytes_of_blocks(&call, places);
}

/* NOLINTEND(performance-no-int-to-ptr) */
