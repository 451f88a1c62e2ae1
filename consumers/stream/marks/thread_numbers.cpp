#include "consumers/stream/marks/thread_numbers.hpp"

#include <utility>
#include "consumers/stream/account/proc_files.hpp"
#include "shm/pid_namespace.hpp"

namespace hwtap::stream {
namespace {

// A task's status lists its number in each namespace, the innermost last.
bool has_innermost_number(const std::string& status_path, std::uint32_t number) {
  const std::string status = kernel_text(status_path);
  constexpr std::string_view kKey = "\nNSpid:";
  std::string_view rest = std::string_view(status).substr(std::min(status.find(kKey), status.size()));
  if (rest.empty()) return false;
  rest.remove_prefix(kKey.size());
  const std::vector<std::int64_t> numbers = numbers_in(take_item(rest, '\n'));
  return !numbers.empty() && numbers.back() == number;
}

pid_t process_here(std::uint32_t pid, std::uint32_t pid_namespace) {
  // Another namespace's /proc would give that one's numbers.
  if (pid_namespace == 0 ||
      shm::pid_namespace_at(proc_path(getpid(), "ns/pid").c_str()) != shm::own_pid_namespace() ||
      !has_innermost_number(proc_path(getpid(), "status"), getpid()))
    return 0;
  const std::vector<pid_t> all = numbered_entries("/proc");
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](pid_t one) {
    return shm::pid_namespace_at(proc_path(one, "ns/pid").c_str()) == pid_namespace &&
           has_innermost_number(proc_path(one, "status"), pid);
  });
  return found == all.rend() ? 0 : *found;
}

}  // namespace

ThreadNumbers::ThreadNumbers(std::uint32_t pid, std::uint32_t pid_namespace, bool is_this_process)
    : is_same_namespace_(is_this_process ||
                         (pid_namespace != 0 && pid_namespace == shm::own_pid_namespace())),
      process_(is_same_namespace_ ? static_cast<pid_t>(pid) : process_here(pid, pid_namespace)) {}

ThreadId ThreadNumbers::here(std::uint32_t tid) {
  if (tid == 0 || process_ == 0) return {};
  if (is_same_namespace_) return {process_, static_cast<pid_t>(tid)};
  if (std::exchange(last_tid_, tid) == tid) return last_;
  last_ = {};
  for (const pid_t thread : numbered_entries(proc_path(process_, "task"))) {
    if (has_innermost_number(proc_path(process_, thread, "status"), tid)) last_ = {process_, thread};
  }
  return last_;
}

}  // namespace hwtap::stream
