/* C cannot tell whether MPI_Pcontrol was given a name, but the caller's code can show it. Just before a call,
 * a compiler loads the registers of its arguments. One that is loaded there and not read has no other use,
 * and one that is not loaded between an earlier call and this one holds only what that call left behind.
 * Code that is read backwards can mislead, so this is evidence and no proof; regions.c weighs it. */
#include "parts.h"

#include <sys/uio.h>
#include <unistd.h>

#include "instructions.h"

size_t read_memory(void* to, word address, size_t count) {
  static _Atomic pid_t pid; /* a child of a rank may not call MPI */
  if (pid == 0) pid = getpid();
  /* process_vm_readv reads a piece whole or not at all, and the next page may be unmapped: hence two pieces.
   */
  const word to_page_end = 4096 - address % 4096;
  const word first = to_page_end < count ? to_page_end : count;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  const struct iovec from[] = {{(void*)address, first}, {(void*)(address + first), count - first}};
  const ssize_t read = process_vm_readv(pid, &(struct iovec){to, count}, 1, from, 2, 0);
  return read > 0 ? (size_t)read : 0;
}

enum { WINDOW_BYTES = 64, MOST_STEPS = 16 };

/* Read backwards, bytes can decode in several ways. A call is the safest reading, and then the longest, which
 * includes any prefix. */
static struct instruction decode_before(const uint8_t* end) {
  struct instruction best = {UNKNOWN};
  for (size_t length = STEP; length <= LONGEST; length += STEP) {
    const struct instruction one = decode(end - length);
    if (one.kind != UNKNOWN && one.length == length && (one.kind == CALL || best.kind != CALL)) best = one;
  }
  return best;
}

/* The call may be to a function that ends in a jump to MPI_Pcontrol, and whose registers are then its own.
 * True if the instruction at `address` leads here with nothing on the way but moves, whose registers it
 * collects. */
static bool leads_here(word address, uint32_t* loaded) {
  for (int step = 0; step < MOST_STEPS; ++step) {
    if (is_ours((void*)address)) return true; /* NOLINT(performance-no-int-to-ptr) */
    uint8_t code[2 * LONGEST] = {0};
    if (read_memory(code, address, sizeof code) == 0) return false;
    const struct instruction instruction = decode(code);
    if (instruction.kind == CALL && step > 0) return false;
    const word slot = linker_slot(code, address);
    if (slot != 0) {
      if (read_memory(&address, slot, sizeof address) != sizeof address) return false;
    } else if (instruction.kind == MOVE) {
      *loaded = (*loaded & ~instruction.read) | instruction.written;
      address += instruction.length;
    } else if (instruction.number != 0) {
      address += instruction.length + (word)instruction.number;
    } else {
      return false;
    }
  }
  return false;
}

static enum evidence judge_anew(const void* caller, word second, bool needs_third) {
  uint8_t code[WINDOW_BYTES + 2 * LONGEST] = {0};
  if (read_memory(code, (word)caller - WINDOW_BYTES, WINDOW_BYTES) != WINDOW_BYTES) return UNCERTAIN;
  const struct instruction call = decode_before(code + WINDOW_BYTES);
  uint32_t loaded = 0;
  if (call.kind != CALL || !leads_here((word)caller - call.length, &loaded)) return UNCERTAIN;
  const uint32_t wanted = SECOND_ARGUMENT | (needs_third ? THIRD_ARGUMENT : 0);
  uint32_t read_later = 0;
  for (const uint8_t* end = code + WINDOW_BYTES - call.length; (loaded & wanted) != wanted;) {
    if (end < code + LONGEST) return UNCERTAIN;
    const struct instruction instruction = decode_before(end);
    if (instruction.kind == CALL) return NOT_PASSED;
    if (instruction.kind != MOVE || (instruction.written & wanted & read_later & ~loaded) != 0)
      return UNCERTAIN;
    /* What looks like a constant may be the end of some other instruction. */
    if (instruction.written == SECOND_ARGUMENT && instruction.number != 0 &&
        (word)instruction.number != second)
      return UNCERTAIN;
    loaded |= instruction.written;
    read_later |= instruction.read;
    end -= instruction.length;
  }
  return PASSED;
}

/* Verdicts are cached, since one takes several system calls and a program has few such places. */
enum evidence judge_call(const void* caller, word second, bool needs_third) {
  enum { SLOTS = 2039, TRIED_SLOTS = 8 };
  /* Each slot has the caller's address, and the evidence in two bits below it. */
  static _Atomic uint64_t known[SLOTS + TRIED_SLOTS];
  _Atomic uint64_t* slot = &known[(word)caller % SLOTS];
  for (int tried = 1; tried < TRIED_SLOTS && *slot != 0 && *slot >> 2 != (word)caller; ++tried) ++slot;
  uint64_t verdict = *slot;
  if (verdict >> 2 != (word)caller)
    *slot = verdict = (uint64_t)(word)caller << 2 | judge_anew(caller, second, needs_third);
  return (enum evidence)(verdict & 3);
}
