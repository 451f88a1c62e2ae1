// What a summary says of counts that were lost, or that may be from outside the run.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "consumers/analysis/follower.hpp"
#include "consumers/render/summary_json.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {
namespace {

using model::MarkKind;
using nlohmann::json;
using shm::Cause;

class LostOrGuessed : public testing::Test {
 protected:
  // The run begins 5 ms after the first sample, and a region with it.
  void start(std::function<double(double)> count) {
    script_.add(shm::Kind::counter, "t.count", {}, "", 0, std::move(count));
    follower_.clock(Script::ns(0), 1'000'000'000'000);
    script_.declare();
    script_.sample(0);
    script_.start(5);
    follower_.name(0, "work");
    script_.mark(MarkKind::begin, 1, 5, 5);
  }

  // It ends 5 ms after this sample.
  json end_after(int sample_ms, Cause last = Cause::ok) {
    script_.mark(MarkKind::end, 1, 5, sample_ms + 5);
    script_.end(sample_ms + 5);
    script_.sample(sample_ms + 10, last);
    return json::parse(render::summary_json(follower_.finish()));
  }

  static json verdict_on(const json& scope) {
    return {scope["metrics"][0]["delta"], scope["metrics"][0]["status"], scope["metrics"][0]["estimate"]};
  }

  analysis::Follower follower_{{model::Pattern("*")}};
  Script script_{follower_};
};

TEST_F(LostOrGuessed, CountsWellInsideTheRunAreExact) {
  start([](double ms) { return ms >= 50 ? 500 : 0; });
  script_.samples(10, 100);
  const json run = end_after(100);
  EXPECT_EQ(verdict_on(run), json({500, "ok", false}));
  EXPECT_EQ(verdict_on(run["regions"][0]), json({500, "ok", false}));
  EXPECT_EQ(run["notes"], json::array());
}

TEST_F(LostOrGuessed, CountsInAnIntervalThatReachesOutsideAreAnEstimate) {
  start([](double ms) { return (ms >= 10 ? 400 : 0) + (ms >= 50 ? 600 : 0); });
  script_.samples(10, 100);
  const json run = end_after(100);
  EXPECT_EQ(verdict_on(run), json({1000, "ok", true}));
  EXPECT_EQ(verdict_on(run["regions"][0]), json({800, "ok", true}));
}

TEST_F(LostOrGuessed, OneResetMakesEvenALongRunPartial) {
  start([](double ms) { return ms; });
  script_.samples(10, 50'000);
  script_.sample(50'010, Cause::gap);
  script_.samples(50'020, 100'000);
  const json run = end_after(100'000);
  EXPECT_EQ(verdict_on(run), json({99'990, "partial", true}));
  EXPECT_EQ(run["regions"][0]["metrics"][0]["status"], "partial");
}

TEST_F(LostOrGuessed, SoDoesAFallInItsLastInterval) {
  start([](double ms) { return ms; });
  script_.samples(10, 100'000);
  EXPECT_EQ(verdict_on(end_after(100'000, Cause::doubted)), json({100'000, "partial", true}));
}

TEST_F(LostOrGuessed, WhatWasCountedDuringAGlitchIsKept) {
  start([](double ms) { return std::clamp(ms, 20.0, 80.0); });
  script_.samples(10, 30);
  for (const int ms : {40, 50, 60}) script_.sample(ms, Cause::doubted);
  script_.samples(70, 100);
  EXPECT_EQ(verdict_on(end_after(100)), json({60, "ok", true}));
}

TEST_F(LostOrGuessed, SoIsWhatWasCountedJustAfterAResetButAsALowerBound) {
  start([](double ms) { return std::clamp(ms, 20.0, 80.0); });
  script_.samples(10, 30);
  script_.sample(40, Cause::doubted);
  script_.sample(50, Cause::gap);
  script_.samples(60, 100);
  EXPECT_EQ(verdict_on(end_after(100)), json({60, "partial", true}));
}

TEST_F(LostOrGuessed, AResetInARunsOnlyIntervalLeavesALowerBoundOfNothing) {
  start([](double ms) { return ms; });
  EXPECT_EQ(verdict_on(end_after(100, Cause::doubted)), json({0, "partial", true}));
}

TEST_F(LostOrGuessed, AStepOfTheWallClockIsNoted) {
  start([](double ms) { return ms; });
  follower_.clock(Script::ns(20), 1'000'020'000'000);
  follower_.clock(Script::ns(55), 1'000'055'000'000 - 2'000'000'000);
  script_.samples(10, 100);
  const json run = end_after(100);
  EXPECT_THAT(run["notes"].get<std::vector<std::string>>(),
              testing::ElementsAre(testing::StartsWith("The wall clock stepped back by 2.00 s at 50.0 ms")));
  EXPECT_EQ(run["seconds"], 0.1);
}

}  // namespace
}  // namespace hwtap::test
