// At MPI_Init there are five rounds, in each of which every helper of a node says one thing and hears all:
//   1. its rank, ledger, keeper and CPUs;
//   2. from the node's first helper, the GPUs that the node's engine sees;
//   3. its own GPUs;
//   4. its engine, if it has had to start one;
//   5. from the node's first helper, the directory for marks, once every node has come so far.
// At MPI_Finalize the node's first helper hears each rank's times, and answers with the node's summary.
// The helper of rank 0 then hears every node's summary.
#include "consumers/mpi/helper/helper.hpp"

#include <fmt/format.h>
#include <sys/signalfd.h>

#include <iomanip>
#include <sstream>

#include "base/error.hpp"
#include "base/inherited.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "consumers/mpi/helper/channel.hpp"
#include "consumers/mpi/helper/node_follower.hpp"
#include "consumers/mpi/helper/reporter.hpp"
#include "consumers/stream/process.hpp"
#include "consumers/tools/launch/slurm.hpp"

namespace hwtap::mpi {
namespace {

// One round: says `own`, and returns what every helper said. The text of a helper that has failed is empty.
std::vector<std::string> exchange(const std::string& own) {
  send_to_rank(own);
  std::vector<std::string> slots = receive_slots();
  if (slots.empty()) throw std::runtime_error("the rank ended within MPI_Init");
  return slots;
}

// The rank, its pid, its ledger, its keeper, and the first and the last of each run of its CPUs.
std::string rank_message(const RankIdentity& self) {
  const std::set<unsigned> cpus = stream::allowed_cpus(static_cast<pid_t>(self.pid));
  std::string message = fmt::format("{} {} {} {} {}", self.rank, self.pid, self.ledger_descriptor,
                                    own_keeper().pid, own_keeper().descriptor);
  for (const unsigned cpu : cpus) {
    if (!cpus.contains(cpu - 1)) message += fmt::format(" {}", cpu);
    if (!cpus.contains(cpu + 1)) message += fmt::format(" {}", cpu);
  }
  return message;
}

LocalRank rank_from(std::istringstream message) {
  LocalRank local;
  message >> local.rank.rank >> local.rank.pid >> local.ledger_descriptor >> local.keeper.pid >>
      local.keeper.descriptor;
  for (unsigned first = 0, last = 0; message >> first >> last;) {
    for (unsigned cpu = first; cpu <= last; ++cpu) local.rank.cpus.insert(cpu);
  }
  return local;
}

// The number of GPUs, and then the UUID and address of each.
std::string gpus_message(const Gpus& gpus) {
  std::ostringstream message;
  message << gpus.size();
  for (const Gpu& gpu : gpus) message << std::quoted(gpu.uuid) << std::quoted(gpu.pci);
  return message.str();
}

Gpus take_gpus(std::istream& message) {
  std::size_t count = 0;
  message >> count;
  Gpus gpus(count);
  for (Gpu& gpu : gpus) message >> std::quoted(gpu.uuid) >> std::quoted(gpu.pci);
  return gpus;
}

// A GPU that the node's engine cannot see falls to the first rank that has it.
void share_out_gpus(std::vector<LocalRank>& ranks, Gpus covered) {
  for (LocalRank& local : ranks) {
    for (const Gpu& gpu : local.gpus) {
      if (std::ranges::count(local.rank.gpus, gpu.pci) == 0) local.rank.gpus.push_back(gpu.pci);
      if (gpu.uuid.empty() || gpu.is_among(covered)) continue;
      covered.push_back(gpu);
      local.covered.push_back(gpu);
    }
  }
}

std::string start_gpu_engine(std::optional<launch::EngineConnection>& engine, const Options& options) {
  std::vector<std::string> words{"--sources", "nvidia"};
  for (std::size_t i = 0; i + 1 < options.engine.options.size(); i += 2) {
    if (options.engine.options[i] == "--period")
      words.insert(words.end(), {"--period", options.engine.options[i + 1]});
  }
  try {
    engine.emplace(launch::EngineSpec{.options = words}).await_sources();
    return engine->reader().path();
  } catch (const std::exception&) {
    return "";
  }
}

// Follows the node until its ranks reach MPI_Finalize, and returns their totals. If they have all gone
// without that, there are none.
std::vector<std::string> follow(NodeFollower& node, RankWatch& ranks, bool sees_all_ranks,
                                Reporter& reporter) {
  // A job that is stopped from outside loses all its ranks within a moment, and one report should have them
  // all.
  constexpr std::int64_t kWaitForOthersNs = 300'000'000;
  const Reporter::Snapshot snapshot = [&] { return node.summary_so_far(); };
  const sigset_t warnings = signal_set({SIGTERM, SIGINT, SIGHUP});
  const Descriptor warning(signalfd(-1, &warnings, SFD_NONBLOCK | SFD_CLOEXEC));
  std::int64_t alarm_ns = model::kLatestNs;
  for (bool has_rank = true;;) {
    const std::int64_t due_ns = std::min({node.poll(), reporter.save_if_due(snapshot), alarm_ns});
    std::vector<int> awaited = ranks.descriptors();
    awaited.insert(awaited.end(), {node.doorbell(), warning.get()});
    if (rank_speaks_within(std::chrono::nanoseconds(due_ns - monotonic_ns()), has_rank, awaited)) {
      if (std::vector<std::string> totals = receive_slots(); !totals.empty()) return totals;
      has_rank = false;
    }
    // A scheduler's signal may be followed by SIGKILL at any time.
    signalfd_siginfo signal{};
    const bool is_warned = read(warning.get(), &signal, sizeof signal) > 0;
    const bool has_news = ranks.notice_ends();
    if (is_warned || has_news) node.catch_up();
    if (ranks.have_all_gone() && (sees_all_ranks || !has_rank)) return {};
    if (has_news) alarm_ns = std::min(alarm_ns, monotonic_ns() + (ranks.has_cause() ? 0 : kWaitForOthersNs));
    if (monotonic_ns() < alarm_ns) continue;
    alarm_ns = model::kLatestNs;
    reporter.raise_alarm(snapshot, ranks.has_cause());
    ranks.release(false);
  }
}

void gather_and_report(const Options& options, Reporter& reporter) {
  reporter.stop_saving();
  render::JobReport job(!options.patterns.empty());
  std::optional<std::string> summary;
  while ((summary = receive_from_rank()) && !summary->empty()) add_encoded_node(job, *summary);
  if (summary) reporter.report(job);
}

}  // namespace

RankIdentity parse_identity(const std::string& text) {
  RankIdentity self{.job = launch::slurm_identity()};
  std::string protocol;
  std::istringstream(text) >> self.rank >> self.job.ranks >> self.pid >> protocol >> self.job.key >>
      self.node >> self.job.nodes >> self.ledger_descriptor;
  if (protocol == HWTAP_MPI_PROTOCOL) return self;
  if (self.rank != 0) _exit(0);
  throw std::runtime_error(
      "libhwtap_mpi is of another release than hwtap, so there will be no report; build it again");
}

void detach() {
  if (fork() != 0) _exit(0);
  setsid();
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO) close(fd);
  }
  // A scheduler sends every process of a job whichever signal the user chose. The helper ends only when its
  // rank does.
  const sigset_t blocked = all_signals();
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  (void)std::signal(SIGCHLD, SIG_DFL);
}

