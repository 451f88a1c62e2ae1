#include "consumers/analysis/follower.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "consumers/render/summary_json.hpp"
#include "consumers/render/summary_text.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {
namespace {

using model::MarkKind;
using nlohmann::json;
using shm::Kind;
using testing::HasSubstr;

class Following : public testing::Test {
 protected:
  void start() {
    script_.declare();
    script_.sample(0);
    script_.start();
  }

  json finish() {
    summary_ = &follower_.finish();
    return json::parse(render::summary_json(*summary_));
  }

  analysis::Follower follower_{{model::Pattern("*")}};
  Script script_{follower_};
  const model::Summary* summary_ = nullptr;
};

TEST_F(Following, ADeltaSpansTheSamplesAroundTheRunAndEnergyOnlyTheRun) {
  script_.add(Kind::counter, "t.energy", {}, "joules", shm::kEnergyPart, [](double ms) { return 2 * ms; });
  script_.declare();
  script_.samples(0, 10);
  script_.start(15);
  script_.samples(20, 40);
  script_.end(42);
  script_.samples(50, 70);
  const json run = finish();
  EXPECT_EQ(run["seconds"], 0.027);
  EXPECT_EQ(run["metrics"][0]["delta"], 80);
  EXPECT_EQ(run["metrics"][0]["rate"], 2000);
  EXPECT_EQ(run["metrics"][0]["estimate"], true);
  EXPECT_EQ(run["energy"]["estimate"], false);
  EXPECT_EQ(run["energy"]["joules"], 54);
}

TEST_F(Following, ARegionHasItsOwnShareOfCountersLevelsPowerAndThrottling) {
  script_.add(Kind::counter, "t.count", {}, "", 0, [](double ms) { return ms; });
  script_.add(Kind::gauge, "t.power", {}, "watts", shm::kEnergyPart,
              [](double ms) { return ms > 20 && ms < 70 ? 300 : 50; });
  script_.add(Kind::bits, "t.reasons", {}, "", shm::kDisturbance, [](double ms) { return ms >= 50 ? 2 : 0; })
      .bit_names = {"power", "thermal"};
  start();
  follower_.name(0, "outer");
  follower_.name(1, "inner");
  script_.samples(10, 20);
  script_.mark(MarkKind::begin, 1, 25, 25);
  script_.sample(30);
  script_.mark(MarkKind::begin, 2, 32, 32);
  script_.mark(MarkKind::end, 2, 32, 34);
  script_.samples(40, 60);
  script_.mark(MarkKind::end, 1, 25, 65);
  script_.samples(70, 100);
  script_.end(100);
  const json regions = finish()["regions"];
  const json& outer = regions[0];
  EXPECT_EQ(json({outer["calls"], outer["seconds"], outer["estimate"], outer["metrics"][0]["delta"]}),
            json({1, 0.04, false, 40}));
  EXPECT_EQ(json({outer["metrics"][1]["min"], outer["metrics"][1]["max"], outer["energy"]["joules"]}),
            json({300, 300, 12}));
  EXPECT_EQ(outer["throttling"][0]["shares"], R"({"power":0,"thermal":0.5})"_json);
  EXPECT_EQ(json({regions[1]["path"], regions[1]["estimate"], regions[1]["metrics"][0]["delta"]}),
            json({json::array({"outer", "inner"}), true, 2}));
}

TEST_F(Following, ThreadsInOneRegionCountTheNodesCountersOnce) {
  script_.add(Kind::counter, "t.count", {}, "", 0, [](double ms) { return ms; });
  start();
  follower_.name(0, "work");
  std::mt19937 random(7);
  std::array<int, 4> since{-1, -1, -1, -1};
  int occupied_ms = 0;
  int all_ms = 0;
  for (int ms = 1; ms <= 5000; ++ms) {
    const auto inside = std::ranges::count_if(since, [](int begin) { return begin >= 0; });
    occupied_ms += inside > 0;
    all_ms += static_cast<int>(inside);
    if (ms % 10 == 0) script_.sample(ms);
    for (int& begin : since) {
      if (begin >= 0 && (random() % 5 == 0 || ms == 5000)) {
        script_.mark(MarkKind::end, 1, std::exchange(begin, -1), ms);
      } else if (begin < 0 && random() % 20 == 0 && ms < 5000) {
        script_.mark(MarkKind::begin, 1, ms, begin = ms);
      }
    }
  }
  script_.end(5000);
  const json work = finish()["regions"][0];
  EXPECT_NEAR(work["metrics"][0]["delta"], occupied_ms, 1e-6);
  EXPECT_NEAR(work["wall_seconds"], occupied_ms / 1e3, 1e-9);
  EXPECT_NEAR(work["seconds"], all_ms / 1e3, 1e-9);
}

TEST_F(Following, NothingIsCountedAcrossAMissingValueOrARestart) {
  script_.add(Kind::counter, "t.count", {}, "", 0, [](double ms) {
    return ms == 20 ? Script::kNone : ms > 50 ? 1e6 + ms : ms;
  });
  start();
  script_.samples(10, 50);
  follower_.gap({Script::ns(50), Script::ns(80), true});
  script_.declare();
  script_.samples(80, 100);
  script_.end(100);
  const json count = finish()["metrics"][0];
  EXPECT_EQ(json({count["delta"], count["rate"], count["status"], count["estimate"]}),
            json({50, 1000, "partial", true}));
  EXPECT_THAT(render::summary_text(*summary_),
              HasSubstr("gap of 30.0 ms at 50.0 ms, where the engine restarted"));
}

TEST_F(Following, WhatMayHaveBeenJustOutsideIsSaidToBeInDoubt) {
  script_.add(Kind::counter, "net.rx_errors", {{"device", "eth0"}}, "", shm::kDisturbance,
              [](double ms) { return ms > 0 ? 9 : 0; });
  script_.add(Kind::counter, "pressure.total", {{"resource", "io"}, {"kind", "some"}}, "seconds", 0,
              [](double ms) { return ms / 1000; });
  script_.declare();
  script_.sample(0);
  script_.start(100);
  follower_.name(0, "work");
  script_.mark(MarkKind::begin, 1, 100, 100);
  script_.samples(110, 200);
  script_.mark(MarkKind::end, 1, 100, 200);
  script_.end(200);
  const json run = finish();
  EXPECT_EQ(run["regions"][0]["metrics"][0]["estimate"], true);
  EXPECT_THAT(run["findings"][0]["text"], HasSubstr("100 ms (100 % of the run"));
  EXPECT_THAT(run["findings"][1]["text"], HasSubstr("span 200 ms, so this may have been just outside"));
}

TEST_F(Following, AStallKeepsACountersChangeAndInventsNoLevel) {
  script_.add(Kind::counter, "t.count", {}, "", 0, [](double ms) { return ms; });
  script_.add(Kind::gauge, "t.level", {}, "", 0, [](double) { return 5; });
  start();
  script_.sample(10);
  script_.samples(990, 1000);
  script_.end(1000);
  const json metrics = finish()["metrics"];
  EXPECT_EQ(json({metrics[0]["delta"], metrics[0]["status"], metrics[1]["status"], metrics[1]["seconds"]}),
            json({1000, "ok", "partial", 0.02}));
}

TEST_F(Following, ASlowCounterIsAnEstimateOrNothingAndItsDevicesPowerStandsIn) {
  script_.add(Kind::gauge, "gpu.power", {{"gpu", "0"}}, "watts", shm::kHeadline, [](double) { return 100; });
  start();
  follower_.group({"slow",
                   std::chrono::seconds(1),
                   {{.name = "gpu.energy",
                     .labels = {{"gpu", "0"}},
                     .kind = Kind::counter,
                     .unit = "joules",
                     .flags = shm::kEnergyPart,
                     .role = shm::Role::energy}}});
  const std::array<std::uint64_t, 1> raw{7};
  const std::array causes{shm::Cause::ok};
  follower_.sample({1, Script::ns(-1), Script::ns(-1), 0, raw, causes});
  script_.samples(10, 500);
  script_.end(500);
  const json run = finish();
  EXPECT_TRUE(run["metrics"][1]["delta"].is_null());
  EXPECT_EQ(json({run["energy"]["joules"], run["energy"]["includes"][0]["name"]}), json({50, "gpu.power"}));
}

TEST_F(Following, SlowMarksRankTheCauseAboveEffectsAndNoise) {
  std::mt19937 random(3);
  const auto slow = [](double ms) { return static_cast<int>(ms) % 200 == 100; };
  const auto bursts = [&](double usual, double then) {
    return [&, usual, then, total = 0.0](double ms) mutable {
      return total += (slow(ms) ? then : usual) + static_cast<double>(random() % 10);
    };
  };
  script_.add(Kind::counter, "t.served", {}, "", 0, bursts(1000, 10));
  script_.add(Kind::counter, "interrupts.count", {{"cpu", "2"}}, "", 0, bursts(5, 900));
  script_.add(Kind::counter, "interrupts.count", {{"cpu", "3"}}, "", 0, bursts(5, 300));
  for (int i = 0; i < 300; ++i)
    script_.add(Kind::counter, "t.noise" + std::to_string(i), {}, "", 0, bursts(50, 50));
  start();
  follower_.name(0, "late");
  script_.samples(10, 4000);
  for (int ms = 100; ms < 4000; ms += 200) script_.mark(MarkKind::slow, 1, ms - 6, ms - 5, 3);
  script_.end(4000);
  const json marks = finish()["marks"][0];
  EXPECT_EQ(json({marks["count"], marks["resolution_seconds"], marks["differences"].size()}),
            json({20, 0.01, 3}));
  EXPECT_EQ(marks["differences"][0]["labels"]["cpu"], "3");
  EXPECT_NEAR(marks["differences"][0]["marked"], 30'450, 300);
}

TEST_F(Following, AGaugeThatOnlyDriftsIsNoSuspect) {
  const auto is_slow = [](double ms) { return ms > 3000 && static_cast<int>(ms) % 100 == 50; };
  script_.add(Kind::gauge, "t.drifting", {}, "", 0, [](double ms) { return ms; });
  script_.add(Kind::gauge, "t.queue", {}, "", 0,
              [&](double ms) { return is_slow(ms) || is_slow(ms + 10) ? 900 : 1; });
  start();
  follower_.name(0, "late");
  script_.samples(10, 4000);
  for (int ms = 3050; ms < 4000; ms += 100) script_.mark(MarkKind::slow, 1, ms - 6, ms - 5);
  script_.end(4000);
  const json marks = finish()["marks"][0];
  ASSERT_EQ(marks["differences"].size(), 1) << marks;
  EXPECT_EQ(marks["differences"][0]["name"], "t.queue");
  EXPECT_EQ(json({marks["causes"].size(), marks["causes"][0]["cause"]}), json({1, "unexplained"}));
}

TEST_F(Following, AMarkOlderThanWhatIsHeldIsCountedAsTooLate) {
  for (int i = 0; i < 2000; ++i)
    script_.add(Kind::gauge, "t.a" + std::to_string(i), {}, "", 0, [](double) { return 1; });
  start();
  follower_.name(0, "late");
  script_.samples(10, 12'000);
  script_.mark(MarkKind::slow, 1, 1, 2);
  script_.end(12'000);
  const json marks = finish()["marks"][0];
  EXPECT_EQ(json({marks["too_late"], marks["comparable"]}), json({1, false}));
}

}  // namespace
}  // namespace hwtap::test
