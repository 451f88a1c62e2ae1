#include "engine/schedule/engine.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "engine/schedule/self_probe.hpp"
#include "engine/schedule/threads.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

std::string description(shm::Hardware hardware, const CpuChoice& cpus) {
  hardware.sampler_cpu = cpus.sampler;
  hardware.background_cpus = cpu_list_text(cpus.background);
  return shm::encode(hardware);
}

}  // namespace

Engine::Engine(const Settings& settings, const Root& root, const CpuChoice& cpus,
               const shm::Hardware& hardware, const std::string& segment_path)
    : settings_(settings),
      root_(root),
      publisher_({.path = segment_path,
                  .capacity_bytes = settings.capacity_bytes,
                  .mode = settings.readers.mode,
                  .group = settings.readers.group,
                  .engine_cpu = cpus.sampler,
                  .hardware = description(hardware, cpus)},
                 source_names(), warnings_),
      lanes_(publisher_, settings_, cpus) {}

void Engine::start() {
  if (!present(root_ / "proc") && !present(root_ / "sys")) {
    warnings_.add("--root " + quote(settings_.root) +
                  " holds neither proc nor sys; name the directory that does");
  }
  std::vector<Source> sources;
  for (const Source& source : all_sources()) {
    const std::string name(source.name);
    const std::string reason = why_off(source, settings_, root_);
    if (reason.empty()) {
      if (source.verify != nullptr) source.verify(settings_);
      sources.push_back(source);
    } else {
      publisher_.set_state(name, shm::SourceState::off, reason);
    }
  }
  // Registers may be found after the tables have their lanes, and must not then share a thread with them.
  if (std::ranges::count(sources, std::string_view("mmio"), &Source::name) > 0) {
    for (const MmioSettings& block : settings_.mmio) {
      if (!hides_privileged(settings_, block.sampling))
        lanes_.expect(block.sampling.period.value_or(settings_.period()));
    }
  }
  const auto now = Countdown::Clock::now();
  const Surroundings around{settings_,
                            root_,
                            publisher_,
                            lanes_,
                            warnings_,
                            surveyed_.emplace(sources.size(), now + 300ms),
                            tried_.emplace(sources.size(), now + 900ms)};
  for (const Source& source : sources) {
    start_thread("hwtap-survey", [source, around] { Supervisor(source, around).run(); });
  }
  around.tried.wait();
  std::uint64_t version = 0;
  for (const auto& task : lanes_.running(version).value_or(Tasks{})) task->declare_if_unread();

  Plan self = plan_self(lanes_, settings_);
  const auto task = std::make_shared<Task>(self.name, publisher_, pace_of(self, {}, settings_));
  lanes_.start(task, std::move(self)).wait();
  publisher_.reveal();
}

}  // namespace hwtap::engine
