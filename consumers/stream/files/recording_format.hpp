// The records of a recording. docs/recording.md is the specification; this is its one copy in code.
#pragma once

#include <bit>

#include "consumers/stream/files/codec.hpp"

namespace hwtap::stream {

inline constexpr std::string_view kMagic = "HWTAPREC";
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::size_t kLargestFrameBytes = 64 << 20;  // once unpacked

enum class Type : std::uint8_t {
  clock = 1,
  source,
  group,
  name,
  thread,
  start,
  sample,
  mark,
  loss,
  gap,
  end,
  spent,
  rank,
  event
};

template <class Given, class Wanted>
concept Is = std::same_as<std::remove_const_t<Given>, Wanted>;

void fields(auto& io, Is<shm::Source> auto& source) {
  io.text(source.name);
  io.number(source.state);
  io.text(source.reason);
}

void fields(auto& io, Is<shm::Metric> auto& metric) {
  io.text(metric.name);
  io.list(metric.labels, [&](auto& label) {
    io.text(label.key);
    io.text(label.value);
  });
  io.number(metric.kind);
  io.text(metric.unit);
  io.real(metric.scale);
  io.number(metric.flags);
  io.text(metric.help);
  io.list(metric.bit_names, [&](auto& name) { io.text(name); });
  io.number(metric.divisor);
}

void fields(auto& io, Is<Start> auto& start) {
  io.time(start.time_ns);
  io.text(start.host);
  io.list(start.command, [&](auto& word) { io.text(word); });
  io.list(start.cgroups, [&](auto& path) { io.text(path); });
  io.list(start.patterns, [&](auto& pattern) { io.text(pattern); });
  io.list(start.notes, [&](auto& note) { io.text(note); });
}

void fields(auto& io, Is<End> auto& end) {
  io.time(end.time_ns);
  io.maybe(end.status);
  io.maybe(end.cpu_ns);
  io.time(end.follower_cpu_ns);
  io.list(end.cpus, [&](auto& cpu) { io.number(cpu); });
  if (io.goes_on()) io.list(end.notes, [&](auto& note) { io.text(note); });
}

void fields(auto& io, Is<Event> auto& event) {
  io.time(event.begin_ns);
  io.time(event.end_ns);
  io.signed_number(event.cpu);
  io.number(event.kind);
  io.text(event.who);
}

void fields(auto& io, Is<Loss> auto& loss) {
  io.number(loss.marks);
  io.number(loss.name);
  io.time(loss.calls);
  io.signed_number(loss.time_ns);
}

void fields(auto& io, Is<Gap> auto& gap) {
  io.time(gap.begin_ns);
  io.time(gap.end_ns);
  io.number(gap.restarted);
}

void fields(auto& io, Is<Spent> auto& spent) {
  io.number(spent.pid);
  io.number(spent.name);
  io.time(spent.time_ns);
  io.time(spent.mpi_ns);
}

void fields(auto& io, Is<Rank> auto& rank) {
  io.number(rank.rank);
  io.number(rank.pid);
  io.time(rank.time_ns);
  io.time(rank.mpi_ns);
  io.number(rank.calls);
  io.list(rank.cpus, [&](auto& cpu) { io.number(cpu); });
  io.list(rank.gpus, [&](auto& address) { io.text(address); });
}

// What a group's next sample is written against.
struct Previous {
  explicit Previous(std::size_t width) : raw(width), causes(width) {}

  std::int64_t end_ns = 0;
  std::vector<std::uint64_t> raw;
  std::vector<shm::Cause> causes;
};

}  // namespace hwtap::stream
