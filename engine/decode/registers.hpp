// Reads values out of registers, or out of a copy of their bytes, with aligned loads of those registers and
// no others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hwtap::engine {

// How to load one word.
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
  std::uint32_t offset = 0;  // the high dword's, if the word is split
  std::uint32_t low_offset = 0;

  std::uint64_t all_ones() const noexcept;
  std::uint64_t end() const noexcept;
  auto operator<=>(const Load&) const = default;
};

// A value: some bits of a word.
struct Register {
  Load load;
  int shift = 0;
  int bits = 32;

  std::uint64_t mask() const noexcept { return UINT64_MAX >> (64 - bits); }
};

// How to cut up to four narrow values out of one word, which one vector instruction does at once.
struct Cuts {
  static constexpr std::size_t kCount = 4;

  std::array<std::uint64_t, kCount> shifts{};
  std::array<std::uint64_t, kCount> masks{};
};

// Some loads of one kind, and where their results go.
struct Pass {
  // Returns false if a split register carried between its two loads.
  using Run = bool (*)(const volatile std::byte* base, const Pass& pass) noexcept;

  Run run;
  const Load* loads;
  std::uint64_t* words;
  const Cuts* cuts;
  std::uint64_t* parts;
};

// Reads a fixed set of registers. Each word is loaded once, however many registers lie in it.
class RegisterReader {
 public:
  explicit RegisterReader(std::span<const Register> registers);
  RegisterReader(const RegisterReader&) = delete;
  RegisterReader& operator=(const RegisterReader&) = delete;

  // Loads every word. False if a split register would not hold still. `base` must be aligned to the widest
  // load.
  bool read(const volatile std::byte* base) noexcept {
    if (only_.run != nullptr) return only_.run(base, only_);
    for (const Pass& pass : passes_) {
      if (!pass.run(base, pass) && !run_again(base, pass)) return false;
    }
    return true;
  }

  // `index` is a register's position in the constructor's list.
  std::uint64_t value(std::size_t index) const noexcept { return values_[places_[index].value]; }
  std::size_t word_of(std::size_t index) const noexcept { return places_[index].word; }

  std::span<const Load> loads() const noexcept { return loads_; }
  std::span<const std::uint64_t> words() const noexcept { return {values_.data(), loads_.size()}; }

 private:
  struct Place {
    std::uint32_t word;
    std::uint32_t value;
  };

  [[gnu::cold]] static bool run_again(const volatile std::byte* base, const Pass& pass) noexcept;

  Pass only_{};  // a shortcut, set if there is just one pass and it cannot fail
  std::vector<Pass> passes_;
  std::vector<Load> loads_;
  std::vector<Cuts> cuts_;
  std::vector<std::uint64_t> values_;  // the words, then the parts
  std::vector<Place> places_;
};

}  // namespace hwtap::engine
