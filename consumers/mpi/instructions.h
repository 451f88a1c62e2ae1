/* As much of the machine's instructions as call_site.c needs: those that compilers put just before a call. */
#ifndef HWTAP_MPI_INSTRUCTIONS_H
#define HWTAP_MPI_INSTRUCTIONS_H

#include "parts.h"

#include <string.h>

struct instruction {
  enum { UNKNOWN, MOVE, CALL, JUMP } kind; /* a move is whatever goes on to the next instruction */
  size_t length;
  uint32_t written, read; /* a bit for each general register */
  int64_t number; /* a direct call's distance from its own end, or a constant that is moved; otherwise 0 */
};

/* Each architecture defines these two. linker_slot() gives the place of the address that an instruction calls
 * or jumps to, if that is filled in by the dynamic linker, and otherwise 0. */
static struct instruction decode(const uint8_t* code);
static word linker_slot(const uint8_t* code, word address);

static inline int32_t number_at(const uint8_t* code) {
  int32_t number = 0;
  memcpy(&number, code, sizeof number);
  return number;
}

#if defined(__x86_64__)

enum { SECOND_ARGUMENT = 1 << 6 /* rsi */, THIRD_ARGUMENT = 1 << 2 /* rdx */, LONGEST = 12, STEP = 1 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

static uint32_t register_bit(unsigned field, bool is_extended) {
  return 1U << ((field & 7) + (is_extended ? 8 : 0));
}

/* What a ModR/M byte, with the SIB byte and offset after it, refers to. */
struct operand {
  size_t length;
  uint32_t itself;     /* its register, unless it is in memory */
  uint32_t in_address; /* the registers that make its address */
};

static struct operand operand_at(const uint8_t* code, unsigned rex) {
  const unsigned mode = code[0] >> 6;
  if (mode == 3) return (struct operand){1, register_bit(code[0], rex & REX_B), 0};
  const size_t has_sib = (code[0] & 7) == 4;
  const unsigned base = code[has_sib] & 7;
  const uint32_t index = has_sib ? register_bit(code[1] >> 3, rex & REX_X) : 0;
  if (mode == 0 && base == 5) return (struct operand){1 + has_sib + 4, 0, index};
  const size_t offset_bytes = mode == 2 ? 4 : mode;
  return (struct operand){1 + has_sib + offset_bytes, 0, index | register_bit(base, rex & REX_B)};
}

/* SSE's moves and arithmetic, with which a compiler saves floating-point values across a call. */
static struct instruction decode_floating(const uint8_t* code) {
  static const uint8_t kOperations[] = {0x10, 0x11, 0x28, 0x29, 0x57, 0x58, 0x59, 0x5c, 0x5e, 0xef};
  size_t at = code[0] == 0x66 || code[0] == 0xf2 || code[0] == 0xf3;
  const unsigned rex = code[at] >> 4 == 4 ? code[at++] : 0;
  if (code[at] != 0x0f || memchr(kOperations, code[at + 1], sizeof kOperations) == NULL)
    return (struct instruction){UNKNOWN};
  const struct operand operand = operand_at(code + at + 2, rex);
  return (struct instruction){MOVE, at + 2 + operand.length, 0, operand.in_address};
}

static struct instruction decode(const uint8_t* code) {
  if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) return (struct instruction){MOVE, 4}; /* endbr64 */
  if ((code[0] == 0xe8 || code[0] == 0xe9) && (int8_t)code[4] >= -16 && (int8_t)code[4] < 16)
    return (struct instruction){code[0] == 0xe8 ? CALL : JUMP, 5, .number = number_at(code + 1)};
  if (code[0] == 0xb0) return (struct instruction){MOVE, 2, 1}; /* mov $N, %al */

