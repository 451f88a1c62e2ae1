// At MPI_Init there are five rounds, in each of which every helper of a node says one thing and hears all:
//   1. its rank and CPUs;
//   2. from the node's first helper, the GPUs that the node's engine sees;
//   3. its own GPUs;
//   4. its engine, if it has had to start one;
//   5. from the node's first helper, the directory for marks.
// At MPI_Finalize the node's first helper hears each rank's times, and answers with the node's summary.
// The helper of rank 0 then hears every node's summary.
#include "consumers/mpi/helper/helper.hpp"

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "base/error.hpp"
#include "base/inherited.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "consumers/mpi/helper/channel.hpp"
#include "consumers/mpi/helper/node_follower.hpp"
#include "consumers/render/job/job_report.hpp"
#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/summary_codec.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::mpi {
namespace {

// Every metric of every node of a larger job would make gigabytes.
constexpr std::uint32_t kMostRanksInFull = 1024;

// One round: says `own`, and returns what every helper said. The text of a helper that has failed is empty.
std::vector<std::string> exchange(const std::string& own) {
  send_to_rank(own);
  std::vector<std::string> slots = receive_slots();
  if (slots.empty()) throw std::runtime_error("the rank ended within MPI_Init");
  return slots;
}

// The rank, its pid, and the first and the last of each run of its CPUs.
std::string rank_message(const RankIdentity& self) {
  const std::set<unsigned> cpus = stream::allowed_cpus(static_cast<pid_t>(self.pid));
  std::string message = fmt::format("{} {}", self.rank, self.pid);
  for (const unsigned cpu : cpus) {
    if (!cpus.contains(cpu - 1)) message += fmt::format(" {}", cpu);
    if (!cpus.contains(cpu + 1)) message += fmt::format(" {}", cpu);
  }
  return message;
}

model::Rank rank_from(std::istringstream message) {
  model::Rank rank;
  message >> rank.rank >> rank.pid;
  for (unsigned first = 0, last = 0; message >> first >> last;) {
    for (unsigned cpu = first; cpu <= last; ++cpu) rank.cpus.insert(cpu);
  }
  return rank;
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

// The file is emptied now, so that a job which is killed does not leave an earlier job's report as its own.
void open_json(std::optional<stream::OutputFile>& json, const std::string& path) {
  try {
    json.emplace(path).flush();
  } catch (const std::exception& error) {
    json.reset();
    tell(fmt::format("hwtap: {}; the job runs on\n", error.what()));
  }
}

void report(const Options& options, std::optional<stream::OutputFile>& json) {
  render::JobReport job(!options.patterns.empty());
  std::optional<std::string> summary;
  while ((summary = receive_from_rank()) && !summary->empty()) {
    // A rank whose helper has failed sends its host's name instead.
    if (const auto node = stream::decode_summary(*summary)) {
      job.add_node(*node);
    } else {
      job.add_failed_node(escaped_name(*summary), "hwtap could not run there, or stopped answering");
    }
  }
  if (!summary) return;
  tell('\n' + render::sections_text(job.sections()));
  if (!json) return;
  if (job.has_privileged_values()) json->keep_private();
  job.write_json([&](std::string_view piece) { json->add(piece); });
  json->flush();
}

}  // namespace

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
  std::optional<stream::OutputFile> json;
  if (self.rank == 0 && options.json_path) open_json(json, *options.json_path);
  std::vector<LocalRank> ranks;
  std::set<unsigned> cpus;
  std::size_t own = 0;
  for (const std::string& said : exchange(rank_message(self))) {
    const LocalRank& local = ranks.emplace_back(LocalRank{rank_from(std::istringstream(said))});
    if (!said.empty() && local.rank.rank == self.rank) own = ranks.size() - 1;
    cpus.insert(local.rank.cpus.begin(), local.rank.cpus.end());
  }

  std::optional<NodeFollower> node;
  if (own == 0) node.emplace(options, cpus, self.pid);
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

  send_to_rank(node ? node->start(ranks) : "");
  receive_slots();
  if (!node) {
    while (gpu_engine && receive_from_rank()) continue;
    return;
  }
  node->follow();
  const std::vector<std::string> totals = receive_slots();
  send_to_rank(node->finish(totals, self.size > kMostRanksInFull && options.patterns.empty()));
  node.reset();
  if (self.rank == 0 && totals.empty())
    tell("hwtap: rank 0 ended before MPI_Finalize, so there is no report\n");
  if (self.rank == 0) report(options, json);
}

}  // namespace hwtap::mpi
