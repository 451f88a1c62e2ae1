// The records of a stream: what happened during a run.
// Times are CLOCK_MONOTONIC of the process that followed the run.
#pragma once

#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "base/time.hpp"
#include "consumers/model/device.hpp"

namespace hwtap::model {

inline constexpr std::uint32_t kMostNames = 4096;

// Times lie between 0 and this, so no sum of a few overflows.
inline constexpr std::int64_t kLatestNs = std::int64_t{1} << 60;

// A delta is exact for a group no slower than this, so the end of a run waits for its next sample.
inline constexpr std::int64_t kSlowestExactNs = 100'000'000;

struct Start {
  std::int64_t time_ns = 0;
  std::string host;
  std::vector<std::string> command;  // empty if it watched the node alone

  // Those that hold the command. Empty where every sampled group counts as the command's.
  std::vector<std::string> cgroups;

  std::vector<std::string> patterns;  // if the stream has only the metrics that match
  std::vector<std::string> notes;     // sentences on how the run was watched
};

struct End {
  std::int64_t time_ns = 0;
  std::optional<int> status;
  std::optional<std::int64_t> cpu_ns;  // of the command and its children
  std::int64_t follower_cpu_ns = 0;    // where that is not within cpu_ns
  std::set<unsigned> cpus;             // that the command might use; empty for all
  std::vector<std::string> notes;      // like those of the start
};

struct Sample {
  std::uint32_t group = 0;
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  std::uint64_t missed = 0;  // overwritten unread, since the group's previous sample
  std::span<const std::uint64_t> raw;
  std::span<const shm::Cause> causes;
};

// On each track, every `begin` is closed by an `end`, a `cut` or an `unfinished`, innermost first.
enum class MarkKind : std::uint8_t {
  begin = 0,
  end = 1,
  cut = 2,         // its end was among marks that were lost
  unfinished = 3,  // its thread or the run ended first
  slow = 4,        // marked after the fact
};

struct Mark {
  MarkKind kind = MarkKind::begin;
  std::int32_t cpu = -1;  // for `slow`
  std::uint32_t track = 0;
  std::uint32_t name = 0;
  std::int64_t begin_ns = 0;
  std::int64_t time_ns = 0;
};

// Something that a CPU or a device did, which no counter can hold.
struct Event {
  enum class Kind : std::uint8_t { task_ran = 0, interrupt = 1, gpu_error = 2 };

  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;  // its place in the stream
  std::int32_t cpu = -1;
  Kind kind{};
  std::string who;  // the task's, the interrupt's or the device's name
};

// Marks that were lost. With a name, some of that region's marks were lost, and it gives the calls and the
// time that they held.
struct Loss {
  std::uint64_t marks = 0;
  std::uint32_t name = 0;
  std::int64_t calls = 0;
  std::int64_t time_ns = 0;
};

// An MPI rank on this node, from MPI_Init to MPI_Finalize.
struct Rank {
  std::uint32_t rank = 0;
  std::uint32_t pid = 0;
  std::int64_t time_ns = 0;
  std::int64_t mpi_ns = 0;
  std::uint64_t calls = 0;
  std::set<unsigned> cpus;
  std::vector<std::string> gpus;  // their PCI addresses
};

// One thread's time in a region, and its time in MPI there but not in a region within.
struct Spent {
  std::uint32_t pid = 0;
  std::uint32_t name = 0;
  std::int64_t time_ns = 0;
  std::int64_t mpi_ns = 0;
};

// A time with no engine.
struct Gap {
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  bool restarted = false;
};

inline bool has_value(shm::Cause cause) { return cause <= shm::Cause::saturated; }

inline double value_of(const shm::Metric& metric, std::uint64_t raw) {
  const bool is_signed = (metric.flags & shm::kSigned) != 0;
  return (is_signed ? static_cast<double>(static_cast<std::int64_t>(raw)) : static_cast<double>(raw)) *
         metric.scale;
}

// Whether its values are whole numbers, which can then be given to the last digit.
inline bool has_whole_scale(const shm::Metric& metric) {
  return metric.scale >= 1 && metric.scale < 0x1p62 && metric.scale == std::floor(metric.scale);
}

// Of the wall clock from the monotonic one. Slewing moves both alike, so only a step or a suspend changes it.
inline bool is_clock_step(std::int64_t offset_before_ns, std::int64_t offset_ns) {
  constexpr std::int64_t kSmallestStepNs = 100'000'000;
  return std::abs(offset_ns - offset_before_ns) >= kSmallestStepNs;
}

// The engine's account of itself says nothing of the hardware.
inline bool is_engines(const shm::Metric& metric) { return metric.source == shm::kEngineSource; }

inline bool is_drivers_detail(const shm::Metric& metric) {
  return metric.role == Role::driver_drops || metric.role == Role::driver_link_errors;
}

// The engine's account of a privileged group has values even where the group is denied all of its own.
inline bool is_privileged_reading(const shm::Metric& metric) {
  return (metric.flags & shm::kPrivileged) != 0 && !is_engines(metric);
}

}  // namespace hwtap::model
