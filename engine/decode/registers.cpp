#include "engine/decode/registers.hpp"

#include <algorithm>
#include <map>

#include "engine/decode/register_passes.hpp"

namespace hwtap::engine {
namespace {

using Width = Load::Width;

// Which loop loads a word. A PRM structure needs only the first three, which are the fast ones.
enum class Loop { cut_dwords, whole_dwords, splits, any };

struct Word {
  Load load;
  std::vector<std::size_t> wholes;  // the positions of the registers that are the whole word
  std::vector<std::size_t> parts;   // and of those that are some of its bits
  Loop loop = Loop::any;
};

std::vector<Word> words_of(std::span<const Register> registers) {
  std::map<Load, Word> by_load;
  for (std::size_t i = 0; i < registers.size(); ++i) {
    Word& word = by_load.try_emplace(registers[i].load, Word{registers[i].load}).first->second;
    (registers[i].mask() == word.load.all_ones() ? word.wholes : word.parts).push_back(i);
  }
  const auto is_dword = [](const Load& load) { return load.big_endian && load.width == Width::dword; };
  const auto count = [&](bool cut) {
    return std::ranges::count_if(
        by_load, [&](const auto& one) { return is_dword(one.first) && one.second.parts.empty() != cut; });
  };
  // A few whole dwords among cut ones are cheaper in the same pass than in their own.
  const bool together = count(false) < count(true);
  std::vector<Word> words;
  for (auto& [load, word] : by_load) {
    if (is_dword(load)) word.loop = together || !word.parts.empty() ? Loop::cut_dwords : Loop::whole_dwords;
    if (load.big_endian && load.width == Width::split) word.loop = Loop::splits;
    words.push_back(std::move(word));
  }
  std::ranges::stable_sort(words, {}, &Word::loop);
  return words;
}

Pass::Run run_of(Loop loop, std::size_t count) {
  if (loop == Loop::any) return any_load_pass;
  if (loop == Loop::splits) return splits_pass(count);
  return loop == Loop::cut_dwords ? cut_dwords_pass(count) : whole_dwords_pass(count);
}

}  // namespace

std::uint64_t Load::all_ones() const noexcept {
  return width >= Width::qword ? UINT64_MAX : (std::uint64_t{1} << (8 << static_cast<int>(width))) - 1;
}

std::uint64_t Load::end() const noexcept {
  if (width >= Width::split) return std::uint64_t{std::max(offset, low_offset)} + 4;
  return std::uint64_t{offset} + (1U << static_cast<int>(width));
}

RegisterReader::RegisterReader(std::span<const Register> registers) : places_(registers.size()) {
  const std::vector<Word> words = words_of(registers);
  // Word i of the cut dwords has Cuts i. Any other Cuts come after those, each with its word noted here.
  const auto own_cuts = static_cast<std::size_t>(std::ranges::count(words, Loop::cut_dwords, &Word::loop));
  std::vector<std::size_t> more_cuts;
  cuts_.resize(own_cuts);
  for (std::uint32_t word = 0; word < words.size(); ++word) {
    loads_.push_back(words[word].load);
    for (const std::size_t i : words[word].wholes) places_[i] = {word, word};
    std::size_t cuts = word;
    std::size_t lane = word < own_cuts ? 0 : Cuts::kCount;
    for (const std::size_t i : words[word].parts) {
      if (lane == Cuts::kCount) {
        cuts = cuts_.size();
        lane = 0;
        cuts_.emplace_back();
        more_cuts.push_back(word);
      }
      cuts_[cuts].shifts[lane] = registers[i].shift;
      cuts_[cuts].masks[lane] = registers[i].mask();
      places_[i] = {word, static_cast<std::uint32_t>(words.size() + Cuts::kCount * cuts + lane++)};
    }
  }
  values_.resize(words.size() + Cuts::kCount * cuts_.size());

  const auto add_pass = [&](Pass::Run run, std::size_t word, std::size_t cuts) {
    passes_.push_back({run, &loads_[word], &values_[word], cuts_.data() + cuts,
                       values_.data() + words.size() + Cuts::kCount * cuts});
  };
  for (std::size_t first = 0, end = 0; first < words.size(); first = end) {
    const Loop loop = words[first].loop;
    const std::size_t limit = std::min(first + (loop == Loop::any ? 1 : kLongestPass), words.size());
    while (end < limit && words[end].loop == loop) ++end;
    add_pass(run_of(loop, end - first), first, loop == Loop::cut_dwords ? first : 0);
  }
  for (std::size_t i = 0; i < more_cuts.size(); ++i) add_pass(more_cuts_pass, more_cuts[i], own_cuts + i);
  if (passes_.size() == 1 && loads_[0].width != Width::split) only_ = passes_[0];
}

bool RegisterReader::run_again(const volatile std::byte* base, const Pass& pass) noexcept {
  constexpr int kAttempts = 16;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (pass.run(base, pass)) return true;
  }
  return false;
}

}  // namespace hwtap::engine
