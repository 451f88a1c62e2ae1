#include "consumers/tools/launch/private_engine.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "base/cpu_text.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "consumers/tools/launch/command.hpp"
#include "consumers/tools/launch/leftovers.hpp"
#include "consumers/tools/launch/process_limit.hpp"
#include "consumers/tools/launch/scratch_place.hpp"
#include "shm/lent_names.hpp"

namespace hwtap::launch {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kLeastRoomBytes = 32 << 20;
constexpr std::uint64_t kAmpleRoomBytes = 1 << 30;
constexpr int kStartPatienceMs = 30'000;
constexpr int kEndPatienceMs = 2000;
constexpr int kReapPatienceMs = 100;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
      throw std::runtime_error("cannot make a pipe: " + error_text(errno));
    from = Descriptor(ends[0]);
    to = Descriptor(ends[1]);
  }

  Descriptor from;
  Descriptor to;
};

pid_t spawn(std::vector<std::string> words, int input, int output) {
  const std::vector<char*> argv = pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  // The engine gets its own process group, so that it outlives Ctrl-C and hwtap can still read as it ends.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::runtime_error("cannot start " + quote(words[0]) + ": " + error_text(error) +
                             "; install hwtapd beside hwtap");
  }
  return pid;
}

}  // namespace

PrivateEngine::PrivateEngine(const std::vector<std::string>& options, bool beside_a_command)
    : may_crowd_command_(beside_a_command) {
  const ScratchPlace place = scratch_place(kLeastRoomBytes);
  segment_ =
      place.prefix + ".private." + std::to_string(std::random_device()()) + shm::private_tags(place.prefix);
  const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("hwtapd");
  std::vector<std::string> words{program, "--private", "--ignore-signals", "--segment", segment_};
  if (beside_a_command && place.free_bytes < kAmpleRoomBytes) {
    const std::uint64_t history_ms =
        std::max<std::uint64_t>(10'000 * place.free_bytes / kAmpleRoomBytes, 500);
    words.insert(words.end(), {"--usual-history", std::to_string(history_ms) + "ms"});
  }
  words.insert(words.end(), options.begin(), options.end());
  {
    Pipe input;
    Pipe output;
    pid_ = spawn(words, input.from.get(), output.to.get());
    input_ = std::move(input.to);
    output_ = std::move(output.from);
  }
  // While the engine starts, so that the run begins no later for it.
  remove_leftovers(place.prefix);
  pollfd spoken{output_.get(), POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&spoken, 1, kStartPatienceMs)) == 0) {
    kill(pid_, SIGKILL);
    end();
    throw std::runtime_error("the private hwtapd was not ready after 30 s; run hwtapd itself to see why");
  }
  std::array<char, 64> ready{};
  if (TEMP_FAILURE_RETRY(read(output_.get(), ready.data(), ready.size())) > 0) {
    for (const Descriptor* pipe : {&input_, &output_}) fcntl(pipe->get(), F_SETFL, O_NONBLOCK);
    return;
  }
  int status = 0;
  waitpid(pid_, &status, 0);
  remove_engines_files(segment_);
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) throw EngineRefused(WEXITSTATUS(status));
  throw std::runtime_error("the private hwtapd died before it was ready; run hwtapd itself to see why");
}

PrivateEngine::~PrivateEngine() { end(); }

void PrivateEngine::require_spare_tasks(const std::string& whose_limit) {
  const std::int64_t threads = threads_of(pid_);
  may_crowd_command_ = !can_spare_tasks(threads, threads);
  if (may_crowd_command_)
    throw std::runtime_error("its threads would take too much of " + whose_limit + " limit on processes");
}

void PrivateEngine::keep_off(const std::set<unsigned>& cpus) {
  const std::string line = cpu_list_text(cpus) + '\n';
  if (write(input_.get(), line.data(), line.size()) > 0) ++unanswered_;
}

std::optional<unsigned> PrivateEngine::cpu(std::chrono::milliseconds patience) {
  for (pollfd spoken{output_.get(), POLLIN}; unanswered_ > 0; --unanswered_) {
    std::uint32_t cpu = 0;
    if (poll(&spoken, 1, static_cast<int>(patience.count())) <= 0 ||
        read(output_.get(), &cpu, sizeof cpu) != sizeof cpu)
      return std::nullopt;
    cpu_ = cpu;
  }
  return cpu_;
}

void PrivateEngine::end() {
  dismiss();
  // The engine closes its output once the segment is gone. The process itself may be stuck in a driver for
  // good.
  pollfd closed{output_.get(), 0};
  poll(&closed, 1, kEndPatienceMs);
  // The engine's threads count against the command's limit on processes until it is reaped.
  const std::int64_t deadline_ns =
      monotonic_ns() + std::int64_t{may_crowd_command_ ? kStartPatienceMs : kReapPatienceMs} * 1'000'000;
  for (auto pause = 50us; waitpid(pid_, nullptr, WNOHANG) == 0 && monotonic_ns() < deadline_ns;
       pause = std::min(pause + 25us, 1000us))
    std::this_thread::sleep_for(pause);
  remove_engines_files(segment_);
}

}  // namespace hwtap::launch
