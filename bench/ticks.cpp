#include "ticks.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <thread>

namespace hwtap::bench {

using namespace std::chrono_literals;

std::vector<FloorFile> five_files() {
  return {{.path = "/proc/stat", .is_one_record = true},
          {.path = "/proc/meminfo", .is_one_record = true},
          {"/proc/vmstat"},
          {"/proc/net/dev"},
          {"/proc/diskstats"}};
}

Duration turn_at(Duration period) { return std::max<Duration>(20 * period, 300ms); }

void sleep_to_next_tick(Duration period) {
  const timespec due = to_timespec((monotonic_ns() / period.count() + 1) * period.count());
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, nullptr);
}

double thread_per_tick(Duration period, Duration turn, const std::function<void()>& tick) {
  const std::int64_t ticks = turn / period;
  std::int64_t used_ns = 0;
  std::thread([&] {
    pin(two_cpus().first);
    prctl(PR_SET_TIMERSLACK, 1UL);
    used_ns = -clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (std::int64_t i = 0; i < ticks; ++i) {
      sleep_to_next_tick(period);
      tick();
    }
    used_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }).join();
  return static_cast<double>(used_ns) / 1e3 / static_cast<double>(ticks);
}

FloorReader::FloorReader(std::vector<FloorFile> files, Until until)
    : files_(std::move(files)), until_(until) {
  opened_.reserve(files_.size());
  for (const FloorFile& file : files_) opened_.emplace_back(open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
}

void FloorReader::tick() {
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (ticks_ % files_[i].every != 0) continue;
    const ssize_t most_at_end =
        until_ == Until::short_read && files_[i].is_one_record ? std::ssize(buffer_) - 1 : 0;
    for (ssize_t at = 0, count = most_at_end + 1; count > most_at_end; at += count)
      count = pread(opened_[i].get(), buffer_.data(), buffer_.size(), at);
  }
  ++ticks_;
}

double process_per_tick(pid_t process, Duration period, Duration turn,
                        const std::function<std::uint64_t()>& ticks) {
  kill(process, SIGCONT);
  // The turn begins and ends between two ticks, once the process has caught up.
  std::this_thread::sleep_for(20ms);
  sleep_to_next_tick(period);
  std::this_thread::sleep_for(period / 2);
  const std::uint64_t before = ticks ? ticks() : 0;
  const std::int64_t start_ns = cpu_time_ns(process);
  std::this_thread::sleep_for(turn);
  const std::int64_t used_ns = cpu_time_ns(process) - start_ns;
  const std::uint64_t count = ticks ? ticks() - before : turn / period;
  kill(process, SIGSTOP);
  return static_cast<double>(used_ns) / 1e3 / static_cast<double>(count);
}

FiveSources::FiveSources(Duration period)
    : period_(period),
      engine_({"--sources", "cpu,memory,vmstat,net,disk", "--period", std::to_string(period.count()) + "ns",
               "--cpu", std::to_string(two_cpus().first)}) {
  kill(engine_.pid(), SIGSTOP);
}

// A tick counts as many times as the group that took the fewest samples has it.
double FiveSources::per_tick() {
  const std::array metrics{reader_.find("cpu.ctxt"), reader_.find("memory.MemFree"),
                           reader_.find("vmstat.pgfault"), reader_.find("net.rx_bytes{device=lo}")};
  std::array<std::uint64_t, metrics.size()> first{};
  return process_per_tick(engine_.pid(), period_, turn_at(period_), [&] {
    std::uint64_t fewest = UINT64_MAX;
    for (std::size_t i = 0; i < metrics.size(); ++i) {
      const std::uint64_t sequence = reader_.read(metrics.at(i)).sequence;
      if (first.at(i) == 0) first.at(i) = sequence;
      fewest = std::min(fewest, sequence - first.at(i));
    }
    return fewest;
  });
}

}  // namespace hwtap::bench
