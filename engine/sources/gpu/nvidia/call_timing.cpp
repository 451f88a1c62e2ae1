#include "engine/sources/gpu/nvidia/call_timing.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <numeric>

#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeForRepeats = 8ms;

// How long one reading takes by the wall clock, since a call that sleeps may hold the driver's lock. But at
// start-up many threads want one CPU, so a reading that was preempted and never slept counts its CPU time.
std::optional<Duration> time_reading(RowReader& rows, const Nvml& nvml, Nvml::Device device) {
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_THREAD, &before);
  const std::int64_t start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const std::int64_t start_ns = monotonic_ns();
  const Cause cause = rows.read(nvml, device);
  const Duration wall(monotonic_ns() - start_ns);
  const Duration cpu(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns);
  getrusage(RUSAGE_THREAD, &after);
  if (cause != Cause::ok) return std::nullopt;
  const bool was_only_preempted = after.ru_nivcsw != before.ru_nivcsw && after.ru_nvcsw == before.ru_nvcsw;
  return was_only_preempted ? std::min(wall, cpu) : wall;
}

}  // namespace

std::optional<CallTiming> time_calls(const Nvml& nvml, Nvml::Device device) {
  std::vector<RowReader> topics;
  topics.reserve(kTopics);
  for (std::size_t i = 0; i < kTopics; ++i)
    topics.emplace_back(rows_of(static_cast<Topic>(i)), nvml.driver());
  CallTiming timing;
  timing.costs.fill(Duration::max());
  std::array<std::size_t, kTopics> order{};
  std::iota(order.begin(), order.end(), 0);

  // A cold start or a stall only ever adds time, so the least of the tries counts. The dearest topics are
  // repeated first, since an outlier is among them. A third try is made only where it is sure to fit.
  Duration left = kTimeForRepeats;
  for (int attempt = 1; attempt <= 3; ++attempt) {
    for (const std::size_t topic : order) {
      Duration& least = timing.costs.at(topic);
      if (attempt > 1 && left <= (attempt == 2 ? Duration{} : 4 * least)) continue;
      const std::optional<Duration> cost = time_reading(topics[topic], nvml, device);
      if (!cost) return std::nullopt;
      least = std::min(least, *cost);
      if (attempt > 1) left -= least;
    }
    std::ranges::sort(order, std::greater(), [&](std::size_t topic) { return timing.costs.at(topic); });
  }

  for (const RowReader& topic : topics) {
    for (std::size_t i = 0; i < topic.rows().size(); ++i) {
      if (topic.reading(i).cause == Cause::unsupported) timing.unsupported.push_back(topic.rows()[i].what);
    }
  }
  return timing;
}

}  // namespace hwtap::engine::nvidia
