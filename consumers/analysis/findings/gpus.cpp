#include "base/text.hpp"
#include "consumers/analysis/findings/check.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

using display::readable;

constexpr double kLeastShare = 0.02;
constexpr double kLeastBusyPercent = 2;

// An idle GPU drops its clocks and its link, and some set throttle bits as they do.
bool was_idle(const Check& check, const Figures& figures) {
  const Figures* busy = check.beside(figures, "gpu.busy");
  return busy != nullptr && busy->mean < kLeastBusyPercent;
}

// Empty where the limit is the one that the card is built to run against.
std::string lowered_cap(Check& check, const Figures& reasons, double share) {
  const Figures* limit = check.beside(reasons, "gpu.power_limit");
  const Figures* usual = check.beside(reasons, "gpu.power_limit_default");
  const std::string device = device_of(*reasons.metric);
  if (limit == nullptr || usual == nullptr) {
    check.skip(device, device + " was at its power cap for " + percent_text(share) +
                           " of the run, and does not say whether that is its default");
    return "";
  }
  if (limit->min >= 0.99 * usual->max) return "";
  return "a power cap of " + readable(limit->min, "watts") + ", below its default of " +
         readable(usual->max, "watts") + ',';
}

std::string in_words(const std::string& reason) {
  if (reason == "thermal") return "heat (a thermal limit)";
  return reason == "external" ? "an external signal, such as the power supply's brake,"
                              : "a hardware slowdown (" + reason + ')';
}

}  // namespace

void check_gpu_throttling(Check& check) {
  for (const Figures* reasons : check.need({"gpu.throttle_reasons"})) {
    if (was_idle(check, *reasons)) continue;
    std::vector<std::string> causes;
    for (std::size_t bit = 0; bit < reasons->shares.size(); ++bit) {
      const std::string reason = display::bit_name(*reasons->metric, bit);
      const double share = reasons->shares[bit];
      // The limit on current goes with the one on power, and no user sets it.
      if (share < kLeastShare || reason == "current") continue;
      const std::string cause = reason == "power" ? lowered_cap(check, *reasons, share) : in_words(reason);
      if (!cause.empty()) causes.push_back(cause + " for " + percent_text(share) + " of the run");
    }
    if (causes.empty()) continue;
    const std::string device = device_of(*reasons->metric);
    std::string text = device + " was throttled by " + join(causes, ", and by ");
    if (const Figures* clock = check.beside(*reasons, "gpu.clock"))
      text += "; its clock was " + readable(clock->mean, "hertz") + " on average, and at most " +
              readable(clock->max, "hertz");
    if (const Figures* heat = check.beside(*reasons, "gpu.temperature"))
      text += "; it reached " + readable(heat->max, "celsius");
    check.raise(device, text + '.');
  }
}

void check_pcie_link(Check& check) {
  const Evidence widths = check.take({"nvidia.pcie_link_width", "amdgpu.pcie_link_width"});
  if (widths.empty()) check.need({"gpu.pcie_link_width"});
  for (const Figures* width : widths) {
    if (was_idle(check, *width)) continue;
    const std::string device = device_of(*width->metric);
    const Figures* most = check.beside(*width, width->metric->name + "_max");
    const Figures* busy = check.beside(*width, "gpu.busy");
    if (most == nullptr || (busy == nullptr && width->min < most->max)) {
      check.skip(device, device + " does not say how wide its link could be, or whether it was idle");
      continue;
    }
    if (width->min >= most->max) continue;
    // If it was narrow for longer than the GPU was idle, it was narrow under load.
    const double narrow_share =
        width->max < most->max ? 1 : (most->max - width->mean) / (most->max - width->min);
    if (busy == nullptr || narrow_share + busy->mean / 100 < 1 + kLeastShare) continue;
    check.raise(device, "The PCIe link of " + device + " was narrowed to " + count_text(width->min) +
                            " of its " + count_text(most->max) + " lanes, for " + percent_text(narrow_share) +
                            " of the run.");
  }
}

}  // namespace hwtap::analysis
