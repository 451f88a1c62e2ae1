// At MPI_Init there are five rounds, in each of which every helper of a node says one thing and hears all:
//   1. its rank and CPUs;
//   2. from the first, the GPUs that the node's engine sees;
//   3. its own GPUs;
//   4. its engine, if it has had to start one;
//   5. from the first, the directory for marks.
// At MPI_Finalize the first hears each rank's times, and gives the
// node's summary. That of rank 0 then hears every node's.
#include "consumers/mpi/helper/helper.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>
#include <iomanip>
#include <sstream>

#include "base/inherited.hpp"
#include "base/text.hpp"
#include "consumers/mpi/helper/channel.hpp"
#include "consumers/mpi/helper/node.hpp"
#include "consumers/render/job/job_report.hpp"
#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/summary_codec.hpp"
#include "consumers/stream/handles/attachment.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::mpi {

namespace {

// Every metric of every node of a larger job would make gigabytes.
constexpr std::uint32_t kMostRanksInFull = 1024;

// A helper that has failed says nothing.
std::vector<std::string> exchange(const std::string& own) {
  send_to_rank(own);
  std::vector<std::string> slots = receive_slots();
  if (slots.empty()) throw std::runtime_error("the rank ended within MPI_Init");
  return slots;
}

// The rank, its pid, and the first and the last of each run of its CPUs.
std::string rank_message(const Place& place) {
  const std::set<unsigned> cpus = stream::allowed_cpus(static_cast<pid_t>(place.pid));
  std::string message = fmt::format("{} {}", place.rank, place.pid);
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

// Their number, and each one's UUID and address.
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
void share_out_gpus(std::vector<Member>& members, Gpus covered) {
  for (Member& member : members) {
    for (const Gpu& gpu : member.gpus) {
      if (std::ranges::count(member.rank.gpus, gpu.pci) == 0) member.rank.gpus.push_back(gpu.pci);
      if (gpu.uuid.empty() || std::ranges::any_of(covered, [&](const Gpu& one) { return one.is(gpu); }))
        continue;
      covered.push_back(gpu);
      member.covered.push_back(gpu);
    }
  }
}

std::string start_gpu_engine(std::optional<launch::PrivateEngine>& engine, const Options& options) {
  std::vector<std::string> words{"--sources", "nvidia"};
  for (std::size_t i = 0; i + 1 < options.engine_options.size(); i += 2) {
    if (options.engine_options[i] == "--period")
      words.insert(words.end(), {"--period", options.engine_options[i + 1]});
  }
  try {
    const std::string& segment = engine.emplace(words).segment();
    warn(stream::Attachment(stream::Locator(segment.c_str())).await_sources());
    return segment;
  } catch (const std::exception&) {
    return "";
  }
}

// Emptied now, so that a job which is killed does not leave an earlier job's report as its own.
void open_json(std::optional<stream::OutputFile>& json, const std::string& path) {
  try {
    json.emplace(path).flush();
  } catch (const std::exception& error) {
    json.reset();
    warn(fmt::format("hwtap: {}; the job runs on\n", error.what()));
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
  warn('\n' + render::sections_text(job.sections()));
  if (!json) return;
  if (job.has_privileged_values()) json->keep_private();
  job.write_json([&](std::string_view piece) { json->add(piece); });
  json->flush();
}

}  // namespace

void warn(std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

void detach() {
  if (fork() != 0) _exit(0);
  setsid();
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO) close(fd);
  }
  sigset_t blocked;
  // A scheduler sends every process of a job whichever signal the user chose. This one ends when its rank
  // does.
  sigfillset(&blocked);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  (void)std::signal(SIGCHLD, SIG_DFL);
}

void help(const Place& place, const Options& options) {
  std::optional<stream::OutputFile> json;
  if (place.rank == 0 && options.json_path) open_json(json, *options.json_path);
  std::vector<Member> members;
  std::set<unsigned> cpus;
  std::size_t own = 0;
  for (const std::string& said : exchange(rank_message(place))) {
    const Member& member = members.emplace_back(Member{rank_from(std::istringstream(said))});
    if (!said.empty() && member.rank.rank == place.rank) own = members.size() - 1;
    cpus.insert(member.rank.cpus.begin(), member.rank.cpus.end());
  }

  std::optional<Node> node;
  if (own == 0) node.emplace(options, cpus, place.pid);
  std::istringstream seen(
      exchange(node ? gpus_message(node->gpus(false)) + ' ' + gpus_message(node->gpus(true)) : "")[0]);
  const Gpus nvidia = take_gpus(seen);
  const std::vector<std::string> gpus = exchange(gpus_message(own_gpus(nvidia, take_gpus(seen))));
  for (std::size_t i = 0; i < members.size(); ++i) {
    std::istringstream said(gpus[i]);
    members[i].gpus = take_gpus(said);
  }
  share_out_gpus(members, nvidia);

  std::optional<launch::PrivateEngine> gpu_engine;
  const std::vector<std::string> engines =
      exchange(members[own].covered.empty() ? "" : start_gpu_engine(gpu_engine, options));
  for (std::size_t i = 0; i < members.size(); ++i) members[i].segment = engines[i];

  send_to_rank(node ? node->start(members) : "");
  receive_slots();
  if (!node) {
    while (gpu_engine && receive_from_rank()) continue;
    return;
  }
  node->follow();
  const std::vector<std::string> totals = receive_slots();
  send_to_rank(node->finish(totals, place.size > kMostRanksInFull && options.patterns.empty()));
  node.reset();
  if (place.rank == 0 && totals.empty())
    warn("hwtap: rank 0 ended before MPI_Finalize, so there is no report\n");
  if (place.rank == 0) report(options, json);
}

}  // namespace hwtap::mpi
