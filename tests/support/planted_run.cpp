#include "tests/support/planted_run.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <map>
#include <set>
#include <stdexcept>
#include <string_view>
#include <thread>

namespace hwtap::test {
namespace {

constexpr const char* kSourcesOfTheNode =
    "cpu,vmstat,pressure,net,tcp,cgroup,thermal_throttle,cpufreq,smi,edac,infiniband,ethtool,gpu";

// A section's own period overrides its source's minimum. Limits are read a tenth as often as the rest.
std::string quick_periods() {
  std::string config = "history = '60s'\n[source.cpufreq]\nperiod = '5ms'\n";
  for (const char* source : {"thermal_throttle", "edac", "infiniband", "ethtool", "nvidia", "amdgpu"})
    config += "[source." + std::string(source) + "]\nperiod = '20ms'\n";
  return config + "[source.cgroup]\ninclude = ['/', 'jobs', 'jobs/*']\n";
}

Words entries_of(const nlohmann::json& list) {
  Words entries;
  for (const nlohmann::json& one : list) {
    const std::string device = one.at("device").is_null() ? "" : one.at("device").get<std::string>();
    entries.push_back(one.at("kind").get<std::string>() + " [" + device + "] " +
                      one.at("text").get<std::string>());
  }
  return entries;
}

// A finding gains a sentence of doubt when the samples around the run span a fifth more than the run.
bool has_late_samples(const RunReport& report) {
  return std::ranges::any_of(report.summary.at("metrics"), [&](const nlohmann::json& metric) {
    return metric.contains("delta") && metric["delta"] > 0 && metric["seconds"] > 1.19 * report.seconds();
  });
}

MATCHER_P2(HasFigures, text, ranges,
           "reads " + testing::PrintToString(text) + ", with each {} in its range") {
  const char* rest = arg.c_str();
  std::size_t from = 0;
  for (const FigureRange& range : ranges) {
    const std::size_t hole = text.find("{}", from);
    if (!std::string_view(rest).starts_with(text.substr(from, hole - from))) return false;
    char* end = nullptr;
    const double figure = std::strtod(rest + (hole - from), &end);
    if (end == rest + (hole - from) || figure < 0.994 * range.least || figure > 1.006 * range.most) {
      *result_listener << "where " << figure << " is not from " << range.least << " to " << range.most;
      return false;
    }
    rest = end;
    from = hole + 2;
  }
  return rest == text.substr(from);
}

}  // namespace

double cpu_seconds_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
    throw std::runtime_error("process " + std::to_string(process) + " has gone");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

Words RunReport::not_checked_of(const std::string& kind) const {
  Words entries = not_checked;
  std::erase_if(entries, [&](const std::string& entry) { return !entry.starts_with(kind + ' '); });
  return entries;
}

void RunReport::keep_to_the_written_node() {
  const auto is_of_this_machine = [](const std::string& entry) {
    const std::string kind = entry.substr(0, entry.find(' '));
    return kind == "other_processes" || kind == "oversubscription" || kind == "binding" ||
           kind == "io_wait" || entry.find("could not be seen") != std::string::npos;
  };
  std::erase_if(findings, is_of_this_machine);
  std::erase_if(not_checked, is_of_this_machine);
}

RunReport report_of_run(const std::string& json_path, const std::string& text) {
  RunReport report{.summary = nlohmann::json::parse(contents(json_path)), .text = text};
  report.findings = entries_of(report.summary.at("findings"));
  report.not_checked = entries_of(report.summary.at("not_checked"));
  std::string listed = report.findings.empty() ? "Findings: no" : "Findings:";
  for (const nlohmann::json& one : report.summary["findings"])
    listed += " - " + one["text"].get<std::string>();
  if (text.empty()) return report;
  // JSON has its own escapes for control characters.
  if (std::ranges::none_of(listed, [](char c) { return c >= 0 && c < ' '; }))
    EXPECT_THAT(unwrapped(text), HasSubstr(unwrapped(listed)));
  EXPECT_EQ(text.find("\nNot checked: ") == std::string::npos, report.not_checked.empty()) << text;
  return report;
}

RunReport PlantedRun::observe(const Planting& planting) {
  RunReport report;
  int attempts = 0;
  const bool was_fair = eventually([&] {
    PlantedRun run;
    if (planting.node) planting.node(run);
    run.start_engine(planting.sources.empty() ? kSourcesOfTheNode : planting.sources);
    if (planting.before) planting.before(run);
    run.await_samples();
    // A longer run is less easily spoilt by one late sample.
    report = run.follow(planting, std::chrono::milliseconds(500 * std::min(++attempts, 3)));
    return report.seconds() <= planting.longest_seconds && !has_late_samples(report) && !run.engine_stalled();
  });
  EXPECT_TRUE(was_fair) << "the engine never kept up through a whole run, in " << attempts << " attempts";
  return report;
}

void PlantedRun::start_engine(const std::string& sources) {
  const Words options{"--root", root().path(), "--period", "20ms", "--sources", sources};
  const Reader& reader = engine_.emplace(options, quick_periods(), with_drivers()).reader();
  engine_->reader().refresh();
  std::set<std::string> groups;
  for (const Metric metric : reader.list()) {
    const Description about = reader.describe(metric);
    if (std::string_view(about.name).starts_with("engine.")) continue;
    if (reader.read(metric).status != HWTAP_UNAVAILABLE && groups.insert(about.group).second)
      one_of_each_group_.push_back(metric);
  }
}

RunReport PlantedRun::follow(const Planting& planting, std::chrono::milliseconds least_length) {
  std::string cpus;
  for (const int cpu : planting.cpus) cpus += (cpus.empty() ? "" : ",") + std::to_string(cpu);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
  const Descriptor commands_input(ends[0]);
  Descriptor until_the_end(ends[1]);
  // hwtap is pinned too, or the command could begin on another CPU, which would then count as its own.
  Process process(
      {"taskset", "-c", cpus, HWTAP, "run", "--segment", engine_->segment(), "--json", root() / "run.json",
       "--", "sh", "-c", "cd " + root().path() + "; echo $$; " + planting.script + "; true"},
      [&] {
        dup2(commands_input.get(), STDIN_FILENO);
        if (planting.prepare) planting.prepare();
      });
  const std::optional<std::string> pid = process.line();
  if (!pid) throw std::runtime_error("the command did not start: " + process.wait().err);
  command_ = std::stoi(*pid);
  began_ = std::chrono::steady_clock::now();
  await_samples();
  if (planting.during) planting.during(*this);
  await_samples();
  std::this_thread::sleep_until(began_ + least_length);
  until_the_end.reset();
  const Outcome outcome = process.wait();
  RunReport report = report_of_run(root() / "run.json", outcome.err);
  report.keep_to_the_written_node();
  return report;
}

void PlantedRun::await_samples() {
  const Reader& reader = engine_->reader();
  // The next sample may have begun already. The one after it has not.
  std::map<Metric, std::uint64_t> awaited;
  for (const Metric metric : one_of_each_group_) awaited[metric] = reader.read(metric).sequence + 2;
  EXPECT_TRUE(eventually([&] {
    return std::ranges::all_of(awaited, [&](const auto& one) {
      const Value value = reader.read(one.first);
      return value.sequence >= one.second || value.status == HWTAP_UNAVAILABLE;
    });
  }));
}

double PlantedRun::seconds_so_far() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
}

// By docs/faults.md, a sample stands for three periods and 100 ms. Past that, a run has a hole in its
// figures.
bool PlantedRun::engine_stalled() {
  await_samples();
  const Reader& reader = engine_->reader();
  Samples samples;
  return std::ranges::any_of(one_of_each_group_, [&](Metric metric) {
    const std::int64_t longest_ns = 3 * reader.describe(metric).period_ns + 90'000'000;
    std::uint64_t cursor = 0;
    reader.read_since({metric}, cursor, samples, 16384);
    for (std::size_t i = 1; i < samples.size(); ++i) {
      if (samples.at(i - 1) && samples.at(i).time_ns - samples.at(i - 1).time_ns > longest_ns) return true;
    }
    return false;
  });
}

FigureRange share_of_run(double seconds, const RunReport& report) {
  return {100 * seconds / report.seconds(), 100 * seconds / report.seconds()};
}

testing::Matcher<std::string> reads_as(const std::string& text, const std::vector<FigureRange>& ranges) {
  return HasFigures(text, ranges);
}

}  // namespace hwtap::test
