// Checks of the network: drops, congestion, retransmissions and errors.
#include <algorithm>
#include <cmath>

#include "consumers/analysis/findings/check.hpp"
#include "shm/legacy/roles.hpp"

namespace hwtap::analysis {
namespace {

double traffic_of(const Check& check, const Figures& figures, Check::Roles roles) {
  double total = 0;
  for (const Role role : roles) {
    if (const Figures* traffic = check.beside(figures, role)) total += traffic->delta;
  }
  return total;
}

// A trickle is usual: a link drops the odd packet of a protocol that it does not speak.
bool is_more_than_a_trickle(const Figures& figures, double packets) {
  return figures.delta >= 3 && (figures.rate >= 1 || (packets >= 1e5 && figures.delta >= 1e-4 * packets));
}

// Whether a stacked interface's count merely repeats that of one outermost interface, or the sum of them all,
// as a bond's does.
bool is_echo(const Figures& figures, const FigureList& risen) {
  const auto is_repeated = [](const Figures& one) { return (one.metric->flags & shm::kRepeated) != 0; };
  if (!is_repeated(figures)) return false;
  // The kernel reads one interface a moment after another.
  const auto matches = [&](double count) { return std::abs(count - figures.delta) <= 0.02 * figures.delta; };
  double on_all = 0;
  for (const Figures* other : risen) {
    if (is_repeated(*other) || other->metric->name != figures.metric->name) continue;
    if (matches(other->delta)) return true;
    on_all += other->delta;
  }
  return matches(on_all);
}

// A run that never slept, and had no socket or RDMA device to poll, cannot have waited for the network.
bool may_be_harmed(const Check& check) {
  const AccountEvidence* evidence = check.long_enough_account();
  return evidence == nullptr || evidence->uses_network ||
         evidence->share(&TimeSplit::blocked) + evidence->share(&TimeSplit::io) >= 0.05;
}

// One finding for each device, with its largest counts. They are never added up, since a queue, its card and
// the kernel may each count the same packet.
void raise_each(Check& check, FigureList risen, Symptom symptom = Symptom::counts_rose) {
  constexpr std::size_t kMostNamed = 4;
  if (!may_be_harmed(check)) return;
  std::erase_if(risen, [](const Figures* one) { return one->delta < 1; });
  std::erase_if(risen, [all = risen](const Figures* one) { return is_echo(*one, all); });
  std::ranges::stable_sort(risen, std::greater(), &Figures::delta);
  std::map<Device, std::vector<Finding::Part>> by_device;
  for (const Figures* one : risen) {
    std::vector<Finding::Part>& counts = by_device[device_of(*one->metric)];
    if (counts.size() < kMostNamed) counts.push_back({one->metric->name, one->delta});
  }
  for (const auto& [device, counts] : by_device)
    check.raise({.symptom = symptom, .device = device, .parts = counts});
}

// Every machine's interfaces have the kernel's counts, and no other source's can stand in for those.
FigureList link_counts(Check& check, Role role, Role drivers_role) {
  const auto is_kernels = [&](const shm::Metric& metric) {
    return metric.name.starts_with(shm::usual_name_of(role));
  };
  FigureList counts = check.need({role}, is_kernels);
  std::ranges::copy(check.take({role}, std::not_fn(is_kernels)), std::back_inserter(counts));
  std::ranges::copy(check.take({drivers_role}), std::back_inserter(counts));
  return counts;
}

}  // namespace

void check_dropped_packets(Check& check) {
  FigureList drops = link_counts(check, Role::drops, Role::driver_drops);
  std::erase_if(drops, [&](const Figures* one) {
    // An RDMA fabric is built to lose nothing.
    return one->metric->device.kind != DeviceKind::rdma_port &&
           !is_more_than_a_trickle(*one,
                                   traffic_of(check, *one, {Role::packets_received, Role::packets_sent}));
  });
  raise_each(check, drops);
}

void check_congestion(Check& check) {
  FigureList signs = check.need({Role::congestion_notices, Role::send_waits});
  std::erase_if(signs, [&](const Figures* one) {
    // Any busy port waits a little. A tick is about the time that four bytes take to send.
    if (one->metric->role == Role::send_waits)
      return one->delta < std::max(1000.0, 0.01 * traffic_of(check, *one, {Role::bytes_sent}) / 4);
    return one->delta < std::max(10.0, 1e-3 * traffic_of(check, *one, {Role::packets_sent}));
  });
  raise_each(check, signs);
}

void check_retransmits(Check& check) {
  for (const Figures* again : check.need({Role::retransmits}, on(DeviceKind::none))) {
    const double sent = traffic_of(check, *again, {Role::packets_sent});
    if (is_more_than_a_trickle(*again, sent) && again->delta >= 1e-3 * sent && may_be_harmed(check))
      check.raise({.symptom = Symptom::tcp_retransmits, .count = again->delta, .reference = sent});
  }
  raise_each(check, check.take({Role::retransmits}, std::not_fn(on(DeviceKind::none))));
  raise_each(check, check.take({Role::retries_exhausted}), Symptom::retries_exhausted);
}

void check_link_errors(Check& check) {
  raise_each(check, link_counts(check, Role::link_errors, Role::driver_link_errors));
}

}  // namespace hwtap::analysis
