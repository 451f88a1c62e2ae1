#include "consumers/job/odd_nodes.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/text.hpp"

namespace hwtap::job {
namespace {

constexpr std::size_t kMostNamed = 8;
constexpr std::size_t kMostRaised = 8;
constexpr std::size_t kMostTexts = 100;

// "2 gpu, 1 infiniband". Names differ between like nodes, so only the counts are compared.
std::string devices_of(const Json& node) {
  std::map<std::string, std::set<std::string>> by_source;
  for (const Json& item : node.at("metrics")) {
    const shm::Metric metric = metric_from(item);
    if ((metric.flags & shm::kRepeated) != 0) continue;
    const std::string source = metric.name.substr(0, metric.name.find('.'));
    if (std::set<std::string>{"gpu", "xrt", "infiniband", "net", "disk"}.contains(source))
      by_source[source].insert(analysis::device_of(metric));
  }
  std::vector<std::string> counts;
  counts.reserve(by_source.size());
  for (const auto& [source, devices] : by_source)
    counts.push_back(fmt::format("{} {}", devices.size(), source));
  return counts.empty() ? "none" : join(counts, ", ");
}

}  // namespace

void Hosts::add(const std::string& host) {
  if (!names.empty() && names.back() == host) return;
  if (++count <= kMostNamed) names.push_back(host);
}

std::string Hosts::text() const {
  return join(names, ", ") + (count > names.size() ? fmt::format(" and {} more", count - names.size()) : "");
}

void OddNodes::add_failed(const std::string& host, const std::string& why) {
  ++failed_;
  unchecked_[{"node", "everything: " + why}].add(host);
  notes_["It is left out, since " + why + '.'].add(host);
}

void OddNodes::add(const Json& node, const std::string& host, double mpi_share) {
  ++nodes_;
  if (std::isfinite(mpi_share)) mpi_shares_.emplace_back(mpi_share, host);
  std::set<std::string> counted;
  for (const Json& one : node.at("findings")) {
    Kind& kind = kinds_[one.at("kind")];
    if (counted.insert(one.at("kind")).second) {
      kind.hosts.add(host);
      kind.mpi_share_sum += mpi_share;
    }
    kind.first.push_back({{one.at("kind"), one.at("device"), one.at("text")}, host, mpi_share});
    std::ranges::stable_sort(kind.first, {},
                             [](const Raised& raised) { return std::fmax(raised.mpi_share, 0); });
    kind.first.resize(std::min(kind.first.size(), kMostRaised));
  }
  for (const Json& one : node.at("not_checked")) {
    const std::pair<std::string, std::string> key(one.at("kind"), one.at("text"));
    if (counted.insert(key.first).second) ++unchecked_nodes_[key.first];
    unchecked_[unchecked_.size() < kMostTexts || unchecked_.contains(key)
                   ? key
                   : std::pair(key.first, key.first + ": see each node's own list")]
        .add(host);
  }
  for (const Json& text : node.at("notes"))
    notes_[notes_.size() < kMostTexts || notes_.contains(text) ? text.get<std::string>()
                                                               : "See its own notes."]
        .add(host);
  if (!node.at("metrics").empty()) devices_[devices_of(node)].add(host);
}

std::optional<JobFinding> OddNodes::straggler(double job_seconds) const {
  if (mpi_shares_.size() < 2) return std::nullopt;
  std::vector shares = mpi_shares_;
  std::ranges::sort(shares);
  const double usual = shares[shares.size() / 2].first;
  JobFinding late{{"straggler"}};
  for (const auto& [share, host] : shares) {
    if (usual - share >= 0.2 && share <= usual / 2 && (usual - share) * job_seconds >= 0.1)
      late.hosts.add(host);
  }
  if (late.hosts.count == 0) return std::nullopt;
  late.finding.text = fmt::format(
      "The job waited for {}: ranks there spent as little as {:.0f} % of their time in MPI, and those of a "
      "usual node {:.0f} %.",
      late.hosts.text(), 100 * shares[0].first, 100 * usual);
  return late;
}

std::vector<JobFinding> OddNodes::findings(double job_seconds) const {
  const double all_shares = std::accumulate(mpi_shares_.begin(), mpi_shares_.end(), 0.0,
                                            [](double sum, const auto& one) { return sum + one.first; });
  std::vector<JobFinding> found;
  for (const auto& [name, kind] : kinds_) {
    const std::uint64_t spared = nodes_ - kind.hosts.count;
    const double others_share = (all_shares - kind.mpi_share_sum) / static_cast<double>(spared);
    const std::uint64_t unchecked = unchecked_nodes_.contains(name) ? unchecked_nodes_.at(name) : 0;
    std::set<std::string> told;
    for (const Raised& one : kind.first) {
      std::string text = "On " + one.host + ": " + one.finding.text;
      if (kind.hosts.count == 1 && spared > unchecked)
        text += unchecked + failed_ == 0 ? " No other node had this."
                                         : " No other node that could be checked had this.";
      if (spared > 0 && others_share - one.mpi_share >= 0.1)
        text += fmt::format(
            " The others waited: they spent {:.0f} % of their time in MPI, against {:.0f} % here.",
            100 * others_share, 100 * one.mpi_share);
      found.push_back({{name, one.finding.device, text}, {1, {one.host}}});
      told.insert(one.host);
    }
    if (kind.hosts.count > told.size())
      found.push_back({{name, "",
                        fmt::format("In all, {} of {} nodes had a finding of the kind {}.", kind.hosts.count,
                                    nodes_, name)},
                       kind.hosts});
  }
  // What few nodes had says most.
  std::ranges::stable_sort(found, {},
                           [&](const JobFinding& one) { return kinds_.at(one.finding.kind).hosts.count; });
  if (const auto late = straggler(job_seconds)) found.push_back(*late);
  return found;
}

std::vector<JobFinding> OddNodes::not_checked() const {
  std::vector<JobFinding> all;
  all.reserve(unchecked_.size());
  for (const auto& [key, hosts] : unchecked_) {
    const bool everywhere = hosts.count == nodes_ && key.first != "node";
    all.push_back({{key.first, "", key.second + (everywhere ? "" : ", on " + hosts.text())}, hosts});
  }
  return all;
}

std::vector<std::string> OddNodes::notes() const {
  std::vector<std::string> all;
  all.reserve(notes_.size());
  for (const auto& [text, hosts] : notes_) all.push_back(hosts.text() + ": " + text);
  const auto usual = std::ranges::max_element(devices_, {}, [](const auto& one) { return one.second.count; });
  for (auto one = devices_.begin(); one != devices_.end() && all.size() < 2 * kMostTexts; ++one) {
    if (one != usual)
      all.push_back(fmt::format("{}: It has other devices ({}) than {} ({}).", one->second.text(), one->first,
                                usual->second.names[0], usual->first));
  }
  return all;
}

}  // namespace hwtap::job