void help(const RankIdentity& self, const Options& options) {
  const pid_t pid = getpid();
  send(STDIN_FILENO, &pid, sizeof pid, MSG_NOSIGNAL);
  std::vector<LocalRank> ranks;
  std::set<unsigned> cpus;
  std::size_t own = 0;
  for (const std::string& said : exchange(rank_message(self))) {
    const LocalRank& local = ranks.emplace_back(rank_from(std::istringstream(said)));
    if (!said.empty() && local.rank.rank == self.rank) own = ranks.size() - 1;
    cpus.insert(local.rank.cpus.begin(), local.rank.cpus.end());
  }

  RankWatch watch(self.job.key);
  std::optional<NodeFollower> node;
  std::optional<Reporter> reporter;
  if (own == 0) {
    reporter.emplace(options, self);
    node.emplace(options, cpus, self, watch);
  }
  std::istringstream seen(
      exchange(node ? gpus_message(node->nvidia_gpus()) + ' ' + gpus_message(node->amd_gpus()) : "")[0]);
  const Gpus nvidia = take_gpus(seen);
  const std::vector<std::string> gpus = exchange(gpus_message(own_gpus(nvidia, take_gpus(seen))));
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    std::istringstream said(gpus[i]);
    ranks[i].gpus = take_gpus(said);
  }
  share_out_gpus(ranks, nvidia);

  std::optional<launch::EngineConnection> gpu_engine;
  const std::vector<std::string> engines =
      exchange(ranks[own].covered.empty() ? "" : start_gpu_engine(gpu_engine, options));
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i].segment = engines[i];

  receive_from_rank();
  send_to_rank(node ? node->start(ranks) : "");
  receive_slots();
  if (!node || !reporter) {
    while (gpu_engine && receive_from_rank()) continue;
    return;
  }
  const std::vector<std::string> totals =
      follow(*node, watch, watch.processes().size() == ranks.size(), *reporter);
  // Ranks that finalized unheard had given up on this helper, and the report has gone out without it.
  const bool has_ended_badly = totals.empty() && !watch.have_all_finalized();
  if (!has_ended_badly) watch.release(true);
  const std::string summary = node->finish(totals);
  if (!totals.empty()) send_to_rank(summary);
  node.reset();
  if (has_ended_badly) reporter->report_bad_end(summary, watch.has_cause());
  if (!totals.empty() && self.rank == 0) gather_and_report(options, *reporter);
  reporter->stop_saving();
}

}  // namespace hwtap::mpi
