// The Network page: a line for each RDMA port and each interface.
#include "base/text.hpp"
#include "consumers/tools/top/pages.hpp"

namespace hwtap::top {
namespace {

// A driver's own statistics are left out, since they would count the kernel's faults again.
template <DeviceKind kind>
bool is_of_link(const shm::Metric& metric) {
  return metric.device.kind == kind && !model::is_drivers_detail(metric) &&
         (metric.role != Role::none || flagged<shm::kDisturbance>(metric));
}

// A rate above 0 is shown even if some counter has no value, but 0 is shown only if every counter says so.
Figure faults_of(const Readings& link) {
  double rate = 0;
  bool complete = true;
  for (const stream::Observation* seen : link.all()) {
    const shm::Metric& metric = seen->entry->metric;
    if ((metric.flags & shm::kDisturbance) == 0 || metric.kind != shm::Kind::counter) continue;
    rate += seen->rate.value_or(0);
    complete &= seen->rate || seen->cause == shm::Cause::unsupported;
  }
  return rate > 0 || complete ? Figure{rate} : Figure{};
}

void draw_link(Page& page, const std::string& name, const Readings& link) {
  if (link.first(Role::bytes_received) == nullptr) return;
  const Figure in = link.sum(Role::bytes_received);
  // An escape makes a name longer, and its end may be all that tells it from another.
  const int width = name.find("\\x") == std::string::npos ? 15 : std::max(15, static_cast<int>(name.size()));
  page.line()
      .text(name, width)
      .figure(in, "bytes/s", -11)
      .figure(link.sum(Role::bytes_sent), "bytes/s", -11)
      .figure(link.sum(Role::packets_received) + link.sum(Role::packets_sent), "/s", -9)
      .figure(in.number ? faults_of(link) : in, "/s", -9)
      .spark(link.history({Role::bytes_received, Role::bytes_sent}));
}

}  // namespace

void draw_network(Snapshot& snapshot, Page& page) {
  const std::vector<Device>& interfaces = snapshot.devices(is_of_link<DeviceKind::interface>);
  const std::vector<Device>& adapters = snapshot.devices(is_of_link<DeviceKind::rdma_port>);
  if (interfaces.empty() && adapters.empty()) return explain_absence(snapshot, page, "interfaces", "net.*");
  page.line().headings({{"LINK", 15}, {"IN", -11}, {"OUT", -11}, {"PACKETS", -9}, {"FAULTS", -9}});
  page.pin();
  for (const std::vector<Device>* links : {&adapters, &interfaces}) {
    for (const Device& link : *links) draw_link(page, escaped_name(link.key), snapshot.read(link));
  }
}

}  // namespace hwtap::top
