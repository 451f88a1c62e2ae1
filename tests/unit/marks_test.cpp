// Regions and marks, through the real library and a follower in this process.
#include <sys/wait.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;

class Marks : public testing::Test {
 protected:
  json summary() { return json::parse(follower_.summary(HWTAP_JSON)); }

  Scratch scratch_;
  Follower follower_{{}, 0, (scratch_ / "no engine").c_str()};
};

TEST_F(Marks, WithNoEngineRegionsStillHaveCallsAndTimeAndNothingIsAllClear) {
  for (int i = 0; i < 3; ++i) {
    const Region outer("outer");
    const Region inner(std::string("in") + "ner");
  }
  EXPECT_EQ(follower_.totals("outer/inner").calls, 3);
  EXPECT_GE(follower_.totals("outer").seconds, follower_.totals("outer/inner").seconds);
  EXPECT_TRUE(std::isnan(follower_.figures("cpu.ctxt", "outer").delta));
  EXPECT_THAT(follower_.summary(), HasSubstr("there was no engine"));
  EXPECT_THAT([&] { follower_.totals("outer/iner"); },
              testing::ThrowsMessage<Error>(HasSubstr("nearest is 'outer/inner'")));
}

TEST_F(Marks, CallsStayExactHoweverManyMarksAreOverwritten) {
  std::mt19937 random(11);
  std::map<std::string, std::uint64_t> expected;
  std::vector<std::string> open;
  std::array<char, 2> buffer{};
  for (int step = 0; step < 400'000 || !open.empty(); ++step) {
    if (step < 400'000 && open.size() < 4 && (open.empty() || random() % 2 == 0)) {
      buffer[0] = static_cast<char>('a' + random() % 3);
      open.push_back((open.empty() ? "" : open.back() + '/') + buffer.data());
      ASSERT_EQ(hwtap_region_begin(buffer.data()), HWTAP_OK);
    } else {
      ++expected[open.back()];
      open.pop_back();
      ASSERT_EQ(hwtap_region_end(), HWTAP_OK);
    }
    if (step % 100'000 == 50'000) follower_.poll();
  }
  for (const auto& [path, calls] : expected) EXPECT_EQ(follower_.totals(path.c_str()).calls, calls) << path;
  EXPECT_GT(summary()["lost_marks"], 200'000);
}

TEST_F(Marks, ThreadsComeAndGoAndOneMayLeaveARegionOpen) {
  for (int round = 0; round < 20; ++round) {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) thread = std::jthread([] { const Region region("work"); });
  }
  std::thread([] { hwtap_region_begin("left open"); }).join();
  std::thread([] { const Region region("work"); }).join();
  EXPECT_EQ(follower_.totals("work").calls, 61);
  EXPECT_EQ(summary()["regions"][1]["unfinished"], 1);
}

TEST_F(Marks, ARefusedBeginClosesNothingElse) {
  {
    const Region outer("outer");
    for (const char* name : {"", static_cast<const char*>(nullptr)}) {
      EXPECT_EQ(hwtap_region_begin(name), HWTAP_ERROR_ARGUMENT);
      hwtap_region_end();
    }
    EXPECT_EQ(hwtap_region_begin(std::string(256, 'x').c_str()), HWTAP_ERROR_ARGUMENT);
    EXPECT_THAT(hwtap_last_error(), HasSubstr("255 bytes"));
    hwtap_region_end();
    for (int depth = 2; depth <= 70; ++depth) EXPECT_EQ(hwtap_region_begin("deep") == HWTAP_OK, depth <= 64);
    for (int depth = 2; depth <= 70; ++depth) hwtap_region_end();
    const Region inner("inner");
  }
  EXPECT_EQ(hwtap_region_end(), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_mark("wall clock", 1, std::time(nullptr) * 1'000'000'000), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(follower_.totals("outer/inner").calls, 1);
  EXPECT_EQ(summary()["lost_marks"], 3 + 6 + 1);
}

TEST_F(Marks, AChildOfForkHasRingsOfItsOwnAndMarksWithNoSystemCall) {
  const Region parents("parent");
  const pid_t child = fork();
  if (child == 0) {
    bool sound = hwtap_follower_poll(follower_.get()) == HWTAP_ERROR_ARGUMENT &&
                 hwtap_region_end() == HWTAP_ERROR_ARGUMENT;
    if (!SANITIZED) forbid_system_calls();
    for (int i = 0; i < 100'000; ++i) {
      sound &= hwtap_region_begin(i % 2 == 0 ? "even" : "odd") == HWTAP_OK &&
               hwtap_mark("slow", 1, 2) == HWTAP_OK && hwtap_region_end() == HWTAP_OK;
    }
    _exit(!sound);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(summary()["regions"].size(), 1);
}

TEST_F(Marks, ANameInAReusedBufferIsKnownByItsTextAmongFewNamesOrMany) {
  constexpr int kNames = 40;
  std::thread([] {
    std::array<char, 8> buffer{};
    for (int known = 1; known <= kNames; ++known) {
      for (int name = 0; name < known; ++name) {
        (void)std::snprintf(buffer.data(), buffer.size(), "n%d", name);
        const Region region(buffer.data());
      }
    }
  }).join();
  const json regions = summary()["regions"];
  EXPECT_EQ(regions.size(), kNames);
  for (const json& region : regions)
    EXPECT_EQ(region["calls"], kNames - std::stoi(region["name"].get<std::string>().substr(1)));
}

TEST(OwnFollower, ARegionWhoseBeginWasOverwrittenIsPartial) {
  RunningEngine engine({"--sources", "cpu", "--period", "2ms"});
  Follower follower({"cpu.ctxt"}, 0, engine.segment().c_str());
  {
    const Region outer("outer");
    for (int i = 0; i < 20'000; ++i) const Region inner("inner");
    engine.next("cpu.ctxt");
  }
  EXPECT_EQ(json::parse(follower.summary(HWTAP_JSON))["regions"][0]["metrics"][0]["status"], "partial");
}

TEST(OwnFollower, OnAThreadGivesARegionWhatWasCountedInIt) {
  const Scratch scratch;
  RunningEngine engine({"--sources", "file", "--period", "2ms"},
                       file_section("n", scratch.write("n", "0"), "kind = 'counter'"));
  const auto count_to = [&](int count) {
    engine.next("file.n");
    scratch.write("n", std::to_string(count));
    ASSERT_TRUE(engine.shows("file.n", count));
    engine.next("file.n");
  };
  const Region earlier("begun earlier");
  EXPECT_THAT([&] { Follower({"file.m"}, 0, engine.segment().c_str()); },
              testing::ThrowsMessage<Error>(HasSubstr("file.n")));
  Follower follower({"file.n"}, HWTAP_FOLLOW_ON_THREAD, engine.segment().c_str());
  count_to(5);
  {
    const Region region("work");
    count_to(75);
  }
  count_to(100);
  EXPECT_EQ(follower.figures("file.n").delta, 100);
  EXPECT_EQ(follower.figures("file.n", "begun earlier/work").estimate, 0);
  EXPECT_EQ(follower.figures("file.n", "begun earlier").delta, 100);
  EXPECT_EQ(follower.figures("file.n", "begun earlier/work").delta, 70);
}

}  // namespace
}  // namespace hwtap::test
