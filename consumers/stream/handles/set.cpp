#include "consumers/stream/handles/set.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace hwtap::stream {
namespace {

using shm::WordPair;
using DoublePair = double __attribute__((vector_size(16)));

// Below 2^52, a number is the mantissa of itself plus 2^52. So two convert at once, for which x86 has no
// instruction before AVX-512. False if any is larger, or negative.
[[gnu::always_inline]] inline bool scale_in_pairs(shm::Slot slot, std::size_t first,
                                                  std::span<const double> scales, double* out) noexcept {
  constexpr double kBase = 0x1p52;
  WordPair seen{};
  const auto convert = [&](std::size_t i) {
    const WordPair raws = slot.pair(first + i);
    seen |= raws;
    DoublePair pair;
    std::memcpy(&pair, &scales[i], sizeof pair);
    pair *= std::bit_cast<DoublePair>(raws | std::bit_cast<std::uint64_t>(kBase)) - kBase;
    std::memcpy(out + i, &pair, sizeof pair);
  };
#pragma GCC unroll 4
  for (std::size_t i = 0; i < scales.size() - 2; i += 2) convert(i);
  convert(scales.size() - 2);
  return (seen[0] | seen[1]) >> 52 == 0;
}

#ifdef __x86_64__
using WordQuad = std::uint64_t __attribute__((vector_size(32)));

// The values whose causes fill one vector.
constexpr std::size_t kBlock = sizeof(WordQuad);

// Copies a block of neighbouring values, and adds their causes to `trouble`. Like Slot::pair(), it uses
// vector loads, which the barriers in RingView::read() order like any others.
[[gnu::always_inline]] inline void copy_block(shm::Slot slot, std::size_t value_word, std::size_t cause_byte,
                                              std::uint64_t* out, WordQuad& trouble) noexcept {
  static_assert(static_cast<int>(shm::Cause::ok) == 0);
  const auto* const bytes = std::bit_cast<const char*>(slot);  // a Slot is the address of its first word
  WordQuad quad;
  std::memcpy(&quad, bytes + cause_byte, sizeof quad);
  trouble |= quad;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kBlock; i += 4) {
    std::memcpy(&quad, bytes + 8 * (value_word + i), sizeof quad);
    std::memcpy(out + i, &quad, sizeof quad);
  }
}
#endif

}  // namespace

Set::Set(const BindingTable& table, Metrics metrics)
    : table_(table), metrics_(metrics.begin(), metrics.end()) {
  follow_table();
}

void Set::follow_table() {
  Plan plan;
  plan.bindings.resize(metrics_.size());
  std::ranges::transform(metrics_, plan.bindings.begin(), [&](hwtap_metric one) { return table_.find(one); });
  if (!plans_.empty() && plans_.back().bindings == plan.bindings) return;

  const Binding* const first = plan.bindings.front();
  plan.lead = first;
  plan.side_by_side = metrics_.size() > 1;
  plan.members.reserve(metrics_.size());
  plan.scales.reserve(metrics_.size());
  std::map<std::uint32_t, Causes> causes;
  for (const Binding* binding : plan.bindings) {
    if (binding->head != first->head) plan.lead = nullptr;
    plan.side_by_side &= binding->value_word == first->value_word + plan.members.size();
    plan.members.push_back({binding->value_word, binding->is_signed != 0, binding->scale});
    plan.scales.push_back(binding->scale);
    const std::uint32_t byte = binding->cause_byte;
    Causes& sixteen = causes.try_emplace(byte / 16, Causes{.word = byte / 16 * 2}).first->second;
    sixteen.mask[byte / 8 % 2] |= std::uint64_t{0xff} << byte % 8 * 8;
  }
  plan.causes.reserve(causes.size());
  for (const auto& entry : causes) plan.causes.push_back(entry.second);
#ifdef __x86_64__
  if (plan.lead != nullptr && plan.side_by_side && metrics_.size() >= kBlock &&
      __builtin_cpu_supports("avx2"))
    plan.read_raws = read_neighbours_with_avx2;
#endif
  plan_.store(&plans_.emplace_back(std::move(plan)), std::memory_order_release);
}

