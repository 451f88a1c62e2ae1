#include <algorithm>

#include "consumers/analysis/findings/check.hpp"
#include "consumers/display/units.hpp"
#include "shm/support/text.hpp"

namespace hwtap::analysis {
namespace {

enum class Trouble { none, drop, congestion, retransmit, error };

// Drivers name their own statistics, so the words decide.
Trouble trouble_in(const shm::Metric& metric) {
  const std::string name = lower_case(metric.name);
  const auto mentions = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return name.find(word) != name.npos; });
  };
  // Flushed work is how a queue is closed, and management packets are not the program's.
  if (mentions({"cqe_", "flush", "vl15"})) return Trouble::none;
  if (mentions({"xmit_wait", "cnp", "ecn_marked"})) return Trouble::congestion;
  if (mentions({"retrans", "retry", "seq_err", "out_of_seq", "ack_timeout"})) return Trouble::retransmit;
  return mentions({"drop", "discard", "out_of_buffer"}) ? Trouble::drop : Trouble::error;
}

Check::Filter is(Trouble trouble) {
  return [=](const shm::Metric& metric) { return trouble_in(metric) == trouble; };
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

// One finding for each device, with its largest counts.
void raise_each(Check& check, Evidence risen, const std::string& what) {
  constexpr std::size_t kMostNamed = 4;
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

Evidence both(Evidence first, const Evidence& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

void check_dropped_packets(Check& check) {
  Evidence drops = both(check.need({"net."}, is(Trouble::drop)),
                        check.take({"infiniband.", "ethtool."}, is(Trouble::drop)));
  std::erase_if(drops, [&](const Figures* one) {
    // An InfiniBand fabric is built to lose nothing.
    if (one->metric->name.starts_with("infiniband.")) return one->delta < 1;
    return !is_more_than_a_trickle(*one, traffic_of(check, *one, {"net.rx_packets", "net.tx_packets"}));
  });
  raise_each(check, drops, "dropped packets");
}

void check_congestion(Check& check) {
  Evidence signs = check.need({"infiniband."}, is(Trouble::congestion));
  std::erase_if(signs, [&](const Figures* one) {
    // Any busy port waits a little. A tick is about the time that a word takes to send.
    if (one->metric->name.ends_with("xmit_wait"))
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
  Evidence fabric = check.take({"infiniband."}, is(Trouble::retransmit));
  std::erase_if(fabric, [](const Figures* one) { return one->delta < 1; });
  raise_each(check, fabric, "had to retransmit");
}

void check_link_errors(Check& check) {
  Evidence errors = both(check.need({"net."}, is(Trouble::error)),
                         check.take({"infiniband.", "ethtool."}, is(Trouble::error)));
  std::erase_if(errors, [](const Figures* one) { return one->delta < 1; });
  raise_each(check, errors, "had link errors");
}

}  // namespace hwtap::analysis
