#include "tests/support/real_run.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace hwtap::test {

Words RealRun::kinds() const {
  Words found;
  for (const nlohmann::json& one : summary.at("findings")) {
    if (one.at("kind") != "steal") found.push_back(one.at("kind"));
  }
  return found;
}

nlohmann::json RealRun::finding(const std::string& kind) const {
  for (const nlohmann::json& one : summary.at("findings")) {
    if (one.at("kind") == kind) return one;
  }
  return nullptr;
}

RealRun real_run(const Words& arguments, const Words& launcher) {
  const Scratch scratch;
  chmod(scratch.path().c_str(), 0777);
  // Another user may have no way to the build.
  std::string program = HWTAP;
  if (std::ranges::count(launcher, "setpriv") > 0) {
    for (const std::filesystem::path one : {HWTAP, HWTAPD})
      std::filesystem::copy(one, scratch / one.filename().string());
    program = scratch / "hwtap";
  }
  const Outcome outcome = run(launcher + Words{program, "run", "--json", scratch / "run.json"} + arguments);
  if (contents(scratch / "run.json").empty()) throw std::runtime_error("there is no summary: " + outcome.err);
  return {report_of_run(scratch / "run.json", outcome.err), outcome};
}

testing::AssertionResult in_some_run(const std::function<RealRun()>& run,
                                     const std::function<bool(const RealRun&)>& holds) {
  constexpr int kMostRuns = 8;
  std::string texts;
  for (int count = 0; count < kMostRuns; ++count) {
    const RealRun report = run();
    if (holds(report)) return testing::AssertionSuccess();
    texts = report.text + report.summary.value("process", nlohmann::json()).dump() + report.outcome.out;
  }
  return testing::AssertionFailure() << "in none of " << kMostRuns << " runs; the last:" << texts;
}

Words pinned_to(int cpu) { return {"taskset", "-c", std::to_string(cpu)}; }

Words as_nobody() {
  return {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL"};
}

Hog::Hog(const Words& launcher, const std::string& name)
    : Process(launcher +
              Words{"sh", "-c", R"(printf %s "$0" >/proc/$$/comm; echo begun; while :; do :; done)", name}) {
  EXPECT_EQ(line(), "begun");
}

LimitedGroup::LimitedGroup(const std::string& controller, double limit) {
  const bool is_version_2 = exists("/sys/fs/cgroup/cgroup.controllers");
  std::istringstream groups(contents("/proc/self/cgroup"));
  for (std::string line; std::getline(groups, line);) {
    const std::size_t begin = line.find(':') + 1;
    const std::size_t end = line.find(':', begin);
    if (is_version_2 ||
        (',' + line.substr(begin, end - begin) + ',').find(',' + controller + ',') != std::string::npos)
      path_ = line.substr(end + 1);
  }
  path_ += (path_ == "/" ? "hwtap-test-" : "/hwtap-test-") + std::to_string(getpid());
  directory_ = "/sys/fs/cgroup" + (is_version_2 ? "" : '/' + controller) + path_;
  if (mkdir(directory_.c_str(), 0755) != 0) return;
  const char* file = controller == "cpu" ? (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us")
                                         : (is_version_2 ? "/memory.max" : "/memory.limit_in_bytes");
  // The default period is 100 ms.
  const auto amount = static_cast<std::int64_t>(controller == "cpu" ? limit * 100'000 : limit);
  is_limited_ =
      exists(directory_ + file) && (std::ofstream(directory_ + file) << amount << std::flush).good();
  if (controller == "memory")
    std::ofstream(directory_ + (is_version_2 ? "/memory.swap.max" : "/memory.swappiness")) << 0;
}

LimitedGroup::~LimitedGroup() {
  eventually([&] { return rmdir(directory_.c_str()) == 0 || errno != EBUSY; });
}

Words LimitedGroup::launcher() const {
  return {"sh", "-c", R"(echo $$ >"$0" && exec "$@")", directory_ + "/cgroup.procs"};
}

}  // namespace hwtap::test
