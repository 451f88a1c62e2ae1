#include "consumers/api/set.hpp"

#include <algorithm>
#include <map>

namespace hwtap::api {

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
  plan.members.reserve(metrics_.size());
  std::map<std::uint32_t, std::uint64_t> masks;
  for (const Binding* binding : plan.bindings) {
    if (binding->head != first->head) plan.lead = nullptr;
    plan.side_by_side &= binding->value_word == first->value_word + plan.members.size();
    plan.members.push_back({binding->value_word, binding->is_signed, binding->scale});
    masks[binding->cause_byte / 8] |= std::uint64_t{0xff} << binding->cause_byte % 8 * 8;
  }
  plan.causes.reserve(masks.size());
  for (const auto& [word, mask] : masks) plan.causes.push_back({word, mask});
  plan_.store(&plans_.emplace_back(std::move(plan)), std::memory_order_release);
}

// False unless every status is HWTAP_OK. A plan that the table has left behind leads to no such sample for
// long.
[[gnu::always_inline]] inline bool Set::read_quickly(const Plan& plan, Arrays out) noexcept {
  const std::int64_t coarse_ns = shm::coarse_ns();
  const Binding& lead = *plan.lead;
  const std::span<const Member> members = plan.members;
  const std::uint64_t sample = lead.ring().head();
  std::uint64_t trouble = 0;
  std::int64_t end_ns = 0;
  std::int64_t expiry_ns = 0;
  const bool whole = lead.ring().read(sample, [&](shm::Slot slot) {
    end_ns = slot.end_ns();
    expiry_ns = slot.expiry_ns();
    for (const Causes& causes : plan.causes) trouble |= slot.word(causes.word) & causes.mask;
    if (out.raws != nullptr && plan.side_by_side) {
      slot.copy(lead.value_word, {out.raws, members.size()});
    } else if (std::uint64_t* raw = out.raws) {
#pragma GCC unroll 4
      for (const Member& member : members) *raw++ = slot.word(member.word);
    }
    if (double* value = out.values) {
#pragma GCC unroll 4
      for (const Member& member : members) *value++ = scaled(member, slot.word(member.word));
    }
  });
  if (!whole || trouble != 0 || !is_live(lead, coarse_ns, expiry_ns)) return false;
  if (out.statuses != nullptr) std::fill_n(out.statuses, members.size(), HWTAP_OK);
  if (out.stamp != nullptr) *out.stamp = {local_time(lead, end_ns), lead.run | sample};
  return true;
}

hwtap_status Set::read(Arrays out) const noexcept {
  const Plan& plan = *plan_.load(std::memory_order_acquire);
  if (plan.lead != nullptr && read_quickly(plan, out)) [[likely]]
    return HWTAP_OK;
  return read_arrays(table_, metrics_, out);
}

}  // namespace hwtap::api
