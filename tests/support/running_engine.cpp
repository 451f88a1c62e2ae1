#include "tests/support/running_engine.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "consumers/stream/handles/attachment.hpp"
#include "shm/clock.hpp"
#include "tests/support/declared_roles.hpp"

namespace hwtap::test {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

RunningEngine::RunningEngine(const Words& options, const std::string& config, std::function<void()> prepare,
                             Await until, const char* program)
    : words_(Words{program, "--segment", segment_, "--config", scratch_.write("hwtap.toml", config)} +
             options),
      prepare_(std::move(prepare)),
      until_(until) {
  start();
  reader_.emplace(segment_);
}

RunningEngine::~RunningEngine() {
  if (!process_) return;
  const Outcome outcome = stop(SIGTERM);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

void RunningEngine::start() {
  if (process_.emplace(words_, prepare_).line() != "ready") {
    throw std::runtime_error("hwtapd did not start: " + stop(SIGKILL).err);
  }
  if (until_ == Await::first_reads) EXPECT_TRUE(eventually([&] { return has_read_all(segment_); }));
}

Outcome RunningEngine::stop(int signal) {
  EXPECT_TRUE(declares_the_released_roles(segment_));
  process_->signal(signal);
  process_->signal(SIGCONT);
  Outcome outcome = process_->wait();
  process_.reset();
  return outcome;
}

Value RunningEngine::read(const std::string& pattern) {
  const Metric metric = reader_->find(pattern);
  Value value{};
  eventually([&] { return (value = reader_->read(metric)).status != HWTAP_STALE; });
  return value;
}

AssertionResult RunningEngine::await(const std::string& pattern,
                                     const std::function<bool(const Value&)>& wanted) {
  std::string last;
  const bool came = eventually([&] {
    try {
      reader_->refresh();
      const Value value = reader_->read(reader_->find(pattern));
      last = hwtap_status_name(value.status) + (' ' + std::to_string(value.value));
      return wanted(value);
    } catch (const Error& error) {
      last = error.what();
      return false;
    }
  });
  return came ? AssertionSuccess() : AssertionFailure() << pattern << " stayed " << last;
}

AssertionResult RunningEngine::shows(const std::string& pattern, double expected) {
  return await(pattern, [&](const Value& value) {
    return value.status == HWTAP_OK && std::abs(value.value - expected) <= std::abs(expected) * 1e-14;
  });
}

AssertionResult RunningEngine::turns(const std::string& pattern, hwtap_status expected) {
  return await(pattern, [&](const Value& value) {
    return value.status == expected && std::isnan(value.value) == (expected > HWTAP_SATURATED);
  });
}

Value RunningEngine::next(const std::string& pattern) {
  const std::int64_t now_ns = monotonic_ns();
  const Metric metric = reader_->find(pattern);
  Samples pair;
  EXPECT_TRUE(eventually([&] {
    reader_->read_around({metric}, now_ns, pair);
    return pair.at(1).sequence != 0;
  }));
  return pair.at(1);
}

bool has_read_all(const std::string& segment) {
  try {
    return std::ranges::none_of(stream::Attachment(stream::Locator(segment.c_str())).sources(),
                                &shm::Source::is_starting);
  } catch (const shm::AttachError&) {
    return false;
  }
}

void preload(const char* library) {
  setenv("LD_PRELOAD", library, 1);                       // NOLINT(concurrency-mt-unsafe)
  setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);  // NOLINT(concurrency-mt-unsafe)
}

std::string file_section(const std::string& name, const std::string& path, const std::string& more) {
  return "[[file]]\nname = '" + name + "'\npath = '" + path + "'\n" + more + '\n';
}

AssertionResult refused(const Outcome& outcome, int status, const Words& words) {
  const bool all_there = std::ranges::all_of(
      words, [&](const std::string& word) { return outcome.err.find(word) != std::string::npos; });
  if (outcome.status == status && outcome.out.empty() && std::ranges::count(outcome.err, '\n') == 1 &&
      all_there) {
    return AssertionSuccess();
  }
  return AssertionFailure() << "status " << outcome.status << ", output '" << outcome.out << "', and "
                            << outcome.err;
}

}  // namespace hwtap::test
