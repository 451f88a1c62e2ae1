// Every mark that a command makes reaches its summary, or is counted there as lost.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class LostMarks : public testing::Test {
 protected:
  nlohmann::json summary_of(const Words& command) const {
    const Outcome outcome =
        run(Words{HWTAP, "run", "-m", "cpu.ctxt", "--sources", "cpu", "--json", scratch_ / "json", "--"} +
            command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(contents(scratch_ / "json"));
  }

  Scratch scratch_;
};

TEST_F(LostMarks, ThoseOfThreadsThatCannotShareARingAreCountedExactly) {
  // With no pool to take it from, a ring is a new file, and is larger than this limit.
  const nlohmann::json summary = summary_of(
      {"sh", "-c", R"(rm "$HWTAP_MARKS/.pool" && prlimit --fsize=8192 "$0" 7 1000)", MARKING_THREADS});
  EXPECT_EQ(summary["lost_marks"], 2 * 7 * 1000);
  EXPECT_THAT(summary["notes"].dump(), HasSubstr("could not share their marks"));
}

TEST_F(LostMarks, ALimitOnTheCommandsFilesLosesNone) {
  const nlohmann::json summary = summary_of({"prlimit", "--fsize=8192", MARKING_THREADS, "7", "1000"});
  EXPECT_EQ(summary["regions"][0]["calls"], 7 * 1000);
  EXPECT_EQ(summary["lost_marks"], 0);
}

TEST_F(LostMarks, MakeTheRegionsThatWereSeenPartial) {
  const nlohmann::json summary =
      summary_of({"sh", "-c", R"("$0" 1 3 && rm "$HWTAP_MARKS/.pool" && prlimit --fsize=8192 "$0" 1 5)",
                  MARKING_THREADS});
  EXPECT_EQ(summary["lost_marks"], 2 * 5);
  EXPECT_EQ(summary["regions"][0]["calls"], 3);
  EXPECT_EQ(summary["regions"][0]["metrics"][0]["status"], "partial");
}

TEST_F(LostMarks, AnInnerRunPassesItsCommandsRegionsOn) {
  const nlohmann::json outer =
      summary_of({HWTAP, "run", "--json", scratch_ / "inner", MARKING_THREADS, "3", "4"});
  EXPECT_EQ(outer["regions"][0]["calls"], 12);
  EXPECT_EQ(outer["lost_marks"], 0);
  EXPECT_EQ(nlohmann::json::parse(contents(scratch_ / "inner"))["regions"][0]["calls"], 12);
}

TEST_F(LostMarks, ACommandThatChangesItsUserKeepsItsRegions) {
  const Words as_another{"setpriv", "--reuid=23456", "--regid=23456", "--clear-groups"};
  if (SANITIZED || run(as_another + Words{MARKING_THREADS, "1", "1"}).status != 0)
    GTEST_SKIP() << "it takes root, a build that other users can reach, and no sanitizer";
  const nlohmann::json summary = summary_of(as_another + Words{MARKING_THREADS, "3", "4"});
  EXPECT_EQ(summary["regions"][0]["calls"], 12);
  EXPECT_EQ(summary["lost_marks"], 0);
}

}  // namespace
}  // namespace hwtap::test
