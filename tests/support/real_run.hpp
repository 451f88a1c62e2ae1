// `hwtap run` on this machine itself, with real programs and real neighbours.
#pragma once

#include "tests/support/planted_run.hpp"

namespace hwtap::test {

struct RealRun : RunReport {
  Outcome outcome;

  std::string limit() const { return summary.at("verdict").at("limit"); }
  double share(const std::string& part) const {
    return summary.at("verdict").at("split").at(part).get<double>() / seconds();
  }
  double own(const std::string& figure) const { return summary.at("process").at(figure); }
  double cpu_seconds() const { return own("user_seconds") + own("system_seconds"); }

  // The kinds of its findings, without steal, which no test can keep a hypervisor from.
  Words kinds() const;

  // The first finding of that kind, or null.
  nlohmann::json finding(const std::string& kind) const;
};

// `launcher` comes before hwtap, and `arguments` after "hwtap run --json FILE".
RealRun real_run(const Words& arguments, const Words& launcher = {});

// Repeats a run until `holds` is true of it, since whatever else the machine does may spoil one. Use it only
// for what must be found, and never for what must not.
testing::AssertionResult in_some_run(const std::function<RealRun()>& run,
                                     const std::function<bool(const RealRun&)>& holds);

Words pinned_to(int cpu);

// A process that is busy until it is destroyed.
class Hog : public Process {
 public:
  explicit Hog(const Words& launcher, const std::string& name = "hog");
};

// A real control group below this process's own, with a limit on "cpu" or "memory".
class LimitedGroup {
 public:
  // `limit` is in CPUs or in bytes.
  LimitedGroup(const std::string& controller, double limit);
  LimitedGroup(const LimitedGroup&) = delete;
  LimitedGroup& operator=(const LimitedGroup&) = delete;
  ~LimitedGroup();

  // False if this process may not make one.
  explicit operator bool() const { return is_limited_; }

  const std::string& path() const { return path_; }

  // Words that run the words after them in the group.
  Words launcher() const;

 private:
  std::string path_;
  std::string directory_;
  bool is_limited_ = false;
};

// Words that run the words after them as the user nobody. They need root.
Words as_nobody();

}  // namespace hwtap::test
