#include "consumers/render/blame_text.hpp"

#include "base/text.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

using model::Delay;
using model::Evidence;

std::string marks_count_text(std::uint64_t count) {
  return std::to_string(count) + (count == 1 ? " mark" : " marks");
}

const char* way_to_timeline(model::TimelineRefusal refusal) {
  using enum model::TimelineRefusal;
  switch (refusal) {
    case none:
      return "They came before the kernel's timeline began, or too fast to examine; give --evidence kernel, "
             "or mark fewer.";
    case not_asked:
      return "For who did it, use hwtap run --evidence kernel.";
    case no_engine:
      return "The kernel's timeline would say who did it, but it takes an engine.";
    case too_many:
      return "The kernel's timeline would say who did it, but the engine was giving too many others.";
    case impossible:
      return "The kernel's timeline would say who did it, but could not be started; hwtap doctor says why.";
    default:
      return "For who did it, run as root, or be in the group that the engine's 'timeline' setting names.";
  }
}

}  // namespace

std::string duration_text(std::int64_t time_ns) { return readable(seconds_of(time_ns), "seconds"); }

std::string percentiles_sentence(const model::Histogram& durations, const model::Percentiles& times) {
  return std::to_string(durations.count) +
         (times.estimate ? " calls were timed, and others were lost" : " calls") + ". Median " +
         readable(times.p50, "seconds") + ", 99 % within " + readable(times.p99, "seconds") +
         ", 99.9 % within " + readable(times.p999, "seconds") + ", longest " +
         readable(times.max, "seconds") + '.';
}

const char* cause_name(Delay cause) {
  return std::array{"preempted",     "blocked", "io",        "page_faults", "system_call", "interrupts",
                    "tlb_shootdown", "softirq", "throttled", "own_code",    "unexplained"}
      .at(static_cast<std::size_t>(cause));
}

const char* evidence_name(Evidence evidence) {
  return std::array{"none", "accounts", "switches", "kernel"}.at(static_cast<std::size_t>(evidence));
}

std::string actor_text(const model::Actor& who) {
  std::vector<std::string> ids;
  const bool is_thread = who.tid != 0 && who.tid != who.pid;
  if (who.pid != 0)
    ids.push_back((is_thread ? "thread " + std::to_string(who.tid) + " of pid " : "pid ") +
                  std::to_string(who.pid));
  if (who.is_other_users && (who.pid != 0 || !who.name.empty()))
    ids.push_back("uid " + std::to_string(who.uid));
  const char* nameless = who.is_other_users ? "another user's task" : ids.empty() ? "" : "a task";
  const std::string name = who.name.empty() ? nameless : quote(who.name);
  return ids.empty() ? name : name + " (" + join(ids, ", ") + ')';
}

std::string cause_text(const model::Blamed& what) {
  const std::string who = actor_text(what.who);
  const auto with = [](const char* before, const std::string& text, const char* after = "") {
    return text.empty() ? text : before + text + after;
  };
  switch (what.cause) {
    case Delay::preempted:
      return "preempted" + with(" by ", who);
    case Delay::blocked:
      return "blocked" + with(" in ", what.call) + with(", until ", who, " woke it");
    case Delay::io:
      return "I/O" + with(" in ", what.call);
    case Delay::page_faults:
      return "page faults";
    case Delay::system_call:
      return what.call.empty() ? "system calls" : "the system call " + what.call;
    case Delay::interrupts:
      return who.empty() ? "interrupts" : "the interrupt " + who;
    case Delay::tlb_shootdown:
      return "TLB shootdowns" + with(" from ", who);
    case Delay::softirq:
      return who.empty() ? "softirqs" : "the softirq " + who;
    case Delay::throttled:
      return "throttled by a cgroup's CPU quota";
    case Delay::own_code:
      return "its own code";
    default:
      return "unexplained";
  }
}

std::string cpu_event_text(const model::Event& event, std::uint32_t marking_tid) {
  using enum model::Event::Kind;
  const std::string who = actor_text(event.who);
  switch (event.cpu < 0 ? lost : event.kind) {
    case task_ran:
      if (!event.who.name.empty() || event.who.tid != marking_tid) return who.empty() ? "another task" : who;
      return "thread " + std::to_string(marking_tid);
    case idle:
      return "idle";
    case interrupt:
      return cause_text({Delay::interrupts, event.who});
    case softirq:
      return cause_text({Delay::softirq, event.who});
    case tlb_shootdown:
      return cause_text({Delay::tlb_shootdown, event.who});
    default:
      return "";
  }
}

std::string main_cause_text(const model::Blame& blame) { return cause_text(main_cause(blame)); }

std::string slow_marks_heading(const model::SlowMarks& marks) {
  const model::Blame& blame = marks.blame;
  std::string text = quote(marks.name) + ": " + marks_count_text(marks.count) + ", of " +
                     readable(marks.mean_seconds, "seconds") + " on average and " +
                     readable(seconds_of(blame.durations.most_ns), "seconds") + " at worst";
  if (blame.usual_ns != 0)
    text += ", where a call usually takes " + readable(seconds_of(blame.usual_ns), "seconds");
  return text + ". Main cause: " + main_cause_text(blame) + '.';
}

std::string evidence_text(const model::Blame& blame, const model::End& end) {
  std::string text = std::array{"Evidence: none, since their threads were too brief, or could not be read.",
                                "Evidence: only the thread's accounts, so these are estimates.",
                                "Evidence: the thread's own switches and page faults, so its own code "
                                "includes system calls and interrupts.",
                                "Evidence: the kernel's timeline."}
                         .at(static_cast<std::size_t>(blame.evidence));
  if (blame.evidence < Evidence::switches && end.was_perf_refused)
    text += " With perf allowed, as at perf_event_paranoid 2, each switch and fault would be timed.";
  std::uint64_t with_less = 0;
  for (std::size_t level = 0; level < static_cast<std::size_t>(blame.evidence); ++level)
    with_less += blame.by_evidence[level];
  if (with_less > 0) text += ' ' + marks_count_text(with_less) + " had less.";
  if (blame.with_lost_records > 0)
    text += " Records of " + marks_count_text(blame.with_lost_records) +
            " were lost, and that time is unexplained.";
  if (blame.lacks_page_faults)
    text += " This kernel has no hook for page faults, so they count as its own code.";
  return blame.evidence == Evidence::kernel ? text : text + ' ' + way_to_timeline(end.timeline_refusal);
}

}  // namespace hwtap::render
