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
#include <nlohmann/json.hpp>

#include "base/inherited.hpp"
#include "consumers/analysis/process.hpp"
#include "consumers/api/attachment.hpp"
#include "consumers/job/job.hpp"
#include "consumers/mpi/helper/channel.hpp"
#include "consumers/mpi/helper/node.hpp"
#include "consumers/recording/output_file.hpp"

namespace hwtap::mpi {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, uuid, pci)

namespace {

using Json = nlohmann::json;

// Every metric of every node of a larger job would make gigabytes.
constexpr std::uint32_t kMostRanksInFull = 1024;

// A helper that has failed says nothing, which comes as an empty object.
std::vector<Json> exchange(const Json& own) {
  send_to_rank(own.dump(-1, ' ', true, Json::error_handler_t::replace));
  const std::vector<std::string> slots = receive_slots();
  if (slots.empty()) throw std::runtime_error("the rank ended within MPI_Init");
  std::vector<Json> all(slots.size());
  std::ranges::transform(slots, all.begin(), [](const std::string& slot) {
    return slot.empty() ? Json::object() : Json::parse(slot);
  });
  return all;
}

using Ranges = std::vector<std::pair<unsigned, unsigned>>;

Ranges cpu_ranges(const std::set<unsigned>& cpus) {
  Ranges ranges;
  for (const unsigned cpu : cpus) {
    if (ranges.empty() || ranges.back().second + 1 != cpu) ranges.emplace_back(cpu, cpu);
    ranges.back().second = cpu;
  }
  return ranges;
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
    warn(api::Attachment(api::Locator(segment.c_str())).await_sources());
    return segment;
  } catch (const std::exception&) {
    return "";
  }
}

// Emptied now, so that a job which is killed does not leave an earlier job's report as its own.
void open_json(std::optional<recording::OutputFile>& json, const std::string& path) {
  try {
    json.emplace(path).flush();
  } catch (const std::exception& error) {
    json.reset();
    warn(fmt::format("hwtap: {}; the job runs on\n", error.what()));
  }
}

void report(const Options& options, std::optional<recording::OutputFile>& json) {
  job::Job job(!options.patterns.empty());
  std::optional<std::string> summary;
  while ((summary = receive_from_rank()) && !summary->empty()) job.add_node(*summary);
  if (!summary) return;
  warn('\n' + job::sections_text(job.sections()));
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
  std::optional<recording::OutputFile> json;
  if (place.rank == 0 && options.json_path) open_json(json, *options.json_path);
  std::vector<Member> members;
  std::set<unsigned> cpus;
  std::size_t own = 0;
  for (const Json& said :
       exchange({{"pid", place.pid},
                 {"rank", place.rank},
                 {"cpus", cpu_ranges(analysis::allowed_cpus(static_cast<pid_t>(place.pid)))}})) {
    if (said.value("rank", UINT32_MAX) == place.rank) own = members.size();
    Member& member =
        members.emplace_back(Member{{.rank = said.value("rank", 0U), .pid = said.value("pid", 0U)}});
    for (const auto& [first, last] : said.value("cpus", Ranges())) {
      for (unsigned cpu = first; cpu <= last; ++cpu) member.rank.cpus.insert(cpu);
    }
    cpus.insert(member.rank.cpus.begin(), member.rank.cpus.end());
  }

  std::optional<Node> node;
  if (own == 0) node.emplace(options, cpus, place.pid);
  const Json seen =
      exchange(node ? Json{{"nvidia", node->gpus(false)}, {"amd", node->gpus(true)}} : Json::object())[0];

  const std::vector<Json> gpus =
      exchange({{"gpus", own_gpus(seen.value("nvidia", Gpus()), seen.value("amd", Gpus()))}});
  for (std::size_t i = 0; i < members.size(); ++i) members[i].gpus = gpus[i].value("gpus", Gpus());
  share_out_gpus(members, seen.value("nvidia", Gpus()));

  std::optional<launch::PrivateEngine> gpu_engine;
  const std::vector<Json> engines =
      exchange({{"segment", members[own].covered.empty() ? "" : start_gpu_engine(gpu_engine, options)}});
  for (std::size_t i = 0; i < members.size(); ++i) members[i].segment = engines[i].value("segment", "");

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
