// The stream of one node of an MPI job whose ranks do what the test chooses.
#pragma once

#include <fcntl.h>

#include "consumers/stream/files/recorder.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {

struct SimulatedNode {
  static constexpr int kStepMs = 250;
  static constexpr std::uint32_t kFirstPid = 100;  // every node has the same pids

  std::string host = "node";
  std::uint32_t first_rank = 0;
  std::uint32_t ranks = 2;
  int length_ms = 2000;
  int late_ms = 0;           // by the wall clock
  int metrics = 1;           // counters from t.n0 on, which rise by 1000 a second for each rank
  bool tells_states = true;  // false as in the first release, which has only each rank's totals
  bool marks_regions = false;

  // For the step that begins at `ms`. In the rest of it the rank is in MPI_Allreduce.
  std::function<double(std::uint32_t rank, int ms)> share_outside_mpi = [](std::uint32_t, int) {
    return 0.5;
  };

  // This rank is killed in MPI_Recv, and the others are never seen to end.
  std::optional<std::uint32_t> killed_rank;
  int killed_ms = 0;

  model::JobIdentity job;

  // A rank is on the CPU of its place on the node, always running, and has 100 MiB and one more for each
  // step.
  void play(stream::Sink& sink) const {
    sink.clock(Script::ns(0), 1'700'000'000'000'000'000 + late_ms * kMsNs);
    Script script(sink, kStepMs);
    for (int i = 0; i < metrics; ++i)
      script.add(shm::Kind::counter, "t.n" + std::to_string(i), {}, "packets", shm::kHeadline,
                 [this](double ms) { return ms * ranks; });
    script.declare();
    script.sample(0);
    sink.start({.time_ns = Script::ns(0), .host = host, .command = {"./solver"}, .job = job});
    std::vector<model::RankState> states(ranks);
    for (std::uint32_t i = 0; i < ranks; ++i) {
      states[i].rank = first_rank + i;
      if (tells_states) sink.rank({.rank = first_rank + i, .pid = kFirstPid + i, .cpus = {i}});
    }
    if (marks_regions) mark_a_region_in_each_rank(sink);
    for (int ms = kStepMs; ms <= length_ms; ms += kStepMs) {
      script.sample(ms);
      for (model::RankState& state : states) step(sink, state, ms);
    }
    if (killed_rank) return;
    for (std::uint32_t i = 0; i < ranks; ++i)
      sink.rank({first_rank + i, kFirstPid + i, states[i].age_ns, states[i].mpi_ns, states[i].calls, {i}});
    sink.end({.time_ns = Script::ns(length_ms)});
  }

  void record(const Scratch& scratch, const std::string& path) const {
    stream::Recorder out(Descriptor(open(scratch.write(path, "").c_str(), O_WRONLY | O_CLOEXEC)));
    play(out);
    out.flush();
  }

 private:
  static constexpr std::int64_t kMsNs = 1'000'000;
  static constexpr std::int64_t kStepNs = kStepMs * kMsNs;

  void mark_a_region_in_each_rank(stream::Sink& sink) const {
    sink.name(0, "solve");
    for (std::uint32_t i = 0; i < ranks; ++i) {
      sink.thread(i, kFirstPid + i, kFirstPid + i);
      sink.mark({model::MarkKind::begin, -1, i, 1, Script::ns(0), Script::ns(0)});
      sink.mark({model::MarkKind::end, -1, i, 1, Script::ns(0), Script::ns(1)});
      sink.mark({model::MarkKind::slow, 0, i, 1, Script::ns(0), Script::ns(1)});
    }
  }

  void step(stream::Sink& sink, model::RankState& state, int ms) const {
    using Fate = model::RankState::Fate;
    if (state.fate != Fate::running) return;
    const std::int64_t inside_ns = std::llround((1 - share_outside_mpi(state.rank, ms - kStepMs)) * kStepNs);
    state.time_ns = Script::ns(ms);
    state.measured_ns = state.age_ns += kStepNs;
    state.mpi_ns = state.inside_ns += inside_ns;
    state.calls += 2;
    state.functions = {{"MPI_Allreduce", model::MpiFunction::Bytes::moved, 1, inside_ns, 8, {0, 0, 0, 0, 1}},
                       {"MPI_Send", model::MpiFunction::Bytes::moved, 1, 0, 4, {0, 0, 0, 1}}};
    if (!killed_rank && ms + kStepMs > length_ms) state.fate = Fate::finalized;
    if (killed_rank == state.rank && ms >= killed_ms) {
      state.fate = Fate::signalled;
      state.code = 9;
      state.call = "MPI_Recv";
      state.in_call_ns = 100 * kMsNs;
    }
    if (!tells_states) return;
    const std::int64_t resident_bytes = std::int64_t{100 + ms / kStepMs} << 20;
    sink.rank_usage({state.rank,
                     {.begin_ns = state.time_ns - kStepNs,
                      .end_ns = state.time_ns,
                      .totals = {.user_ns = state.age_ns},
                      .peak_resident_bytes = resident_bytes,
                      .resident_bytes = resident_bytes,
                      .threads = 1,
                      .cpu_count = 1,
                      .is_active = true,
                      .busiest_ns = kStepNs,
                      .busy_threads = 1,
                      .loads = {{state.rank - first_rank, kStepNs}}}});
    sink.rank_state(state);
  }
};

// Records `nodes` nodes like this one in a directory, named from n0 on, with their ranks in blocks.
inline std::string record_job(const Scratch& scratch, const std::string& directory, std::uint32_t nodes,
                              SimulatedNode node) {
  if (node.tells_states) node.job = {.key = 1, .ranks = nodes * node.ranks, .nodes = nodes};
  for (std::uint32_t number = 0; number < nodes; ++number) {
    node.host = "n" + std::to_string(number);
    node.first_rank = number * node.ranks;
    node.record(scratch, directory + '/' + node.host + ".hwtap");
  }
  return scratch / directory;
}

}  // namespace hwtap::test
