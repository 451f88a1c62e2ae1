// Keeps NVML open, and opens it again when the driver or its set of GPUs has changed.
#include <algorithm>

#include "engine/sources/gpu/nvidia/groups.hpp"
#include "engine/sources/gpu/nvidia/pcie_bytes.hpp"
#include "engine/sources/gpu/nvidia/survey.hpp"

namespace hwtap::engine {
namespace {

constexpr unsigned kMostGpus = 256;

struct Session {
  std::shared_ptr<const Nvml> nvml;
  std::string bound;  // the fingerprint of the driver's devices when it was opened
  std::uint64_t serial = 0;
  std::vector<nvidia::GpuFacts> facts;  // by the GPU's index

  // By the GPU's index too, but kept when NVML is opened again: a task keeps its metrics and its period for
  // as long as the engine runs.
  std::vector<std::vector<nvidia::GroupChoice>> groups;
};

bool all_sleep(const std::vector<Path>& devices) {
  return !devices.empty() && std::ranges::all_of(devices, [](const Path& device) {
    return is_asleep(text_of(device / "power/runtime_status"));
  });
}

Path pci_devices(const DiscoveryContext& context) { return context.root / "sys/bus/pci/devices"; }

void survey_cards(const DiscoveryContext& context, Session& session, unsigned count) {
  // A period in the source's own section overrides the budget, so then nothing is timed or regrouped.
  const bool has_budget = !context.section.sampling.period;
  const bool times_calls = has_budget && session.groups.size() < count;
  session.facts = nvidia::survey({session.nvml, count, context.filter(), pci_devices(context), times_calls});
  const auto wanted =
      static_cast<unsigned>(std::ranges::count(session.facts, true, &nvidia::GpuFacts::is_wanted));
  for (std::size_t index = session.groups.size(); index < count; ++index) {
    session.groups.push_back(has_budget ? nvidia::choose_groups(session.facts[index].costs, wanted)
                                        : nvidia::choose_groups({}, 1));
  }
}

std::vector<Plan> plan_card(const DiscoveryContext& context, const Session& session, unsigned index) {
  const nvidia::GpuFacts& facts = session.facts[index];
  const nvidia::Gpu gpu{session.nvml,
                        session.nvml->driver(),
                        index,
                        "nvidia." + std::to_string(index),
                        context.filter(),
                        pci_devices(context),
                        facts.unsupported};
  const Sampling& section = context.section.sampling;
  const Duration period = section.period.value_or(context.settings.period());
  std::vector<Plan> plans;
  for (const nvidia::GroupChoice& group : session.groups[index])
    plans.push_back(nvidia::plan_group(gpu, group, period, facts.model_has_energy));
  plans.push_back(nvidia::plan_pcie_bytes(gpu, facts.link_generation, section));
  return plans;
}

}  // namespace

void discover_nvidia(DiscoveryContext& context) {
  Session& session = context.keep<Session>();
  const std::vector<Path> devices = list(context.root / "sys/bus/pci/drivers/nvidia", "*:*:*");
  std::string bound;
  for (const Path& device : devices) bound += context.fingerprint(device);
  if (!session.nvml) {
    context.absence = "every NVIDIA GPU is asleep, and NVML would wake it";
    if (all_sleep(devices)) return;
    session = {std::make_shared<const Nvml>(), bound, session.serial + 1, {}, session.groups};
  }
  unsigned count = 0;
  const Nvml::Status status = session.nvml->count(count);
  context.absence =
      status == Nvml::Status::ok ? "NVML finds no GPU" : "NVML: " + session.nvml->explain(status);
  // NVML counts its users, and looks for GPUs again only after the last has gone. With no plan, the probes
  // end.
  if (status != Nvml::Status::ok || count == 0 || bound != session.bound) return session.nvml.reset();
  context.absence = "include and exclude allow no GPU";
  count = std::min(count, kMostGpus);
  if (session.facts.size() != count) survey_cards(context, session, count);
  for (unsigned index = 0; index < count; ++index) {
    for (Plan& plan : plan_card(context, session, index)) {
      plan.fingerprint = std::to_string(session.serial);
      context.plans.push_back(std::move(plan));
    }
  }
}

}  // namespace hwtap::engine
