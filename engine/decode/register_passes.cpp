#include "engine/decode/register_passes.hpp"

#include <atomic>
#include <cstring>
#include <utility>

namespace hwtap::engine {
namespace {

using Base = const volatile std::byte*;
using Lanes = std::uint64_t __attribute__((vector_size(32)));

template <class Word>
Word load_at(Base base, std::uint32_t offset) noexcept {
  return *reinterpret_cast<const volatile Word*>(base + offset);
}

std::uint64_t dword_at(Base base, std::uint32_t offset, bool big_endian) noexcept {
  const auto dword = load_at<std::uint32_t>(base, offset);
  return big_endian ? __builtin_bswap32(dword) : dword;
}

// The low half belongs with a high half that is the same before and after it.
[[gnu::always_inline]] inline bool read_split(Base base, Load load, bool big_endian,
                                              std::uint64_t& word) noexcept {
  const auto high = load_at<std::uint32_t>(base, load.offset);
  // Device memory keeps the order of loads. Ordinary memory on Arm does not.
  std::atomic_thread_fence(std::memory_order_acquire);
  const std::uint64_t low = load_at<std::uint32_t>(base, load.low_offset);
  std::atomic_thread_fence(std::memory_order_acquire);
  word = big_endian ? __builtin_bswap64(low << 32 | high) : std::uint64_t{high} << 32 | low;
  return load_at<std::uint32_t>(base, load.offset) == high;
}

[[gnu::always_inline]] inline void cut(std::uint64_t word, const Cuts& cuts, std::uint64_t* parts) noexcept {
  Lanes shifts;
  Lanes masks;
  std::memcpy(&shifts, cuts.shifts.data(), sizeof shifts);
  std::memcpy(&masks, cuts.masks.data(), sizeof masks);
  const Lanes result = Lanes{word, word, word, word} >> shifts & masks;
  std::memcpy(parts, &result, sizeof result);
}

template <std::size_t Count>
struct WholeDwords {
  static bool run(Base base, const Pass& shared) noexcept {
    const Pass pass = shared;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count; ++i) pass.words[i] = dword_at(base, pass.loads[i].offset, true);
    return true;
  }
};

template <std::size_t Count>
struct Splits {
  static bool run(Base base, const Pass& shared) noexcept {
    const Pass pass = shared;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count; ++i) {
      if (!read_split(base, pass.loads[i], true, pass.words[i])) [[unlikely]] {
        return false;
      }
    }
    return true;
  }
};

template <std::size_t Count>
struct CutDwords {
  [[gnu::always_inline]] static bool body(Base base, const Pass pass) noexcept {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < Count; ++i) {
      const std::uint64_t word = pass.words[i] = dword_at(base, pass.loads[i].offset, true);
      cut(word, pass.cuts[i], pass.parts + Cuts::kCount * i);
    }
    return true;
  }

  static bool run(Base base, const Pass& pass) noexcept { return body(base, pass); }
};

#if defined(__x86_64__)
// Before AVX2, x86 cannot shift each lane by its own count.
template <std::size_t Count>
struct CutDwordsAvx2 {
  [[gnu::target("avx2")]] static bool run(Base base, const Pass& pass) noexcept {
    return CutDwords<Count>::body(base, pass);
  }
};
#endif

template <template <std::size_t> class Loop>
Pass::Run unrolled(std::size_t count) {
  constexpr auto kRuns = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array<Pass::Run, sizeof...(Index)>{Loop<Index + 1>::run...};
  }
  (std::make_index_sequence<kLongestPass>());
  return kRuns.at(count - 1);
}

}  // namespace

Pass::Run whole_dwords_pass(std::size_t count) { return unrolled<WholeDwords>(count); }
Pass::Run splits_pass(std::size_t count) { return unrolled<Splits>(count); }

Pass::Run cut_dwords_pass(std::size_t count) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return unrolled<CutDwordsAvx2>(count);
#endif
  return unrolled<CutDwords>(count);
}

bool any_load_pass(Base base, const Pass& pass) noexcept {
  const Load& load = *pass.loads;
  std::uint64_t& word = *pass.words;
  switch (load.width) {
    case Load::Width::byte:
      word = load_at<std::uint8_t>(base, load.offset);
      break;
    case Load::Width::half:
      word = load_at<std::uint16_t>(base, load.offset);
      if (load.big_endian) word = __builtin_bswap16(static_cast<std::uint16_t>(word));
      break;
    case Load::Width::dword:
      word = dword_at(base, load.offset, load.big_endian);
      break;
    case Load::Width::qword:
      word = load_at<std::uint64_t>(base, load.offset);
      if (load.big_endian) word = __builtin_bswap64(word);
      break;
    case Load::Width::split:
      return read_split(base, load, load.big_endian, word);
    case Load::Width::split_once:
      word = dword_at(base, load.low_offset, load.big_endian);
      word |= dword_at(base, load.offset, load.big_endian) << 32;
  }
  return true;
}

bool more_cuts_pass(Base /*base*/, const Pass& pass) noexcept {
  cut(*pass.words, *pass.cuts, pass.parts);
  return true;
}

}  // namespace hwtap::engine
