#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "consumers/analysis/findings/check.hpp"
#include "consumers/display/units.hpp"
#include "shm/network_roles.hpp"

namespace hwtap::analysis {
namespace {

using shm::Role;

Check::Filter is(Role role, Role other = Role::none) {
  return [=](const shm::Metric& metric) {
    const Role its = shm::network_role_of(metric.name);
    return its != Role::none && (its == role || its == other);
  };
}

double traffic_of(const Check& check, const Figures& figures, std::initializer_list<const char*> names) {
  double total = 0;
  for (const char* name : names) {
    if (const Figures* traffic = check.beside(figures, name)) total += traffic->delta;
  }
  return total;
}

// A trickle is usual: a link drops the odd packet of a protocol that it does not speak.
bool is_more_than_a_trickle(const Figures& figures, double packets) {
  return figures.delta >= 3 && (figures.rate >= 1 || (packets >= 1e5 && figures.delta >= 1e-4 * packets));
}

// Whether a deeper interface only repeats what the outermost counted: one of them, or all, as a bond does.
// Any other count is its own.
bool is_echo(const Figures& figures, const Evidence& risen) {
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

// One finding for each device, with its largest counts. They are never added up, since a queue, its card and
// the kernel may each count the same packet.
void raise_each(Check& check, const Evidence& all_risen, const std::string& what) {
  constexpr std::size_t kMostNamed = 4;
  Evidence risen = all_risen;
  std::erase_if(risen, [&](const Figures* one) { return is_echo(*one, all_risen); });
  std::ranges::stable_sort(risen, std::greater(), [](const Figures* one) { return one->delta; });
  std::map<std::string, std::vector<std::string>> by_device;
  for (const Figures* one : risen) {
    std::vector<std::string>& counts = by_device[device_of(*one->metric)];
    if (counts.size() < kMostNamed)
      counts.push_back(one->metric->name + " rose by " + count_text(one->delta));
  }
  for (const auto& [device, counts] : by_device)
    check.raise(device, device + ' ' + what + ": " + join(counts, ", ") + '.');
}

Evidence that_rose(Evidence evidence) {
  std::erase_if(evidence, [](const Figures* one) { return one->delta < 1; });
  return evidence;
}

Evidence both(Evidence first, const Evidence& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

void check_dropped_packets(Check& check) {
  Evidence drops = both(check.need({"net."}, is(Role::drops, Role::driver_drops)),
                        check.take({"infiniband.", "ethtool."}, is(Role::drops, Role::driver_drops)));
  std::erase_if(drops, [&](const Figures* one) {
    // An InfiniBand fabric is built to lose nothing.
    if (one->metric->name.starts_with("infiniband.")) return one->delta < 1;
    return !is_more_than_a_trickle(*one, traffic_of(check, *one, {"net.rx_packets", "net.tx_packets"}));
  });
  raise_each(check, drops, "dropped packets");
}

void check_congestion(Check& check) {
  Evidence signs = check.need({"infiniband."}, is(Role::congestion_notices, Role::send_waits));
  std::erase_if(signs, [&](const Figures* one) {
    // Any busy port waits a little. A tick is about the time that a word takes to send.
    if (one->metric->name == "infiniband.port_xmit_wait")
      return one->delta < std::max(1000.0, 0.01 * traffic_of(check, *one, {"infiniband.port_xmit_data"}) / 4);
    return one->delta < std::max(10.0, 1e-3 * traffic_of(check, *one, {"infiniband.port_xmit_packets"}));
  });
  raise_each(check, signs, "met InfiniBand congestion");
}

void check_retransmits(Check& check) {
  for (const Figures* again : check.need({"tcp.RetransSegs"})) {
    const double sent = traffic_of(check, *again, {"tcp.OutSegs"});
    if (is_more_than_a_trickle(*again, sent) && again->delta >= 1e-3 * sent)
      check.raise("", "TCP retransmitted " + count_text(again->delta) + " segments, beside " +
                          count_text(sent) + " sent once.");
  }
  raise_each(check, that_rose(check.take({"infiniband."}, is(Role::retransmits))), "had to retransmit");
  raise_each(check, that_rose(check.take({"infiniband."}, is(Role::retries_exhausted))),
             "ran out of retries, so a queue pair failed");
}

void check_link_errors(Check& check) {
  const Evidence errors =
      both(check.need({"net."}, is(Role::link_errors, Role::driver_link_errors)),
           check.take({"infiniband.", "ethtool."}, is(Role::link_errors, Role::driver_link_errors)));
  raise_each(check, that_rose(errors), "had link errors");
}

}  // namespace hwtap::analysis
