// For tests of faults: a file that changes all the time, and a process that checks every value that it reads.
#pragma once

#include <fcntl.h>

#include <csignal>
#include <thread>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {

// 32 rows of one rising number, which is several cache lines of a sample.
class ClockFile {
 public:
  ClockFile() {
    tick();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); usleep(2000)) tick();
    });
  }

  std::string section() const {
    return file_section("clock", scratch_ / "clock", "kind = 'counter'\nperiod = '1ms'\nhistory = '1ms'");
  }

 private:
  void tick() {
    std::string rows;
    ++count_;
    for (int row = 0; row < 32; ++row)
      rows += 'r' + std::to_string(row) + ' ' + std::to_string(count_) + '\n';
    scratch_.write("clock", rows);
  }

  Scratch scratch_{"/dev/shm"};
  int count_ = 0;
  std::jthread thread_;
};

// tests/standins/watcher.cpp, on an engine that has a ClockFile.
class Watching {
 public:
  explicit Watching(const std::string& segment, const Words& launcher = {}) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    heard_ = Descriptor(ends[0]);
    orders_ = Descriptor(ends[1]);
    process_.emplace(launcher + Words{WATCHER, segment}, [&] { dup2(ends[0], STDIN_FILENO); });
    EXPECT_TRUE(reads_again());
  }
  Watching(const Watching&) = delete;
  Watching& operator=(const Watching&) = delete;

  ~Watching() {
    if (!process_) return;
    orders_.reset();
    const Outcome outcome = process_->wait();
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }

  void order(char letter) { EXPECT_EQ(write(orders_.get(), &letter, 1), 1); }
  ::testing::AssertionResult reads_again() { return answers('l', "live"); }
  ::testing::AssertionResult sees_nothing_live() { return answers('s', "stale"); }
  void signal(int number) { process_->signal(number); }
  void kill() { process_.reset(); }

 private:
  ::testing::AssertionResult answers(char letter, const std::string& expected) {
    order(letter);
    const std::string answer = process_->line().value_or("nothing");
    if (answer == expected) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the watcher said " << answer;
  }

  Descriptor heard_;  // kept, so that an order to a dead watcher is no SIGPIPE
  Descriptor orders_;
  std::optional<Process> process_;
};

}  // namespace hwtap::test
