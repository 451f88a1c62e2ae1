// hwtapd: the life of the process.
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <iostream>

#include "base/inherited.hpp"
#include "base/out_of_memory.hpp"
#include "engine/capture/capture.hpp"
#include "engine/daemon/engine_lock.hpp"
#include "engine/daemon/options.hpp"
#include "engine/daemon/parent_link.hpp"
#include "engine/daemon/service.hpp"
#include "engine/daemon/sys_admin.hpp"
#include "engine/schedule/engine.hpp"
#include "engine/schedule/threads.hpp"
#include "engine/sources/privilege.hpp"
#include "shm/clock.hpp"
#include "shm/names.hpp"

namespace hwtap::engine {
namespace {

constexpr Duration kRound = std::chrono::milliseconds(500);
constexpr int kRoundsPerReport = 4;

// All of this is inherited, so it comes before the first thread.
Descriptor prepare_process(bool ignores_signals) {
  // The usual 50 us of slack would make every deadline that late.
  prctl(PR_SET_TIMERSLACK, 1UL);
  // Threads allocate only while they start, and an arena for each would stay resident.
  mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe)
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A write that fails must be an error that we can report, and not our end.
  for (const int number : {SIGPIPE, SIGXFSZ}) (void)std::signal(number, SIG_IGN);
  sigset_t endings;
  if (ignores_signals) {
    sigfillset(&endings);
    pthread_sigmask(SIG_BLOCK, &endings, nullptr);
    return {};
  }
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  // nohup ignores SIGHUP, and a blocked signal would arrive even so.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&endings, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  Descriptor signals(signalfd(-1, &endings, SFD_CLOEXEC));
  if (!signals)
    throw std::runtime_error("cannot wait for signals: " +
                             error_text(errno, "check the limits of this process"));
  return signals;
}

void print_warnings(Engine& engine) {
  for (const std::string& warning : engine.warnings().take()) std::cerr << "hwtapd: " + warning + '\n';
}

std::string segment_path(const Settings& settings) {
  return shm::segment_path(settings.segment.empty() ? shm::default_name(geteuid()) : settings.segment);
}

// A search for devices that cannot open a directory finds none, and cannot tell that from there being none.
std::string lack_of_descriptors() {
  constexpr rlim_t kForSearches = 8;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  // The lowest free number is always the next, so this one is in use only when few are left.
  if (files.rlim_cur > kForSearches && fcntl(static_cast<int>(files.rlim_cur - kForSearches), F_GETFD) < 0)
    return {};
  return "few file descriptors are left, so devices may be missing; raise ulimit -n";
}

// Puts back names that were removed. Returns what stands in the way, while attached readers carry on.
std::string keep_house(EngineLock& lock, Engine& engine) {
  try {
    lock.renew();
    engine.tend();
    return lack_of_descriptors();
  } catch (const AlreadyRunning&) {
    throw std::runtime_error("this engine's lock file was removed, and another engine has taken its name");
  } catch (const std::exception& error) {
    return error.what();
  }
}

// Throws what would keep an engine from starting, short of another engine or a lack of room.
void check(const Settings& settings) {
  const Root root(settings.root);
  if (!settings.segment.empty()) EngineLock::check_place(segment_path(settings));
  const CpuChoice cpus = choose_cpus(settings, root);
  drop_sys_admin_if_asked(settings, root, *cpus.background.begin());
  for (const Source& source : all_sources()) {
    if (source.verify != nullptr && why_off(source, settings, root).empty()) source.verify(settings);
  }
}

void serve(const ServeRequest& request) {
  const Settings& settings = request.settings;
  if (settings.is_private) close_inherited_streams(STDERR_FILENO);
  const Root root(settings.root);
  const std::string path = segment_path(settings);
  const ServiceManager manager(settings.is_private);
  const Descriptor signals = prepare_process(request.ignores_signals);
  ParentLink parent(settings, root, path);
  const CpuChoice cpus = choose_cpus(settings, root);
  parent.started_on(cpus);
  drop_sys_admin_if_asked(settings, root, *cpus.background.begin());
  const shm::Hardware hardware = describe_for_readers(root, settings);
  EngineLock lock(path);
  const auto retire = [](Engine* engine) { engine->retire(); };
  const std::unique_ptr<Engine, decltype(retire)> engine(new Engine(settings, root, cpus, hardware, path));
  engine->start();
  std::string trouble = lack_of_descriptors();
  if (!trouble.empty()) engine->warnings().add(trouble);
  print_warnings(*engine);
  std::cout << "ready" << std::endl;
  manager.tell("READY=1");

  // A private engine ends with its standard input, and so with its parent.
  std::array<pollfd, 2> endings{{{signals.get(), POLLIN}, {settings.is_private ? STDIN_FILENO : -1, POLLIN}}};
  for (std::uint64_t round = 1;; ++round) {
    const timespec pause = to_timespec(time_to_chores(kRound).count());
    if (ppoll(endings.data(), endings.size(), &pause, nullptr) > 0 &&
        (endings[0].revents != 0 || !parent.read_orders()))
      return print_warnings(*engine);
    const std::string earlier = std::exchange(trouble, keep_house(lock, *engine));
    parent.tend();
    if (!trouble.empty() && trouble != earlier) engine->warnings().add(trouble);
    print_warnings(*engine);
    if (round % kRoundsPerReport == 0 && engine->beating()) manager.tell("WATCHDOG=1");
  }
}

int run(int argc, char** argv) noexcept {
  try {
    exit_if_memory_runs_out("hwtapd: there is not enough memory; ask for less, or raise ulimit -v");
    const Request request = parse_options(argc, argv);
    if (const auto* serving = std::get_if<ServeRequest>(&request)) serve(*serving);
    if (const auto* checking = std::get_if<CheckRequest>(&request)) check(checking->settings);
    if (const auto* decoding = std::get_if<DecodeRequest>(&request)) std::cout << decode_dump(*decoding);
    if (const auto* saving = std::get_if<CaptureRequest>(&request))
      std::cout << capture(saving->settings, saving->archive);
    if (!std::holds_alternative<ServeRequest>(request) && !std::cout.flush()) {
      throw std::runtime_error("cannot write the output: " + error_text(errno));
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "hwtapd: " << error.what() << '\n';
    return dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace
}  // namespace hwtap::engine

int main(int argc, char** argv) {
  hwtap::reserve_standard_descriptors();
  const int status = hwtap::engine::run(argc, argv);
  std::cout.flush();
  // A hung read can keep this process alive, so whoever reads our output must not have to wait for that.
  close(STDOUT_FILENO);
  close(STDERR_FILENO);
  // Not exit(): other threads still run, and use what its destructors would destroy.
  _exit(status);
}
