// The doctor's account of the evidence that this user's slow marks would have. It tries each level.
#include "consumers/stream/locator.hpp"
#include "consumers/stream/timeline/kernel_timeline.hpp"
#include "consumers/stream/timeline/switch_records.hpp"
#include "consumers/tools/doctor/doctor.hpp"

namespace hwtap::doctor {
namespace {

const char* refusal_text(model::TimelineRefusal refusal) {
  using enum model::TimelineRefusal;
  switch (refusal) {
    case not_allowed:
      return "it takes an engine with CAP_BPF and CAP_PERFMON, and a reader who is root, the engine's user "
             "or in the "
             "group that its 'timeline' setting names";
    case too_many:
      return "the engine is giving as many as it may";
    case impossible:
      return "the engine could not start it, for want of BPF as the kernel source says above, or of a pid "
             "for this process";
    default:
      return "the engine did not answer";
  }
}

}  // namespace

std::string examine_evidence(const std::string& segment_path) {
  using namespace std::chrono_literals;
  stream::KernelTimeline timeline(*stream::Locator(segment_path.c_str()).attach());
  timeline.listen(10s);
  if (timeline.is_running()) return "Slow marks: the kernel's timeline says who delayed them\n";
  const stream::SwitchRecords records(getpid(), 1 << 20);
  const bool has_switches =
      records.timeline_of({.begin_ns = monotonic_ns(), .end_ns = INT64_MAX / 2}).has_value();
  return std::string("Slow marks: ") +
         (has_switches ? "a thread's own switches and page faults explain them"
                       : "only a thread's accounts explain them, since perf is refused; set "
                         "kernel.perf_event_paranoid to 2") +
         "\n  There is no timeline to say who did it: " + refusal_text(timeline.refusal()) + '\n';
}

}  // namespace hwtap::doctor
