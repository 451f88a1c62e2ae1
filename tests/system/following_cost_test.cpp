// What following an engine must not do to the program that it runs in.
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

// Each munmap interrupts the program's other threads.
TEST(FollowingCost, ALiveEnginesSegmentIsMappedOnceHoweverLongItIsFollowed) {
  if (SANITIZED) GTEST_SKIP() << "the leak checker cannot run under a tracer";
  if (run({"strace", "true"}).status != 0) GTEST_SKIP() << "this user may not trace";
  RunningEngine engine({"--sources", "cpu", "--period", "5ms"});
  const Scratch scratch;
  const auto mappings_while_sleeping = [&](const char* seconds) {
    const Outcome traced =
        run({"strace", "-f", "-o", scratch / "calls", "-e", "trace=mmap", "-P", engine.segment(), HWTAP,
             "run", "--segment", engine.segment(), "sleep", seconds});
    EXPECT_EQ(traced.status, 0) << traced.err;
    return std::stoi(run({"grep", "-c", "mmap(", scratch / "calls"}).out);
  };
  const int at_start = mappings_while_sleeping("0");
  EXPECT_GT(at_start, 0);
  EXPECT_EQ(mappings_while_sleeping("1"), at_start);
}

}  // namespace
}  // namespace hwtap::test
