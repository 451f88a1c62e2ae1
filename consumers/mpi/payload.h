/* The bytes of a call. What the wrappers of sends and receives need is inline, and the rest is in payload.c.
 */
#ifndef HWTAP_MPI_PAYLOAD_H
#define HWTAP_MPI_PAYLOAD_H

#include "parts.h"

#pragma GCC visibility push(hidden)

enum binding { C_PLAIN, C_LARGE, FORTRAN, FORTRAN_LARGE };

/* Room for a status, in either family and either language. */
struct status {
  uint64_t words[4];
};

/* If the call is a receive that ignores its status, gives it `room` instead. */
void keep_status(unsigned function, enum binding binding, word* words, struct status* room);

/* For a call that has returned `status`. NO_BYTES if it moves no data, or has failed. */
int64_t payload_of(unsigned function, enum binding binding, const word* words, int status);

static inline int64_t bytes_of(int64_t count, word type) {
  if (count <= 0) return 0;
  /* MPICH's handles of the basic types hold their sizes. */
  if (mpi.family == MPICH && (uint32_t)type >> 24 == 0x4c) return count * (int64_t)(type >> 8 & 0xff);
  int64_t size = 0;
  mpi.type_size_x(type, &size);
  return size > 0 ? count * size : 0;
}

/* The members are those of each family's mpi.h, and part of its binary interface. MPI_Get_count would cost
 * more than all the rest of a wrapper. */
static inline int64_t bytes_received(word status) {
  const uint32_t* members = (const uint32_t*)status; /* NOLINT(performance-no-int-to-ptr) */
  if (mpi.family == MPICH) return (int64_t)(members[0] | (uint64_t)(members[1] >> 1) << 32);
  uint64_t count;
  __builtin_memcpy(&count, &members[4], sizeof count);
  return (int64_t)count;
}

#pragma GCC visibility pop

#endif
