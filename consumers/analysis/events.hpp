// What happened during a run, as a stream. A live feed and a recording give the same one.
// Times are CLOCK_MONOTONIC of the process that followed the run.
#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "base/time.hpp"
#include "shm/metric.hpp"

namespace hwtap::analysis {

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

// With a name, some of that region's marks were lost, and it gives the calls and the time that they held.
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

// Samples and marks come in the order of their times, but for one whose writer was held up.
// The last sample of each group comes before `start`, and the next after `end`.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void clock(std::int64_t /*monotonic_ns*/, std::int64_t /*wall_ns*/) {}
  virtual void source(const shm::Source&) {}

  // Groups count from 0, in this order. A metric may come again in a later group, with new raw values.
  virtual void group(const shm::Group&) {}

  // Names count from 1, in this order. A region's parent is the one around it, or 0.
  virtual void name(std::uint32_t /*parent*/, std::string_view /*text*/) {}

  // The thread that makes a track's marks from here on.
  virtual void thread(std::uint32_t /*track*/, std::uint32_t /*pid*/, std::uint32_t /*tid*/) {}

  virtual void start(const Start&) {}
  virtual void sample(const Sample&) {}
  virtual void mark(const Mark&) {}
  virtual void loss(const Loss&) {}
  virtual void gap(const Gap&) {}
  virtual void spent(const Spent&) {}
  virtual void rank(const Rank&) {}
  virtual void end(const End&) {}
};

inline bool has_value(shm::Cause cause) { return cause <= shm::Cause::saturated; }

inline double value_of(const shm::Metric& metric, std::uint64_t raw) {
  const bool is_signed = (metric.flags & shm::kSigned) != 0;
  return (is_signed ? static_cast<double>(static_cast<std::int64_t>(raw)) : static_cast<double>(raw)) *
         metric.scale;
}

// Of the wall clock from the monotonic one. Slewing moves both alike, so only a step or a suspend changes it.
inline bool is_clock_step(std::int64_t offset_before_ns, std::int64_t offset_ns) {
  constexpr std::int64_t kSmallestStepNs = 100'000'000;
  return std::abs(offset_ns - offset_before_ns) >= kSmallestStepNs;
}

// The engine's account of itself says nothing of the hardware.
inline bool is_engines(const shm::Metric& metric) { return metric.name.starts_with("engine."); }

}  // namespace hwtap::analysis
