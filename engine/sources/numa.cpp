// Each NUMA node's page allocations and memory. Node numbers have gaps.
#include "engine/decode/names.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/kernel_limits.hpp"
#include "engine/probe/text_table.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

class NodeTable : public TextTable {
 public:
  NodeTable(const Path& path, std::string group, std::string node)
      : TextTable(path, FileRules::Pieces::record),
        group_(std::move(group)),
        node_(std::move(node)),
        is_memory_(path.filename() == "meminfo") {}

 private:
  // The rows of meminfo begin "Node 0".
  std::string_view key_of(std::string_view line) const override {
    if (is_memory_ && (take_word(line) != "Node" || !take_unsigned(line).ok())) return {};
    return RowReader::key_of(line);
  }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view /*numbers*/) override {
    if (!is_letter(key.front())) return std::nullopt;
    const bool in_kib = is_memory_ && !key.starts_with("HugePages_");
    return RowPlan{
        .group = group_,
        .fields = {{{.name = "numa." + names_.for_text(key),
                     .labels = {{"node", node_}},
                     .kind = is_memory_ ? Kind::gauge : Kind::counter,
                     .unit = in_kib ? "bytes" : "",
                     .scale = in_kib ? 1024.0 : 1.0,
                     .flags = key == "numa_miss" ? shm::kDisturbance : shm::kNoFlags,
                     .help =
                         key + (is_memory_ ? " in the node's meminfo" : ": pages allocated, not accesses"),
                     .role = is_memory_ ? Role::memory_statistic : Role::none,
                     .device = {DeviceKind::numa_node, "node"}},
                    {},
                    in_kib ? std::nullopt : std::optional(is_memory_ ? kPageCounts : kKernelCounts)}},
        .suffix = in_kib ? "kB" : ""};
  }

  std::string group_;
  std::string node_;
  bool is_memory_;
  UniqueNames names_;
};

}  // namespace

void discover_numa(DiscoveryContext& context) {
  // Reading numastat adds up every CPU's counts for every node.
  const Duration minimum_period = period_by_cpus(context, 250us);
  for (const Path& directory : context.look_in("sys/devices/system/node", "node[0-9]*")) {
    const std::string node = directory.filename().native().substr(4);
    if (!context.filter().wants({node, directory.filename()})) continue;
    for (const Path& file : {directory / "numastat", directory / "meminfo"}) {
      if (!present(file)) continue;
      const std::string group = "numa." + node + '.' + file.filename().native();
      context.plans.push_back({.name = group,
                               .probe = std::make_unique<NodeTable>(file, group, node),
                               .blocking = Blocking::never,
                               .minimum_period = minimum_period,
                               .leisurely = true});
    }
  }
}

}  // namespace hwtap::engine
