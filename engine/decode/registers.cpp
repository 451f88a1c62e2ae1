#include "engine/decode/registers.hpp"

#include <algorithm>
#include <atomic>

namespace hwtap::engine {
namespace {

using Width = Load::Width;

constexpr int kSplitAttempts = 16;

template <class Word>
Word load_at(const volatile std::byte* base, std::uint32_t offset) noexcept {
  return *reinterpret_cast<const volatile Word*>(base + offset);
}

std::uint64_t dword_at(const volatile std::byte* base, std::uint32_t offset, bool big_endian) noexcept {
  const auto dword = load_at<std::uint32_t>(base, offset);
  return big_endian ? __builtin_bswap32(dword) : dword;
}

// The low half belongs with a high half that is the same before and after it.
[[gnu::always_inline]] inline bool read_split(const volatile std::byte* base, const Load& load,
                                              bool big_endian, std::uint64_t& word) noexcept {
  auto high = load_at<std::uint32_t>(base, load.offset);
  for (int attempt = 0; attempt < kSplitAttempts; ++attempt) {
    // Device memory keeps the order of loads. Ordinary memory on Arm does not.
    std::atomic_thread_fence(std::memory_order_acquire);
    const std::uint64_t low = load_at<std::uint32_t>(base, load.low_offset);
    std::atomic_thread_fence(std::memory_order_acquire);
    const auto again = load_at<std::uint32_t>(base, load.offset);
    if (again == high) [[likely]] {
      word = big_endian ? __builtin_bswap64(low << 32 | high) : std::uint64_t{high} << 32 | low;
      return true;
    }
    high = again;
  }
  return false;
}

int loop_of(const Load& load) noexcept {
  if (load.big_endian && load.width == Width::dword) return 0;
  return load.big_endian && load.width == Width::split ? 1 : 2;
}

bool comes_before(const Load& a, const Load& b) noexcept {
  return loop_of(a) != loop_of(b) ? loop_of(a) < loop_of(b) : a < b;
}

}  // namespace

std::uint64_t Load::all_ones() const noexcept {
  return width >= Width::qword ? UINT64_MAX : (std::uint64_t{1} << (8 << static_cast<int>(width))) - 1;
}

std::uint64_t Load::end() const noexcept {
  if (width >= Width::split) return std::uint64_t{std::max(offset, low_offset)} + 4;
  return std::uint64_t{offset} + (1U << static_cast<int>(width));
}

RegisterReader::RegisterReader(std::span<const Register> registers) {
  for (const Register& one : registers) loads_.push_back(one.load);
  std::sort(loads_.begin(), loads_.end(), comes_before);
  loads_.erase(std::unique(loads_.begin(), loads_.end()), loads_.end());
  for (const Load& load : loads_) {
    if (loop_of(load) == 0) dword_offsets_.push_back(load.offset);
    if (loop_of(load) <= 1) ++splits_end_;
  }
  for (const Register& one : registers) {
    const auto found = std::lower_bound(loads_.begin(), loads_.end(), one.load, comes_before);
    const auto word = static_cast<std::uint32_t>(found - loads_.begin());
    const bool whole = one.mask() == one.load.all_ones();
    places_.push_back({word, whole ? word : static_cast<std::uint32_t>(loads_.size() + parts_.size())});
    if (!whole) parts_.push_back({word, static_cast<std::uint32_t>(one.shift), one.mask()});
  }
  values_.resize(loads_.size() + parts_.size());
  only_dwords_ = values_.size() == dword_offsets_.size();
}

bool RegisterReader::read(const volatile std::byte* base) noexcept {
  std::uint64_t* word = values_.data();
#pragma GCC unroll 4
  for (const std::uint32_t offset : dword_offsets_) *word++ = dword_at(base, offset, true);
  return only_dwords_ || read_rest(base);
}

[[gnu::noinline]] bool RegisterReader::read_rest(const volatile std::byte* base) noexcept {
  std::uint64_t* const words = values_.data();
  const Load* const loads = loads_.data();
  const std::size_t count = loads_.size();
  const std::size_t splits_end = splits_end_;
  std::size_t i = dword_offsets_.size();
  for (; i < splits_end; ++i) {
    if (!read_split(base, loads[i], true, words[i])) return false;
  }
  for (; i < count; ++i) {
    const Load& load = loads[i];
    switch (load.width) {
      case Width::byte:
        words[i] = load_at<std::uint8_t>(base, load.offset);
        break;
      case Width::half:
        words[i] = load_at<std::uint16_t>(base, load.offset);
        if (load.big_endian) words[i] = __builtin_bswap16(static_cast<std::uint16_t>(words[i]));
        break;
      case Width::dword:
        words[i] = dword_at(base, load.offset, false);
        break;
      case Width::qword:
        words[i] = load_at<std::uint64_t>(base, load.offset);
        if (load.big_endian) words[i] = __builtin_bswap64(words[i]);
        break;
      case Width::split:
        if (!read_split(base, load, false, words[i])) return false;
        break;
      case Width::split_once:
        words[i] = dword_at(base, load.low_offset, load.big_endian);
        words[i] |= dword_at(base, load.offset, load.big_endian) << 32;
    }
  }
  std::uint64_t* value = words + count;
#pragma GCC unroll 4
  for (const Part& part : parts_) *value++ = words[part.word] >> part.shift & part.mask;
  return true;
}

}  // namespace hwtap::engine
