/* Not for direct use: the usual case of hwtap_read, which hwtap.h compiles into its callers.
 *
 * So programs carry this code, and these structs never change. A library that could not fill them would leave
 * its table empty, and every read would then be a call. */
#include "../hwtap.h" /* NOLINT(misc-header-include-cycle): either may come first */

#ifndef HWTAP_DETAIL_QUICK_READ_H
#define HWTAP_DETAIL_QUICK_READ_H

#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#define HWTAP_DETAIL_INLINE __attribute__((__always_inline__)) inline
#else
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"
#define HWTAP_DETAIL_INLINE __attribute__((__always_inline__)) static __inline__
#endif

/* Where a metric's samples are. docs/segment.md describes the ring. */
struct hwtap_detail_place {
  const uint64_t* head;
  uint32_t slot_mask;
  uint32_t slot_words;
  uint32_t value_word;
  uint32_t cause_byte;
  double scale;
  const uint64_t* alive_until_ns;
  int64_t clock_offset_ns;
  uint64_t run; /* the high bits of each sequence number */
  uint8_t is_signed;
  uint8_t absent; /* this engine has no such metric, and the ring is a stand-by that says so */
};

/* The first bytes of an hwtap_reader. Handle 1 is the first entry. */
struct hwtap_detail_places {
  int (*get_time)(int clock, int64_t seconds_and_ns[2]); /* clock_gettime, which strict C does not declare */
  uint32_t size;
  const struct hwtap_detail_place** entries;
};

enum {
  HWTAP_DETAIL_COARSE_CLOCK = 6,
  HWTAP_DETAIL_FIRST_SLOT_WORD = 16,
  HWTAP_DETAIL_END_WORD = 2,
  HWTAP_DETAIL_EXPIRY_WORD = 3
};

/* Acquire, in these two: each load pairs with the store that publishes what it leads to. */
HWTAP_DETAIL_INLINE int hwtap_detail_has(const struct hwtap_detail_places* places, hwtap_metric metric) {
  return metric - 1 < __atomic_load_n(&places->size, __ATOMIC_ACQUIRE);
}

HWTAP_DETAIL_INLINE const struct hwtap_detail_place* hwtap_detail_at(const struct hwtap_detail_places* places,
                                                                     hwtap_metric metric) {
  return __atomic_load_n(&__atomic_load_n(&places->entries, __ATOMIC_ACQUIRE)[metric - 1], __ATOMIC_ACQUIRE);
}

/* The coarse clock lags by a kernel tick or two, which expiries allow for. */
HWTAP_DETAIL_INLINE int hwtap_detail_is_live(const struct hwtap_detail_place* place, int64_t coarse_ns,
                                             int64_t expiry_ns) {
  const int64_t now = coarse_ns - place->clock_offset_ns;
  return now < expiry_ns && now < (int64_t)__atomic_load_n(place->alive_until_ns, __ATOMIC_RELAXED);
}

/* Unsigned, so that a damaged time wraps and is no undefined behaviour. */
HWTAP_DETAIL_INLINE int64_t hwtap_detail_local_time(const struct hwtap_detail_place* place,
                                                    uint64_t time_ns) {
  return (int64_t)(time_ns + (uint64_t)place->clock_offset_ns);
}

/* Returns 1 with a value whose status is HWTAP_OK, or 0 if the library must do the read. The head announces
 * only a finished sample, so the guard is loaded once, after the copy. */
HWTAP_DETAIL_INLINE int hwtap_detail_quick_read(const struct hwtap_detail_places* places, hwtap_metric metric,
                                                hwtap_value* out) {
  if (__builtin_expect(!hwtap_detail_has(places, metric), 0)) return 0;
  int64_t now[2];
  places->get_time(HWTAP_DETAIL_COARSE_CLOCK, now);
  const struct hwtap_detail_place* place = hwtap_detail_at(places, metric);
  const uint64_t* head = place->head;

  const uint64_t sample = __atomic_load_n(head, __ATOMIC_ACQUIRE);
  const uint64_t* slot =
      head + HWTAP_DETAIL_FIRST_SLOT_WORD + (sample & place->slot_mask) * place->slot_words;
  const uint64_t raw = __atomic_load_n(slot + place->value_word, __ATOMIC_RELAXED);
  const uint8_t cause = __atomic_load_n((const uint8_t*)slot + place->cause_byte, __ATOMIC_RELAXED);
  const uint64_t end_ns = __atomic_load_n(slot + HWTAP_DETAIL_END_WORD, __ATOMIC_RELAXED);
  const uint64_t expiry_ns = __atomic_load_n(slot + HWTAP_DETAIL_EXPIRY_WORD, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  const uint64_t guard = __atomic_load_n(slot, __ATOMIC_RELAXED);

  if (__builtin_expect(((guard ^ 2 * sample) | cause) != 0, 0) ||
      __builtin_expect(!hwtap_detail_is_live(place, now[0] * 1000000000 + now[1], (int64_t)expiry_ns), 0) ||
      (__builtin_expect((int64_t)raw < 0, 0) && !place->is_signed))
    return 0;
  out->value = (double)(int64_t)raw * place->scale;
  out->raw = raw;
  out->time_ns = hwtap_detail_local_time(place, end_ns);
  out->sequence = place->run | sample;
  return 1;
}

HWTAP_DETAIL_INLINE hwtap_status hwtap_detail_read(const hwtap_reader* reader, hwtap_metric metric,
                                                   hwtap_value* value) {
  if (!value) return hwtap_read(reader, metric, value);
  if (reader &&
      hwtap_detail_quick_read((const struct hwtap_detail_places*)(const void*)reader, metric, value))
    return HWTAP_OK;
  /* The library gets the address of a copy, so that the caller's own may stay in registers. */
  hwtap_value copy;
  const hwtap_status status = hwtap_read(reader, metric, &copy);
  *value = copy;
  return status;
}

#undef HWTAP_DETAIL_INLINE
#pragma GCC diagnostic pop

#endif
