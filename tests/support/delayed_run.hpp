// `hwtap run` on tests/standins/delayed.cpp, whose slow requests have a planted cause.
#pragma once

#include "tests/support/real_run.hpp"

namespace hwtap::test {

// Whether an engine of this user can load BPF programs. If not, `why` has the kernel source's reason.
bool has_bpf(std::string& why);

#define REQUIRE_BPF() \
  if (std::string why; !has_bpf(why)) GTEST_SKIP() << why

#define REQUIRE_TWO_CPUS() \
  if (real_cpus().size() < 2) GTEST_SKIP() << "it takes two CPUs"

// The BPF programs that a process holds, and its hooks.
struct HeldBpf {
  std::set<int> program_ids;
  int hooks = 0;
};
HeldBpf bpf_held_by(pid_t process);

struct DelayedRun : RealRun {
  int slow_requests = 0;  // as the program itself counted them
  int culprit = 0;

  // Those of the requests, or an empty object.
  nlohmann::json marks() const;
  nlohmann::json cause(std::size_t rank) const;
  std::string evidence() const;
};

// `arguments` come after "hwtap run", and end with the program's words.
DelayedRun delayed_run(const Words& arguments, const Words& launcher = {});

// A copy of the program and its library, which any user can run.
class DelayedForAll {
 public:
  DelayedForAll();

  Words words(const Words& arguments) const;

 private:
  Scratch scratch_;
};

}  // namespace hwtap::test
