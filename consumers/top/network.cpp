#include "consumers/top/pages.hpp"

#include "base/text.hpp"

namespace hwtap::top {
namespace {

struct Names {
  const char* in;
  const char* out;
  const char* packets_in;
  const char* packets_out;
};

// Faults that were seen are shown even if a count is missing, but 0 takes every count.
Figure faults_of(const View& link) {
  double rate = 0;
  bool complete = true;
  for (const display::Observation* seen : link.all()) {
    const shm::Metric& metric = seen->entry->metric;
    if ((metric.flags & shm::kDisturbance) == 0 || metric.kind != shm::Kind::counter) continue;
    rate += seen->rate.value_or(0);
    complete &= seen->rate || seen->cause == shm::Cause::unsupported;
  }
  return rate > 0 || complete ? Figure{rate} : Figure{};
}

void draw_link(Page& page, const std::string& name, const View& link, const Names& names) {
  if (link.first(names.in) == nullptr) return;
  const Figure in = link.sum(names.in);
  // An escape makes a name longer, and its end may be all that tells it from another.
  const int width = name.find("\\x") == std::string::npos ? 15 : std::max(15, static_cast<int>(name.size()));
  page.line()
      .text(name, width)
      .figure(in, "bytes/s", -11)
      .figure(link.sum(names.out), "bytes/s", -11)
      .figure(link.sum(names.packets_in) + link.sum(names.packets_out), "/s", -9)
      .figure(in.number ? faults_of(link) : in, "/s", -9)
      .tab(kSparkColumn)
      .spark(link.history({names.in, names.out}, Line::kSparkCells));
}

}  // namespace

void draw_network(const Context& context) {
  auto& [snapshot, page, card] = context;
  const std::vector<Device>& interfaces = snapshot.devices("net.*", "device");
  const std::vector<Device>& adapters = snapshot.devices("infiniband.*", "device");
  if (interfaces.empty() && adapters.empty()) return explain_absence(context, "interfaces", "net.*");
  page.line()
      .heading("LINK", 15)
      .heading("IN", -11)
      .heading("OUT", -11)
      .heading("PACKETS", -9)
      .heading("FAULTS", -9);
  page.pin();
  for (const Device& adapter : adapters) {
    for (const Device& port :
         snapshot.devices(shm::full_name("infiniband.*", {{"device", adapter.key}}), "port")) {
      draw_link(page, escaped_name(adapter.key) + '/' + port.key, snapshot.look(port),
                {".port_rcv_data", ".port_xmit_data", ".port_rcv_packets", ".port_xmit_packets"});
    }
  }
  for (const Device& interface : interfaces) {
    draw_link(page, escaped_name(interface.key), snapshot.look(interface),
              {".rx_bytes", ".tx_bytes", ".rx_packets", ".tx_packets"});
  }
}

}  // namespace hwtap::top