// Succeeds only if every status is HWTAP_OK. An outdated plan's ring soon goes stale, so it fails safely.
[[gnu::always_inline]] inline bool Set::read_quickly(const Plan& plan, Arrays out) noexcept {
  const std::int64_t coarse_ns = shm::coarse_ns();
  const Binding& lead = *plan.lead;
  const std::span<const Member> members = plan.members;
  const shm::RingView ring = lead.ring();
  const std::uint64_t sample = ring.head();
  WordPair trouble{};
  std::int64_t end_ns = 0;
  std::int64_t expiry_ns = 0;
  const bool whole = ring.read(sample, [&](shm::Slot slot) {
    end_ns = slot.end_ns();
    expiry_ns = slot.expiry_ns();
    for (const Causes& causes : plan.causes) trouble |= slot.pair(causes.word) & causes.mask;
    if (out.raws != nullptr && plan.side_by_side) {
      slot.copy(lead.value_word, {out.raws, members.size()});
    } else if (std::uint64_t* raw = out.raws) {
#pragma GCC unroll 4
      for (const Member& member : members) *raw++ = slot.word(member.word);
    }
    double* value = out.values;
    if (value == nullptr || (plan.side_by_side && scale_in_pairs(slot, lead.value_word, plan.scales, value)))
      return;
#pragma GCC unroll 4
    for (const Member& member : members) *value++ = scaled(member, slot.word(member.word));
  });
  if (!whole || (trouble[0] | trouble[1]) != 0 || !lead.is_live(coarse_ns, expiry_ns)) return false;
  if (out.statuses != nullptr) std::fill_n(out.statuses, members.size(), HWTAP_OK);
  if (out.stamp != nullptr) *out.stamp = {lead.local_time(end_ns), lead.run | sample};
  return true;
}

hwtap_status Set::read_any(double* values, std::uint64_t* raws, hwtap_status* statuses,
                           hwtap_stamp* stamp) const noexcept {
  const Plan& plan = *plan_.load(std::memory_order_acquire);
  if (plan.lead != nullptr && read_quickly(plan, {values, raws, statuses, stamp})) [[likely]]
    return HWTAP_OK;
  return read_arrays(table_, metrics_, {values, raws, statuses, stamp});
}

hwtap_status Set::read_raws_of_any(const Set& set, const Plan& /*plan*/, std::uint64_t* raws,
                                   hwtap_status* statuses, hwtap_stamp* stamp) noexcept {
  return set.read_any(nullptr, raws, statuses, stamp);
}

#ifdef __x86_64__
// The checks are those of read_quickly(). It saves a call to memcpy, and a pass over the causes' masks.
[[gnu::target("avx2")]] hwtap_status Set::read_neighbours_with_avx2(const Set& set, const Plan& plan,
                                                                    std::uint64_t* raws,
                                                                    hwtap_status* statuses,
                                                                    hwtap_stamp* stamp) noexcept {
  const std::int64_t coarse_ns = shm::coarse_ns();
  const Binding& lead = *plan.lead;
  const std::size_t count = plan.scales.size();
  const std::size_t value_word = lead.value_word;
  const std::size_t cause_byte = lead.cause_byte;
  const shm::RingView ring = lead.ring();
  const std::uint64_t sample = ring.head();
  WordQuad trouble{};
  std::int64_t end_ns = 0;
  std::int64_t expiry_ns = 0;
  const bool whole = ring.read(
      sample, [&](shm::Slot slot) __attribute__((always_inline)) {
        end_ns = slot.end_ns();
        expiry_ns = slot.expiry_ns();
        // The last block overlaps the one before it, so that nothing outside the set is touched.
        const std::size_t last = count - kBlock;
        for (std::size_t i = 0; i < last; i += kBlock)
          copy_block(slot, value_word + i, cause_byte + i, raws + i, trouble);
        copy_block(slot, value_word + last, cause_byte + last, raws + last, trouble);
      });
  if (!whole || (trouble[0] | trouble[1] | trouble[2] | trouble[3]) != 0 ||
      !lead.is_live(coarse_ns, expiry_ns)) [[unlikely]]
    return set.read_any(nullptr, raws, statuses, stamp);
  if (statuses != nullptr) std::fill_n(statuses, count, HWTAP_OK);
  if (stamp != nullptr) *stamp = {lead.local_time(end_ns), lead.run | sample};
  return HWTAP_OK;
}
#endif

}  // namespace hwtap::stream
