// The kernel's own counters for each CPU, read from memory that BPF programs keep. Their hooks cost every
// task on the node a little, so they are attached only while a reader holds a period.
#include <algorithm>
#include <array>

#include "base/cpu_text.hpp"
#include "engine/bpf/cpu_counters.hpp"
#include "engine/probe/discovery_context.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::array kKernelModes{"busy", "idle", "irq", "softirq"};
constexpr std::size_t kMetricsOfACpu = kKernelModes.size() + 3;

// A row that its CPU has written since the last sample takes a cache miss or two.
constexpr Duration kRowReadTime = 100ns;

void add_kernel_fields(unsigned cpu, std::vector<Field>& fields) {
  // A stopwatch that is stopped late makes its total jump, so the unit's bound on a rise does not hold.
  constexpr Wrap kUnbounded = Wrap().at_most(std::numeric_limits<double>::infinity());
  const auto add = [&](const char* name, bool is_time, const char* help) -> shm::Metric& {
    fields.push_back({{.name = name,
                       .labels = {{"cpu", std::to_string(cpu)}},
                       .kind = Kind::counter,
                       .unit = is_time ? "seconds" : "",
                       .scale = is_time ? 1e-9 : 1,
                       .flags = shm::kNeedsPolling,
                       .help = help},
                      kUnbounded});
    return fields.back().metric;
  };
  for (const char* mode : kKernelModes)
    add("kernel.time", true, "Time that the CPU has spent in this mode").labels.push_back({"mode", mode});
  add("kernel.switches", false, "Times that the CPU has gone from one task to another");
  add("kernel.wait_time", true, "Time that tasks have waited for this CPU, counted as each wait ends");
  add("kernel.interrupts", false, "Interrupts that the CPU has handled");
}

class KernelCounters : public Probe {
 public:
  KernelCounters(std::shared_ptr<const CpuCounters> counters, const std::set<unsigned>& cpus)
      : counters_(std::move(counters)), cpus_(cpus.begin(), cpus.end()), times_(cpus.size()) {}

  void sample(MetricSink& sink) override {
    if (cells_.empty()) declare(sink);
    const std::uint32_t turn = counters_->turn();
    if (turn % 2 == 0) return cells_.fail_all(Cause::not_polled);
    const bool is_new = std::exchange(turn_, turn) != turn;
    if (is_new) std::ranges::fill(times_, Times{});
    const std::int64_t now_ns = shm::precise_ns() - clock_offset_ns_;
    for (std::size_t i = 0; i < cpus_.size(); ++i) write_cpu(i, counters_->read(cpus_[i], now_ns));
    if (counters_->turn() != turn) return cells_.fail_all(Cause::not_polled);
    if (is_new) cells_.renew_even_if_failed();
  }

 private:
  using Times = std::array<std::int64_t, kKernelModes.size()>;

  void declare(MetricSink& sink) {
    std::vector<Field> fields;
    for (const unsigned cpu : cpus_) add_kernel_fields(cpu, fields);
    cells_ = sink.declare("kernel", fields, MetricSink::Scope::mixed);
  }

  void write_cpu(std::size_t index, const std::optional<CpuCounts>& counts) noexcept {
    std::size_t cell = index * kMetricsOfACpu;
    if (!counts) {
      for (std::size_t i = 0; i < kMetricsOfACpu; ++i) cells_.fail(cell + i, Cause::too_soon);
      return;
    }
    const Times times{counts->busy_ns, counts->idle_ns, counts->interrupt_ns, counts->softirq_ns};
    for (std::size_t mode = 0; mode < times.size(); ++mode) {
      // A hook reads the clock a moment before it stores, so the last sample may have been that much ahead.
      std::int64_t& time_ns = times_[index][mode];
      time_ns = std::max(time_ns, times[mode]);
      cells_.set(cell++, {static_cast<std::uint64_t>(time_ns)});
    }
    cells_.set_from(cell, {{counts->switches},
                           counts->wait_ns ? Reading{*counts->wait_ns} : Reading{0, Cause::unsupported},
                           {counts->interrupts}});
  }

  std::shared_ptr<const CpuCounters> counters_;
  std::vector<unsigned> cpus_;
  std::vector<Times> times_;  // as last published
  std::int64_t clock_offset_ns_ = shm::namespace_offset_ns();
  std::uint32_t turn_ = 0;
  Cells cells_;
};

// Loading takes tens of milliseconds, so it is tried once.
struct LoadedCounters {
  std::shared_ptr<CpuCounters> counters;
  std::string failure;
};

std::shared_ptr<CpuCounters> load_counters(DiscoveryContext& context) {
  auto& loaded = context.keep<LoadedCounters>();
  try {
    if (!shm::known_namespace_offset_ns())
      throw std::runtime_error("its time namespace is not known; mount /proc");
    if (!loaded.counters && loaded.failure.empty()) loaded.counters = std::make_shared<CpuCounters>();
  } catch (const std::runtime_error& error) {
    loaded.failure = error.what();
  }
  context.absence = loaded.failure;
  return loaded.counters;
}

}  // namespace

void discover_kernel(DiscoveryContext& context) {
  if (hides_privileged(context.settings, context.section.sampling)) {
    context.absence =
        "it is privileged, and readers is \"everyone\"; set public = true in [source.kernel] to publish it";
    return;
  }
  const std::shared_ptr<CpuCounters> counters = load_counters(context);
  if (!counters) return;
  const std::set<unsigned> online = parse_cpu_list(text_of("/sys/devices/system/cpu/online"));
  // An owner who names the source, or gives it a period, has asked for it for good.
  const bool is_chosen = context.settings.sources || context.section.sampling.period;
  if (is_chosen) counters->attach();
  Plan& plan = context.plans.emplace_back(Plan{.name = "kernel",
                                               .fingerprint = cpu_list_text(online),
                                               .probe = std::make_unique<KernelCounters>(counters, online),
                                               .blocking = Blocking::never,
                                               .minimum_period = 1us,
                                               .cost = std::ssize(online) * kRowReadTime});
  if (is_chosen) return;
  plan.resting_period = 10s;
  plan.on_demand = [counters](bool is_wanted) { return is_wanted ? counters->attach() : counters->detach(); };
}

}  // namespace hwtap::engine
