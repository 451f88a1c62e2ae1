// The scheduler's decisions, each a plain function: which tasks change, what is said of a source, and when
// discovery runs again.
#include <gmock/gmock.h>

#include "engine/schedule/changes.hpp"
#include "engine/schedule/pace.hpp"
#include "engine/schedule/source_status.hpp"

namespace hwtap::test {
namespace {

using namespace std::chrono_literals;
using Action = engine::TaskChange::Action;
using Changes = std::vector<engine::TaskChange>;

constexpr bool kEnded = true;
constexpr bool kNewSegment = true;

Changes changes(const std::vector<engine::WantedTask>& wanted, const std::vector<engine::KnownTask>& known,
                bool segment_is_new = false) {
  return engine::changes_needed(wanted, known, segment_is_new);
}

TEST(Reconciling, NewPlansStartInTheOrderOfTheirDiscovery) {
  EXPECT_EQ(changes({{"cpu9"}, {"cpu10"}}, {}),
            (Changes{{Action::start, "cpu9", 0}, {Action::start, "cpu10", 1}}));
}

TEST(Reconciling, ATaskThatIsStillWantedIsLeftAloneEvenByANewSegment) {
  EXPECT_EQ(changes({{"a", "1"}}, {{"a", "1"}}), Changes{});
  EXPECT_EQ(changes({{"a", "1"}}, {{"a", "1"}}, kNewSegment), Changes{});
}

TEST(Reconciling, ADeviceThatGoesIsStoppedAndGetsItsTaskBackWhenItReturns) {
  EXPECT_EQ(changes({{"b"}}, {{"a"}, {"b"}}), (Changes{{Action::stop, "a"}}));
  EXPECT_EQ(changes({{"b"}}, {{"a", "", kEnded}, {"b"}}), Changes{});
  EXPECT_EQ(changes({{"b"}, {"a"}}, {{"a", "", kEnded}, {"b"}}), (Changes{{Action::restart, "a", 1}}));
}

TEST(Reconciling, ANewProbeWaitsUntilTheOldOneHasEnded) {
  EXPECT_EQ(changes({{"a", "new"}}, {{"a", "old"}}), (Changes{{Action::replace, "a"}}));
  EXPECT_EQ(changes({{"a", "new"}}, {{"a", "old", kEnded}}), (Changes{{Action::restart, "a", 0}}));
}

TEST(Reconciling, ANewSegmentForgetsEndedTasksSoThatADeviceThenStartsAfresh) {
  EXPECT_EQ(changes({{"back"}}, {{"back", "", kEnded}, {"gone", "", kEnded}}, kNewSegment),
            (Changes{{Action::forget, "back"}, {Action::forget, "gone"}, {Action::start, "back", 0}}));
}

TEST(Reconciling, OnlyTheFirstPlanOfANameCounts) {
  EXPECT_EQ(changes({{"a", "1"}, {"a", "2"}}, {}), (Changes{{Action::start, "a", 0}}));
  EXPECT_EQ(changes({{"a", "1"}, {"a", "2"}}, {{"a", "1"}}), Changes{});
}

TEST(SourceStatus, AnAbsentSourceWarnsOnlyIfItWasNamed) {
  engine::SourceEvidence evidence{.source = "edac", .absence = "no ECC"};
  EXPECT_EQ(engine::status_of(evidence).state, shm::SourceState::absent);
  EXPECT_EQ(engine::status_of(evidence).reason, "no ECC");
  EXPECT_THAT(engine::status_of(evidence).warnings, testing::IsEmpty());
  evidence.is_named = true;
  evidence.warnings = {"no ECC"};
  EXPECT_THAT(engine::status_of(evidence).warnings, testing::ElementsAre("edac: no ECC"));
}

TEST(SourceStatus, AFailedFirstReadSaysWhyTheSourceIsAbsent) {
  const engine::SourceStatus status =
      engine::status_of({.absence = "nothing found", .first_reads = {{.task = "a", .problem = "denied"}}});
  EXPECT_EQ(status.state, shm::SourceState::absent);
  EXPECT_EQ(status.reason, "denied");
}

TEST(SourceStatus, AHungFirstReadIsNamedWhetherOrNotOtherTasksHaveMetrics) {
  engine::SourceEvidence evidence{.first_reads = {{.task = "gpu1"}}};
  EXPECT_EQ(engine::status_of(evidence).state, shm::SourceState::starting);
  evidence.first_reads.push_back({.task = "gpu2", .problem = "", .has_metrics = true});
  evidence.first_reads.push_back({.task = "gpu3", .problem = "lost", .warns = true});
  const engine::SourceStatus status = engine::status_of(evidence);
  EXPECT_EQ(status.state, shm::SourceState::sampled);
  EXPECT_TRUE(status.awaits_read);
  EXPECT_THAT(status.reason, testing::HasSubstr("gpu1"));
}

TEST(SourceStatus, AProblemOfOnePartIsToldOnlyIfItsPlanAsks) {
  engine::SourceEvidence evidence{
      .first_reads = {{.task = "a", .problem = "", .has_metrics = true}, {.task = "b", .problem = "lost"}}};
  EXPECT_EQ(engine::status_of(evidence).reason, "");
  EXPECT_THAT(engine::status_of(evidence).warnings, testing::IsEmpty());
  evidence.first_reads[1].warns = true;
  EXPECT_EQ(engine::status_of(evidence).reason, "lost");
  EXPECT_THAT(engine::status_of(evidence).warnings, testing::ElementsAre("b: lost"));
}

// The periods are those of docs/engine.md.
TEST(Rediscovery, ItIsSlowerWhereThereIsNothingOrLookingIsCostly) {
  using engine::rediscovery_period;
  const engine::Source usual{.rediscovery = engine::Source::Rediscovery::repeatedly};
  EXPECT_EQ(rediscovery_period(usual, {.has_tasks = true, .is_settled = true}), 1s);
  EXPECT_EQ(rediscovery_period(usual, {.has_tasks = false}), 4s);
  EXPECT_EQ(rediscovery_period(usual, {.has_tasks = true, .cpu_time = 3ms}), 3s);
  EXPECT_EQ(rediscovery_period(usual, {.has_tasks = true, .cpu_time = 1s}), 12s);
  const engine::Source rare{.rediscovery = engine::Source::Rediscovery::rarely};
  EXPECT_EQ(rediscovery_period(rare, {.has_tasks = true}), 12s);
  EXPECT_EQ(rediscovery_period(rare, {.has_tasks = true, .root_is_live = false}), 1s);
}

TEST(Rediscovery, ItEndsWhenNothingMoreCanBeFound) {
  using engine::rediscovery_period;
  const engine::Source table{.rediscovery = engine::Source::Rediscovery::once};
  EXPECT_EQ(rediscovery_period(table, {.has_tasks = true, .is_settled = false}), 12s);
  EXPECT_EQ(rediscovery_period(table, {.has_tasks = true, .is_settled = true}), std::nullopt);
  const engine::Source configured{.rediscovery = engine::Source::Rediscovery::often,
                                  .origin = engine::Source::Origin::configuration};
  EXPECT_EQ(rediscovery_period(configured, {.has_tasks = true, .is_settled = true}), 100ms);
  EXPECT_EQ(rediscovery_period(configured, {.has_tasks = false}), std::nullopt);
}

}  // namespace
}  // namespace hwtap::test
