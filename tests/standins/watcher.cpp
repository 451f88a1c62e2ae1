// watcher SEGMENT: reads every metric, over and over, and ends with status 1 at a value that is torn, falling
// or falsely live. The metrics file.clock{key=*} must be equal in each sample. It obeys letters on standard
// input:
//   l  say "live" at a sample taken from now on      f  fork 100 times beside a busy thread; the last child
//   goes on s  say "stale" once every value is               t  go on in a child, in a new time namespace
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include <cmath>
#include <fstream>
#include <hwtap/hwtap.hpp>
#include <iostream>
#include <map>
#include <thread>
#include <utility>

#include "shm/clock.hpp"

namespace {

using hwtap::clock_ns;

class Watcher {
 public:
  explicit Watcher(const char* segment) : reader_(segment), clock_(reader_.list("file.clock")) {}

  void look() {
    if (++looks_ % 16 == 1) {
      reader_.refresh();
      metrics_ = reader_.list();
    }
    all_stale_ = true;
    for (const hwtap::Metric metric : metrics_) check(metric);
    for (int i = 0; i < 50; ++i) check_clock();
  }

  bool live_since(std::int64_t time_ns) const { return newest_ns_ > time_ns; }
  bool all_stale() const { return all_stale_; }
  hwtap::Reader& reader() { return reader_; }

 private:
  void require(bool holds, const char* fault, hwtap::Metric metric) const {
    if (!holds) throw std::runtime_error(std::string(fault) + ": " + reader_.describe(metric).full_name);
  }

  void check(hwtap::Metric metric) {
    const hwtap::Description about = reader_.describe(metric);
    const std::int64_t before_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    const hwtap::Value value = reader_.read(metric);
    require(value.status >= HWTAP_OK && value.status <= HWTAP_UNAVAILABLE, "an error", metric);
    require(std::isnan(value.value) == (value.status > HWTAP_SATURATED), "a number and its status differ",
            metric);
    all_stale_ &= value.status >= HWTAP_STALE;
    if (!value) return;
    require(before_ns - value.time_ns < 3 * about.period_ns + 100'000'000, "falsely live", metric);
    require(value.time_ns <= clock_ns(CLOCK_MONOTONIC), "from the future", metric);
    const hwtap::Value last = std::exchange(last_[metric], value);
    if (last.sequence == 0 || HWTAP_RUN(last.sequence) != HWTAP_RUN(value.sequence)) return;
    require(value.sequence >= last.sequence && value.time_ns >= last.time_ns, "an earlier sample", metric);
    require(about.kind != HWTAP_COUNTER || value.raw >= last.raw, "falling", metric);
  }

  void check_clock() {
    if (reader_.read_group(clock_, samples_) != HWTAP_OK) return;
    for (std::size_t i = 1; i < clock_.size(); ++i)
      require(samples_.at(0, i).raw == samples_.at(0).raw, "torn", clock_[i]);
    newest_ns_ = samples_.at(0).time_ns;
  }

  hwtap::Reader reader_;
  std::vector<hwtap::Metric> clock_;
  std::vector<hwtap::Metric> metrics_;
  std::map<hwtap::Metric, hwtap::Value> last_;
  hwtap::Samples samples_;
  std::uint64_t looks_ = 0;
  std::int64_t newest_ns_ = 0;
  bool all_stale_ = false;
};

int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void go_on_in_a_child() {
  if (const pid_t child = fork(); child != 0) _exit(status_of(child));
}

void fork_beside_a_busy_thread(hwtap::Reader& reader) {
  std::thread([&] {
    for (;;) reader.list();
  }).detach();
  for (int i = 0; i < 100; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(reader.list().empty() ? 1 : 0);
    }
    if (status_of(child) != 0) throw std::runtime_error("a forked child hung or failed");
  }
  go_on_in_a_child();
}

void watch(const char* segment) {
  Watcher watcher(segment);
  std::int64_t asked_ns = 0;
  for (char wanted = 0;;) {
    watcher.look();
    if ((wanted == 'l' && watcher.live_since(asked_ns)) || (wanted == 's' && watcher.all_stale())) {
      std::cout << (std::exchange(wanted, 0) == 'l' ? "live" : "stale") << std::endl;
    }
    pollfd input{STDIN_FILENO, POLLIN};
    if (poll(&input, 1, 1) <= 0) continue;
    if (read(STDIN_FILENO, &wanted, 1) != 1) return;
    asked_ns = clock_ns(CLOCK_MONOTONIC);
    if (wanted == 'f') fork_beside_a_busy_thread(watcher.reader());
    if (wanted == 't') {
      if (unshare(CLONE_NEWTIME) != 0) throw std::runtime_error("no time namespace");
      std::ofstream("/proc/self/timens_offsets") << "monotonic 100000 0\n";
      go_on_in_a_child();
    }
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    watch(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cout << error.what() << std::endl;
    return 1;
  }
}
