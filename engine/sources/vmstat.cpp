// /proc/vmstat. The file tells neither a row's kind nor its unit.
#include <algorithm>

#include "engine/decode/names.hpp"
#include "engine/probe/kernel_limits.hpp"
#include "engine/probe/text_table.hpp"

namespace hwtap::engine {
namespace {

bool is_among(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::ranges::count(keys, key) > 0;
}

// Whether a row is a counter. Rows named nr_ are mostly amounts, and the others mostly count events.
bool counts_up(const std::string& key) {
  if (!key.starts_with("nr_")) return key != "workingset_nodes";
  return key.starts_with("nr_foll_pin_") || key.starts_with("nr_tlb_") ||
         is_among(key, {"nr_dirtied", "nr_written", "nr_throttled_written", "nr_vmscan_write",
                        "nr_vmscan_immediate_reclaim"});
}

std::uint16_t flags_of(const std::string& key) {
  if (key == "pgfault") return shm::kHeadline;
  const bool stall = key.starts_with("allocstall") ||
                     is_among(key, {"pswpin", "pswpout", "pgmajfault", "compact_stall", "oom_kill"});
  return stall ? shm::kDisturbance : 0;
}

Role role_of_vmstat(const std::string& key) {
  if (key == "pswpin") return Role::pages_swapped_in;
  if (key == "pswpout") return Role::pages_swapped_out;
  if (key == "oom_kill") return Role::oom_kills;
  return counts_up(key) ? Role::none : Role::memory_statistic;
}

class VmstatTable : public TextTable {
 public:
  VmstatTable(const Path& path, const DiscoveryContext& context)
      : TextTable(path), filter_(context.filter()) {}

 private:
  std::optional<RowPlan> plan_row(const std::string& key, std::string_view /*numbers*/) override {
    if (!is_letter(key.front())) return std::nullopt;
    if (!filter_.wants({key})) return RowPlan{};
    const bool kibibytes = is_among(key, {"pgpgin", "pgpgout", "nr_kernel_stack", "nr_shadow_call_stack"});
    return RowPlan{.group = "vmstat",
                   .fields = {{{.name = "vmstat." + names_.for_text(key),
                                .kind = counts_up(key) ? Kind::counter : Kind::gauge,
                                .unit = kibibytes ? "bytes" : "",
                                .scale = kibibytes ? 1024.0 : 1.0,
                                .flags = flags_of(key),
                                .help = key + " in /proc/vmstat" + (kibibytes ? "" : ": pages or events"),
                                .role = role_of_vmstat(key)},
                               {},
                               counts_up(key) ? kKernelCounts : kPageCounts}},
                   .suffix = ""};
  }

  Filter filter_;
  UniqueNames names_;
};

}  // namespace

void discover_vmstat(DiscoveryContext& context) { plan_table<VmstatTable>(context, "vmstat", "proc/vmstat"); }

}  // namespace hwtap::engine
