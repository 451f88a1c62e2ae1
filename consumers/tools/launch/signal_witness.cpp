#include "consumers/tools/launch/signal_witness.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/inherited.hpp"
#include "base/signals.hpp"
#include "base/time.hpp"
#include "consumers/tools/launch/socket_pair.hpp"

namespace hwtap::launch {
namespace {

enum class Order : char { report, wake, rest };

constexpr int kWitnessPollMs = 20;
constexpr int kMostPollsForAnAnswer = 250;

std::string proc_text(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

bool is_stopped(pid_t process) {
  const std::string text = proc_text("/proc/" + std::to_string(process) + "/stat");
  const std::size_t state = text.rfind(") ") + 2;
  return !text.empty() && state < text.size() && (text[state] == 'T' || text[state] == 't');
}

// Renames the witness, since a pkill of "hwtap" must miss it, and a pkill -f of the command's words must hit
// it.
void drop_our_name(const std::vector<std::string>& words) {
  constexpr std::string_view kName = "signal-witness";
  prctl(PR_SET_NAME, kName.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
  const std::string arguments = proc_text("/proc/self/cmdline");
  auto own_bytes = std::ssize(arguments);
  for (const std::string& word : words) own_bytes -= std::ssize(word) + 1;
  if (own_bytes <= 0 || arguments.substr(0, arguments.find('\0')) != program_invocation_name) return;
  std::memset(program_invocation_name, 0, own_bytes);
  kName.copy(program_invocation_name, own_bytes - 1);
}

}  // namespace

SignalWitness::SignalWitness(pid_t command, const std::vector<std::string>& words) {
  SocketPair sockets;
  const NoSignals none;
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  if (pid_ > 0) {
    socket_ = std::move(sockets.own_end);
    return;
  }
  try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int fd : open_descriptors()) {
      if (fd != sockets.child_end.get()) close(fd);
    }
    drop_our_name(words);
    serve(sockets.child_end.get(), command);
  } catch (const std::exception&) {
    _exit(1);
  }
}

SignalWitness::~SignalWitness() {
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void SignalWitness::serve(int socket, pid_t command) {
  const sigset_t all = all_signals();
  const int signals = signalfd(-1, &all, SFD_NONBLOCK);
  const pid_t parent = getppid();
  const auto tell = [&](const Sighting& sighting) { send(socket, &sighting, sizeof sighting, MSG_NOSIGNAL); };
  for (bool wakes = false; signals >= 0;) {
    std::array<pollfd, 2> awaited{{{socket, POLLIN}, {signals, POLLIN}}};
    poll(awaited.data(), awaited.size(), wakes ? kWitnessPollMs : -1);
    // The order is read before the signals, so that an answer has every signal that came before the question.
    Order order{};
    const ssize_t count = recv(socket, &order, sizeof order, MSG_DONTWAIT);
    if (count == 0) break;
    for (signalfd_siginfo signal{}; read(signals, &signal, sizeof signal) > 0;)
      tell({static_cast<int>(signal.ssi_signo), static_cast<pid_t>(signal.ssi_pid), monotonic_ns()});
    if (count > 0 && order == Order::report) tell({});
    if (count > 0 && order != Order::report) wakes = order == Order::wake;
    if (count < 0 && wakes && !is_stopped(command)) kill(parent, SIGCONT);
  }
  _exit(0);
}

void SignalWitness::catch_up() {
  const Order order = Order::report;
  if (send(socket_.get(), &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT) > 0) ++unanswered_;
  for (int polls = 0; unanswered_ > 0 && polls < kMostPollsForAnAnswer;) {
    pollfd answer{socket_.get(), POLLIN};
    if (poll(&answer, 1, kWitnessPollMs) <= 0) {
      ++polls;
      // The group may have been stopped, and only this process continued.
      siginfo_t change{};
      if (waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid != 0) kill(pid_, SIGCONT);
      continue;
    }
    Sighting sighting{};
    if (recv(socket_.get(), &sighting, sizeof sighting, 0) <= 0) return;
    if (sighting.number == 0) --unanswered_;
    if (sighting.number != 0) seen_.push_back(sighting);
  }
}

bool SignalWitness::was_sent(int number, pid_t sender, std::int64_t since_ns) {
  catch_up();
  std::erase_if(seen_, [&](const Sighting& one) { return one.time_ns < since_ns; });
  return std::ranges::any_of(
      seen_, [&](const Sighting& one) { return one.number == number && one.sender == sender; });
}

void SignalWitness::wake_us_with_command(bool on) {
  const Order order = on ? Order::wake : Order::rest;
  send(socket_.get(), &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace hwtap::launch
