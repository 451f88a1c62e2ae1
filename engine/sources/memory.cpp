// /proc/meminfo. Its "kB" is 1024 bytes, and the HugePages_ rows are plain counts.
#include "engine/decode/names.hpp"
#include "engine/probe/kernel_limits.hpp"
#include "engine/probe/text_table.hpp"

namespace hwtap::engine {
namespace {

Role role_of_meminfo(std::string_view key) {
  if (key == "MemTotal") return Role::memory_total;
  if (key == "MemAvailable") return Role::memory_available;
  return key == "MemFree" ? Role::memory_free : Role::memory_statistic;
}

class MemoryTable : public TextTable {
 public:
  MemoryTable(const Path& path, const DiscoveryContext& context)
      : TextTable(path, FileRules::Pieces::record), filter_(context.filter()) {}

 private:
  std::optional<RowPlan> plan_row(const std::string& key, std::string_view /*numbers*/) override {
    if (!is_letter(key.front())) return std::nullopt;
    const std::string& name = names_.for_text(key);
    if (!filter_.wants({key, name})) return RowPlan{};
    const bool count = key.starts_with("HugePages_");
    const bool headline = key == "MemAvailable" || key == "MemTotal";
    std::optional<ValueRange> possible;
    if (count) possible = kPageCounts;
    // lxcfs has given a total of 0, which no running machine has.
    if (key == "MemTotal") possible = ValueRange{1, 0x1p62};
    return RowPlan{.group = "memory",
                   .fields = {{{.name = "memory." + name,
                                .unit = count ? "" : "bytes",
                                .scale = count ? 1.0 : 1024.0,
                                .flags = headline ? shm::kHeadline : shm::kNoFlags,
                                .help = key + " in /proc/meminfo",
                                .role = role_of_meminfo(key)},
                               {},
                               possible}},
                   .suffix = count ? "" : "kB"};
  }

  Filter filter_;
  UniqueNames names_;
};

}  // namespace

void discover_memory(DiscoveryContext& context) {
  plan_table<MemoryTable>(context, "memory", "proc/meminfo");
}

}  // namespace hwtap::engine
