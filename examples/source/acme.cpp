// A source in one file, for a made-up link card whose driver keeps its counters in sysfs:
//
//   /sys/class/acme/acme0/{rx_bytes,tx_bytes,crc_errors}
//
// docs/adding-a-source.md walks through it.
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "engine/daemon/daemon.hpp"
#include "engine/probe/attributes.hpp"
#include "engine/sources/table.hpp"

namespace hwtap::engine {
namespace {

struct AcmeCounter {
  const char* file;
  const char* unit;
  Role role;
  std::uint16_t flags;
  const char* help;
};

constexpr std::array<AcmeCounter, 3> kAcmeCounters{{
    {"rx_bytes", "bytes", Role::bytes_received, shm::kHeadline, "Bytes received"},
    {"tx_bytes", "bytes", Role::bytes_sent, shm::kHeadline, "Bytes sent"},
    {"crc_errors", "", Role::link_errors, shm::kDisturbance, "Frames received with a bad checksum"},
}};

void discover_acme(DiscoveryContext& context) {
  for (const Path& directory : context.look_in("sys/class/acme", "acme*")) {
    const std::string card = directory.filename();
    if (!context.filter().wants({card})) continue;
    AttributeGroup group{.name = "acme." + card,
                         .scope = MetricSink::Scope::device,
                         .minimum_period = std::chrono::milliseconds(10)};
    for (const AcmeCounter& counter : kAcmeCounters) {
      const shm::Metric metric{.name = std::string("acme.") + counter.file,
                               .labels = {{"link", card}},
                               .kind = Kind::counter,
                               .unit = counter.unit,
                               .flags = counter.flags,
                               .help = counter.help,
                               .role = counter.role,
                               .device = {DeviceKind::interface, "link"}};
      group.attributes.push_back({directory / counter.file, {metric}});
    }
    plan_attributes(context, std::move(group));
  }
}

constexpr Source kAcme{.name = "acme",
                       .discover = discover_acme,
                       .rediscovery = Source::Rediscovery::repeatedly,
                       .remedy = "if there is a card, load the acme module",
                       .values = Source::Values::as_open_as_its_files};

}  // namespace
}  // namespace hwtap::engine

// An hwtapd with one more source. A source in engine/sources/ has a row in table.cpp in place of this.
int main(int argc, char** argv) {
  using namespace hwtap::engine;
  std::vector<Source> sources(all_sources().begin(), all_sources().end());
  sources.push_back(kAcme);
  run_daemon(argc, argv, sources);
}
