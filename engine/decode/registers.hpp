// Values out of registers, or out of a copy of their bytes, with aligned loads of those registers and no
// others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hwtap::engine {

struct Load {
  enum class Width : std::uint8_t {
    byte,
    half,
    dword,
    qword,
    split,       // two dwords that may carry between the loads
    split_once,  // two dwords that a load clears: the low one, then the high one
  };

  Width width = Width::dword;
  bool big_endian = true;
  std::uint32_t offset = 0;  // of the high dword, if it is split
  std::uint32_t low_offset = 0;

  std::uint64_t all_ones() const noexcept;
  std::uint64_t end() const noexcept;
  auto operator<=>(const Load&) const = default;
};

struct Register {
  Load load;
  int shift = 0;
  int bits = 32;

  std::uint64_t mask() const noexcept { return UINT64_MAX >> (64 - bits); }
};

// Each word is loaded once, however many registers lie in it.
class RegisterReader {
 public:
  explicit RegisterReader(std::span<const Register> registers);

  // False if a split register would not hold still. `base` is aligned to the widest load.
  bool read(const volatile std::byte* base) noexcept;

  // By a register's position as given.
  std::uint64_t value(std::size_t index) const noexcept { return values_[places_[index].value]; }
  std::size_t word_of(std::size_t index) const noexcept { return places_[index].word; }

  std::span<const Load> loads() const noexcept { return loads_; }
  std::span<const std::uint64_t> words() const noexcept { return {values_.data(), loads_.size()}; }

 private:
  struct Place {
    std::uint32_t word;
    std::uint32_t value;
  };

  struct Part {
    std::uint32_t word;
    std::uint32_t shift;
    std::uint64_t mask;
  };

  bool read_rest(const volatile std::byte* base) noexcept;

  // Big-endian dwords come first, then big-endian splits. These are all that a PRM structure has, so each has
  // a loop of its own.
  std::vector<Load> loads_;
  std::vector<std::uint32_t> dword_offsets_;
  std::size_t splits_end_ = 0;
  bool only_dwords_ = false;
  std::vector<Part> parts_;
  std::vector<std::uint64_t> values_;  // the words, then the parts
  std::vector<Place> places_;
};

}  // namespace hwtap::engine
