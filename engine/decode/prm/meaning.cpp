#include "engine/decode/prm/meaning.hpp"

#include <algorithm>
#include <array>

namespace hwtap::engine::prm {
namespace {

using shm::Kind;

struct KnownField {
  std::string_view name;
  Kind kind;
  const char* unit;
  double scale;
};

constexpr auto kKnown = std::to_array<KnownField>({
    {"time_since_last_clear", Kind::gauge, "seconds", 1e-3},
    {"outbound_stalled_reads", Kind::gauge, "percent", 1},  // of the last second
    {"outbound_stalled_writes", Kind::gauge, "percent", 1},
    {"transmit_queue", Kind::gauge, "", 1},
    {"link_overrun_errors", Kind::gauge, "", 1},  // two counters of four bits
    // The register counts bytes. Only sysfs has four-byte words, which the kernel makes by dividing.
    {"port_xmit_data", Kind::counter, "bytes", 1},
    {"port_rcv_data", Kind::counter, "bytes", 1},
    {"a_octets_transmitted_ok", Kind::counter, "bytes", 1},
    {"a_octets_received_ok", Kind::counter, "bytes", 1},
    {"if_in_octets", Kind::counter, "bytes", 1},
    {"if_out_octets", Kind::counter, "bytes", 1},
    {"ether_stats_octets", Kind::counter, "bytes", 1},
    {"rx_octets", Kind::counter, "bytes", 1},
    {"tx_octets", Kind::counter, "bytes", 1},
});

// The misses and the accesses of each of Arbel's caches. Memory protection and translation tables share one
// count of accesses.
constexpr auto kCaches = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"sqpc_miss_cnt", "sqpc_access_cnt"},
    {"rqpc_miss_cnt", "rqpc_access_cnt"},
    {"cqc_miss_cnt", "cqc_access_cnt"},
    {"mpt_miss_cnt", "tpt_access_cnt"},
    {"mtt_miss_cnt", "tpt_access_cnt"},
});

shm::Metric named(const std::string& prefix, std::string_view path) {
  shm::Metric metric{.name = prefix + '.'};
  for (std::size_t open = path.find('['); open != std::string_view::npos; open = path.find('[')) {
    const std::size_t close = path.find(']');
    const std::string key =
        metric.labels.empty() ? "index" : "index_" + std::to_string(metric.labels.size() + 1);
    metric.labels.push_back({key, std::string(path.substr(open + 1, close - open - 1))});
    metric.name += path.substr(0, open);
    path.remove_prefix(close + 1);
  }
  metric.name += path;
  return metric;
}

}  // namespace

std::vector<Meaning> meanings_of(const Layout& layout, const std::string& prefix, std::optional<Kind> kind) {
  std::map<std::string_view, std::uint32_t> positions;
  for (std::uint32_t i = 0; i < layout.values.size(); ++i) positions[layout.values[i].name] = i;
  std::vector<Meaning> meanings;
  for (const Value& value : layout.values) {
    shm::Metric metric = named(prefix, value.name);
    const std::string last = metric.name.substr(metric.name.rfind('.') + 1);
    metric.help = "A field of " + layout.name.substr(0, 200);
    metric.kind = kind.value_or(value.hint != TypeHint::none ? Kind::counter : Kind::gauge);
    if (value.hint != TypeHint::none) {
      if (const KnownField* known = std::ranges::find(kKnown, last, &KnownField::name);
          known != kKnown.end()) {
        metric.kind = known->kind == Kind::gauge ? Kind::gauge : metric.kind;
        metric.unit = known->unit;
        metric.scale = known->scale;
      }
    }
    for (const auto& [misses, accesses] : kCaches) {
      if (!value.name.ends_with(misses) || metric.kind != Kind::counter) continue;
      const auto found =
          positions.find(value.name.substr(0, value.name.size() - misses.size()) + std::string(accesses));
      if (found == positions.end()) continue;
      metric.divisor = found->second;
      metric.help = "Cache misses; their ratio to " + std::string(accesses) + " is the miss ratio";
    }
    const bool saturates = value.hint == TypeHint::saturating_counters && metric.kind == Kind::counter;
    meanings.push_back({std::move(metric), saturates});
  }
  return meanings;
}

}  // namespace hwtap::engine::prm