  const unsigned rex = code[0] >> 4 == 4 ? code[0] : 0;
  const size_t head = rex != 0 ? 2 : 1;
  const unsigned operation = code[head - 1];
  if (operation >> 3 == 0xb8 >> 3 && (rex & REX_W) == 0) /* mov $N, register */
    return (struct instruction){MOVE, head + 4, register_bit(operation, rex & REX_B), 0,
                                (uint32_t)number_at(code + head)};
  const struct operand operand = operand_at(code + head, rex);
  const size_t length = head + operand.length;
  const unsigned variant = code[head] >> 3 & 7;
  const uint32_t other = register_bit(variant, rex & REX_R);
  struct instruction move = {MOVE, length, operand.itself, operand.in_address};
  if (operation == 0xff && variant == 2) return (struct instruction){CALL, length};
  if (operation == 0x89 || operation == 0x01 || operation == 0x29) { /* mov, add, sub */
    move.read |= other;
  } else if (operation == 0x8b || operation == 0x03 || operation == 0x2b || operation == 0x8d) {
    /* The same the other way, and lea. */
    move.written = other;
    move.read |= operand.itself;
  } else if (operation == 0x83 && (variant <= 1 || variant == 5)) { /* add, or, sub with a small constant */
    move.length += 1;
  } else if (operation == 0xc7 && variant == 0 && operand.itself == 0) { /* a constant to memory */
    move.length += 4;
  } else if (operation != 0x31 || other != operand.itself) { /* xor, to clear a register */
    return decode_floating(code);
  }
  /* Half a register holds no address that is not a constant. */
  return (move.written & SECOND_ARGUMENT) != 0 && (rex & REX_W) == 0 ? (struct instruction){UNKNOWN} : move;
}

static word linker_slot(const uint8_t* code, word address) {
  const size_t prefix = code[0] == 0xf2; /* bnd */
  const bool is_through_slot = code[prefix] == 0xff && (code[prefix + 1] == 0x15 || code[prefix + 1] == 0x25);
  return is_through_slot ? address + prefix + 6 + (word)number_at(code + prefix + 2) : 0;
}

#elif defined(__aarch64__)

enum { SECOND_ARGUMENT = 1 << 1, THIRD_ARGUMENT = 1 << 2, LONGEST = 4, STEP = 4 };

static struct instruction decode(const uint8_t* code) {
  const uint32_t bits = (uint32_t)number_at(code);
  const uint32_t target = 1U << (bits & 31);
  const uint32_t base = 1U << (bits >> 5 & 31);
  if ((bits & 0x7c000000) == 0x14000000) /* bl, b */
    return (struct instruction){bits >> 31 ? CALL : JUMP, 4, .number = ((int32_t)(bits << 6) >> 4) - 4};
  if ((bits & 0xfffffc1f) == 0xd63f0000) return (struct instruction){CALL, 4}; /* blr */
  if ((bits & 0x3f800000) == 0x12800000 || (bits & 0x9f000000) == 0x90000000)  /* movz, movn; adrp */
    return (struct instruction){MOVE, 4, target};
  if ((bits & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
    return (struct instruction){MOVE, 4, target, 1U << (bits >> 16 & 31)};
  if ((bits & 0xbf800000) == 0x91000000 || (bits & 0xffc00000) == 0xf9400000) /* add, sub; ldr */
    return (struct instruction){MOVE, 4, target, base};
  if ((bits & 0xbbc00000) == 0xb9000000) /* str */
    return (struct instruction){MOVE, 4, 0, target | base};
  return (struct instruction){UNKNOWN};
}

/* adrp x16, page; ldr x17, [x16, offset] */
static word linker_slot(const uint8_t* code, word address) {
  const uint32_t page = (uint32_t)number_at(code);
  const uint32_t load = (uint32_t)number_at(code + 4);
  if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return 0;
  const int64_t pages = (int32_t)((page << 8 & 0xffffe000) | (page >> 29 & 3) << 11) >> 11;
  return address / 4096 * 4096 + (word)(pages * 4096) + (word)(load >> 10 & 0xfff) * 8;
}

#else

enum { SECOND_ARGUMENT = 1, THIRD_ARGUMENT = 2, LONGEST = 1, STEP = 1 };

static struct instruction decode(const uint8_t* code) { return (void)code, (struct instruction){UNKNOWN}; }
static word linker_slot(const uint8_t* code, word address) { return (void)code, (void)address, 0; }

#endif

#endif
