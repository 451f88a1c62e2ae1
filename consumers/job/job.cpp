#include "consumers/job/job.hpp"

#include "consumers/display/json.hpp"
#include "consumers/job/sums.hpp"

namespace hwtap::job {
namespace {

using display::json_list;
using display::json_text;
using display::JsonObject;
using Write = std::function<void(std::string_view)>;

void put(Spool& spool, const Json& item) {
  const std::string text = (spool.count++ == 0 ? "\n" : ",\n") + item.dump(-1, ' ', true);
  if (spool.file) (void)std::fwrite(text.data(), 1, text.size(), spool.file.get());
}

void copy_out(const char* key, const Spool& spool, const Write& write) {
  FILE* file = spool.file.get();
  if (file == nullptr || std::fflush(file) != 0 || std::ferror(file) != 0 ||
      std::fseek(file, 0, SEEK_SET) != 0)
    throw std::runtime_error("cannot keep the job's figures in a temporary file; make room in /tmp");
  write(',' + json_text(key) + ":[");
  std::string piece(1 << 16, '\0');
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file))
    write({piece.data(), count});
  write("]");
}

// Returns the share of their time that they spent in MPI.
double add_ranks(Sums& sums, const Json& ranks) {
  double mpi_seconds = 0;
  double seconds = 0;
  for (const Json& rank : ranks) {
    const std::string name = "rank " + rank.at("rank").dump();
    const auto add_times = [&](ScopeTotals& scope, const Json& times) {
      scope.rank_seconds.add(times.at("seconds"), name);
      scope.mpi_seconds.add(times.at("mpi_seconds"), name);
    };
    add_times(sums.whole, rank);
    for (const Json& region : rank.at("regions")) add_times(sums.regions[region.at("path")], region);
    mpi_seconds += rank.at("mpi_seconds").get<double>();
    seconds += rank.at("seconds").get<double>();
    put(sums.ranks, rank);
  }
  return seconds > 0 ? mpi_seconds / seconds : analysis::kNoNumber;
}

std::string finding_json(const JobFinding& one) {
  return JsonObject()
      .text("kind", one.finding.kind)
      .text("device", one.finding.device)
      .text("text", one.finding.text)
      .raw("hosts", json_list(one.hosts.names, json_text))
      .count("nodes", one.hosts.count)
      .done();
}

std::string with_members(const JsonObject& object, const std::string& more) {
  std::string text = object.done();
  text.back() = ',';
  return text + more;
}

}  // namespace

Job::Job(bool by_patterns) : sums_(std::make_unique<Sums>()) { sums_->by_patterns = by_patterns; }
Job::~Job() = default;

void Job::add_node(std::string_view json) {
  Sums& sums = *sums_;
  Json node = Json::parse(json);
  const std::string host = node.at("host");
  privileged_ |= node.contains("privileged");
  if (node.contains("failure")) {
    sums.odd.add_failed(host, node["failure"]);
    node["metrics"] = Json::array();
    return put(sums.nodes, node);
  }
  const Json ranks = std::exchange(node["ranks"], Json::array());
  for (const Json& rank : ranks) node["ranks"].push_back(rank.at("rank"));
  if (sums.command.empty()) sums.command = node.at("command");
  sums.start_times.add(node.at("time"), host);
  sums.end_times.add(node["time"].get<double>() + node.at("seconds").get<double>(), host);
  sums.cpu_seconds.add(node.at("cpu_seconds"), host);
  sums.missed_samples += node.at("missed_samples").get<std::uint64_t>();
  sums.lost_marks += node.at("lost_marks").get<std::uint64_t>();
  sums.whole.add(node, host, !ranks.empty());
  for (Json& one : node.at("regions")) {
    ScopeTotals& region = sums.regions[one.at("path")];
    region.calls += one.at("calls").get<std::uint64_t>();
    region.unfinished += one.at("unfinished").get<std::uint64_t>();
    region.seconds += one.at("seconds").get<double>();
    region.estimate |= one.at("estimate") == true;
    region.wall_seconds.add(one.at("wall_seconds"), host);
    region.add(one, host, !ranks.empty());
  }
  for (const auto& [key, spool] : {std::pair("marks", &sums.marks), {"gaps", &sums.gaps}}) {
    for (Json item : node.at(key)) {
      item["host"] = host;
      put(*spool, item);
    }
  }
  sums.odd.add(node, host, add_ranks(sums, ranks));
  put(sums.nodes, node);
}

void Job::write_json(const Write& write) const {
  const Sums& sums = *sums_;
  const auto region_json = [](const auto& pair) {
    const ScopeTotals& region = pair.second;
    JsonObject object;
    object.text("name", pair.first.empty() ? "" : pair.first.back())
        .raw("path", json_list(pair.first, json_text))
        .count("calls", region.calls)
        .count("unfinished", region.unfinished);
    object.number("seconds", region.seconds)
        .number("wall_seconds", region.wall_seconds.max)
        .flag("estimate", region.estimate);
    return with_members(object.raw("rank_seconds", region.rank_seconds.json()), region.members_json()) + '}';
  };
  JsonObject object;
  object.number("seconds", sums.seconds())
      .raw("command", json_list(sums.command, json_text))
      .number("time", sums.start_times.min);
  object.number("cpu_seconds", sums.cpu_seconds.count == 0 ? analysis::kNoNumber : sums.cpu_seconds.total);
  object.raw("findings", json_list(sums.odd.findings(sums.seconds()), finding_json))
      .raw("not_checked", json_list(sums.odd.not_checked(), finding_json));
  object.raw("notes", json_list(sums.odd.notes(), json_text))
      .raw("regions", json_list(sums.regions, region_json));
  object.count("missed_samples", sums.missed_samples).count("lost_marks", sums.lost_marks);
  write(with_members(object, sums.whole.members_json()));
  copy_out("marks", sums.marks, write);
  copy_out("gaps", sums.gaps, write);
  copy_out("ranks", sums.ranks, write);
  copy_out("nodes", sums.nodes, write);
  write("}\n");
}

}  // namespace hwtap::job
