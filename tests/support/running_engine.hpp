// The real hwtapd on a segment of its own, and a reader of it through the real libhwtap.
#pragma once

#include <gmock/gmock.h>

#include <hwtap/hwtap.hpp>

#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class RunningEngine {
 public:
  // The engine is ready after a second at most, so on a slow machine its first reads come later.
  enum class Await { first_reads, ready };

  explicit RunningEngine(const Words& options, const std::string& config = "",
                         std::function<void()> prepare = {}, Await until = Await::first_reads,
                         const char* program = HWTAPD);
  RunningEngine(const RunningEngine&) = delete;
  RunningEngine& operator=(const RunningEngine&) = delete;

  // Checks that the engine ends cleanly, which is also how a sanitizer's finding in it fails the test.
  ~RunningEngine();

  const std::string& segment() const { return segment_; }
  Process& process() { return *process_; }
  Reader& reader() { return *reader_; }

  void start();
  // Also checks the roles that the engine declared, so that every tree, device and capture tests them.
  Outcome stop(int signal);

  // A busy machine can make any value stale for a moment, so these wait that out.
  Value read(const std::string& pattern);
  double value(const std::string& pattern) { return read(pattern).value; }

  // These wait.
  ::testing::AssertionResult shows(const std::string& pattern, double expected);
  ::testing::AssertionResult turns(const std::string& pattern, hwtap_status expected);

  // The value of a sample that began after this call.
  Value next(const std::string& pattern);

 private:
  ::testing::AssertionResult await(const std::string& pattern,
                                   const std::function<bool(const Value&)>& wanted);

  Scratch scratch_{"/dev/shm"};
  std::string segment_ = scratch_ / "segment";
  Words words_;
  std::function<void()> prepare_;
  Await until_;
  std::optional<Process> process_;
  std::optional<Reader> reader_;
};

// Whether each source has had all its first reads. False if there is no such segment.
bool has_read_all(const std::string& segment);

// For a child process, before its program starts.
void preload(const char* library);

// A [[file]] section.
std::string file_section(const std::string& name, const std::string& path, const std::string& more = "");

// The status, nothing on standard output, and one line on standard error with each of these words.
::testing::AssertionResult refused(const Outcome& outcome, int status, const Words& words);

}  // namespace hwtap::test
