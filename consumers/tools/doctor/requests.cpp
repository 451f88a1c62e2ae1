// The doctor's account of requests: the engine's budget for them, and who holds what.
#include <fmt/format.h>

#include <fstream>

#include "base/text.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"
#include "consumers/stream/handles/failure.hpp"
#include "consumers/tools/doctor/doctor.hpp"

namespace hwtap::doctor {
namespace {

// The engine's numbers for processes mean nothing in another namespace.
std::string name_of(std::uint32_t pid, const shm::Answer& answer) {
  std::string name;
  if (answer.asker_pid == static_cast<std::uint32_t>(getpid()))
    std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), name);
  return printable(name);
}

std::string share_text(double share) { return fmt::format("{:.3g} %", 100 * share); }

}  // namespace

std::string examine_requests(stream::Attachment& reader) {
  shm::Answer answer;
  try {
    answer = reader.requests().holders();
  } catch (const stream::Failure& failure) {
    return "Requests: none can be made, so runs have estimates at their edges: " + printable(failure.what()) +
           '\n';
  }
  const std::string heading = "Requests: the budget is " + share_text(answer.budget) + " of a core, and ";
  if (answer.holders.empty()) return heading + "no reader holds a period\n";
  using render::right_aligned;
  render::Table table({right_aligned("PID"), "PROCESS", right_aligned("UID"), right_aligned("ASKED"),
                       right_aligned("GRANTED"), right_aligned("READS"), right_aligned("OF A CORE")});
  const auto time_text = [](std::int64_t time_ns) {
    return render::readable(seconds_of(time_ns), "seconds");
  };
  for (const shm::Holder& holder : answer.holders) {
    table.add({holder.pid == 0 ? "-" : std::to_string(holder.pid), name_of(holder.pid, answer),
               std::to_string(holder.uid), time_text(holder.asked_ns), time_text(holder.granted_ns),
               std::to_string(holder.tasks), share_text(holder.share)});
  }
  return heading + "these periods take " + share_text(answer.share) + '\n' + table.text("  ");
}

}  // namespace hwtap::doctor
