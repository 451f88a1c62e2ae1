#include "consumers/tools/launch/running_process.hpp"

#include <climits>
#include <csignal>
#include <stdexcept>

#include "base/text.hpp"
#include "consumers/stream/account/surroundings.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::launch {

RunningProcess::RunningProcess(pid_t pid)
    : pid_(pid), handle_(stream::handle_of(pid)), stat_file_(stream::proc_path(pid, "stat"), INT_MAX) {
  const std::string number = std::to_string(pid);
  if (!stream::has_own_proc())
    throw std::runtime_error(
        "--pid needs this pid namespace's own /proc; mount it, as unshare --mount-proc does");
  const std::string foreign = " belongs to another user, or is set-id; run hwtap as its owner, or as root";
  const std::optional<stream::TaskStat> stat = stream::parse_stat(stat_file_.read());
  if (!stat) {
    throw std::runtime_error(kill(pid, 0) == 0 || errno == EPERM
                                 ? "process " + number + foreign
                                 : "there is no process " + number + "; pgrep NAME finds one");
  }
  stat_ = *stat;
  const std::string process = "process " + number + " (" + quote(stat_.name) + ')';
  if (pid == getpid()) throw std::runtime_error(process + " is this hwtap; name another");
  if (has_ended()) throw std::runtime_error(process + " has already ended");
  const auto whole = stream::number_after(stream::kernel_text(stream::proc_path(pid, "status")), "Tgid:");
  if (whole && *whole != pid)
    throw std::runtime_error(number + " is a thread; give its process, --pid " + std::to_string(*whole));
  errno = 0;
  if (stream::kernel_text(stream::proc_path(pid, "io")).empty() && (errno == EACCES || errno == EPERM))
    throw std::runtime_error(process + foreign);
}

std::vector<std::string> RunningProcess::command() const {
  std::vector<std::string> words = stream::command_of(pid_);
  return words.empty() ? std::vector{stat_.name} : words;
}

bool RunningProcess::has_ended() {
  const std::optional<stream::TaskStat> stat = stream::parse_stat(stat_file_.read());
  return !stat || (stat->has_ended() && stat->threads <= 1);
}

}  // namespace hwtap::launch
