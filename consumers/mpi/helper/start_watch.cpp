#include "consumers/mpi/helper/start_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/time.hpp"
#include "consumers/mpi/helper/helper.hpp"
#include "consumers/mpi/helper/keeper.hpp"
#include "consumers/stream/process.hpp"
#include "consumers/tools/launch/process_limit.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread
namespace hwtap::mpi {
namespace {

constexpr const char* kWatchVariable = "HWTAP_MPI_WATCH";
constexpr char kStarted = 's';

bool is_first_rank() { return launchers_rank() == nullptr || std::string_view(launchers_rank()) == "0"; }

sockaddr_un abstract_address(const std::string& name) {
  sockaddr_un address{AF_UNIX};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 2);
  return address;
}

[[noreturn]] void watch(int listener, int program, const std::string& message) {
  // The two descriptors replace the program's input and output, whose other ends must not wait for the
  // watcher.
  const std::array<int, 2> kept{fcntl(listener, F_DUPFD, 3), fcntl(program, F_DUPFD, 3)};
  dup2(kept[0], STDIN_FILENO);
  dup2(kept[1], STDOUT_FILENO);
  detach();
  std::array<pollfd, 2> events{{{STDIN_FILENO, POLLIN}, {STDOUT_FILENO, POLLIN}}};
  for (bool has_ended = false; !has_ended;) {
    if (TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1)) < 0) _exit(0);
    if (events[0].revents == 0) break;
    // The connection stays open until this process ends, which is what the library waits for.
    const int caller = accept(STDIN_FILENO, nullptr, nullptr);
    pollfd speaks{caller, POLLIN};
    char news = 0;
    has_ended = caller >= 0 && poll(&speaks, 1, 5000) > 0 && read(caller, &news, 1) == 1;
    if (caller < 0 || news == kStarted) _exit(0);
  }
  tell(message);
  _exit(0);
}

}  // namespace

void watch_for_start(const std::string& message) {
  if (!is_first_rank() || !launch::can_spare_tasks(1, 0)) return;
  const std::string name = fmt::format("{}.{}.hwtap", getpid(), monotonic_ns());
  const sockaddr_un address = abstract_address(name);
  const Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Descriptor program = stream::handle_of(getpid());
  if (!listener || !program ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    return;
  // The child forks again and ends. While SIGCHLD is ignored, that leaves no signal pending for the program.
  const auto disposition = std::signal(SIGCHLD, SIG_IGN);
  const pid_t child = fork();
  try {
    if (child == 0) watch(listener.get(), program.get(), message);
  } catch (const std::exception&) {
    _exit(0);
  }
  if (child > 0) (void)TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  (void)std::signal(SIGCHLD, disposition);
  if (child > 0) setenv(kWatchVariable, name.c_str(), 1);
}

void cancel_watch() {
  const char* name = getenv(kWatchVariable);
  if (name == nullptr) return;
  const sockaddr_un address = abstract_address(name);
  const Descriptor watcher(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (watcher && connect(watcher.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    send(watcher.get(), &kStarted, 1, MSG_NOSIGNAL);
}

}  // namespace hwtap::mpi
// NOLINTEND(concurrency-mt-unsafe)
