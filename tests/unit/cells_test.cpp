// Cells that a probe keeps while the sink retires, replaces and moves their groups.
#include "engine/probe/cells.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "engine/publish/group_sink.hpp"
#include "shm/clock.hpp"
#include "shm/segment_reader.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {
namespace {

using engine::Cells;
using engine::Field;
using engine::Reading;
using shm::Cause;

class KeptCells : public testing::Test {
 protected:
  KeptCells() { publisher_.reveal(); }

  static Field gauge(const char* name, double scale = 1) { return {{.name = name, .scale = scale}}; }

  Cells declare(const std::vector<Field>& fields) {
    return sink_->declare("test", fields, engine::MetricSink::Scope::mixed);
  }

  void publish() {
    const std::int64_t now_ns = monotonic_ns();
    sink_->publish(now_ns, now_ns);
  }

  // A segment that has lost its name is replaced, and the next sample follows it.
  void move_to_a_new_segment() {
    scratch_.remove("segment");
    publisher_.renew_segment_if_needed();
    publish();
  }

  // The latest sample of a metric in each group that has it, oldest group first.
  std::vector<Reading> published(const std::string& name) const {
    shm::SegmentReader reader(scratch_ / "segment", std::nullopt);
    std::vector<Reading> readings;
    while (const std::optional<shm::MappedGroup> mapped = reader.next_group()) {
      for (std::uint32_t i = 0; i < mapped->group.metrics.size(); ++i) {
        if (mapped->group.metrics[i].name != name) continue;
        const shm::Column column = shm::Column::at(mapped->shape, i);
        mapped->ring.read(mapped->ring.head(), [&](shm::Slot slot) {
          readings.push_back({slot.raw(column), slot.cause(column)});
        });
      }
    }
    return readings;
  }

  static constexpr Reading kGone{0, Cause::gone};

  Scratch scratch_;
  engine::Warnings warnings_;
  engine::Publisher publisher_{{.path = scratch_ / "segment", .capacity_bytes = 1 << 20}, {}, warnings_};
  std::optional<engine::GroupSink> sink_{std::in_place, "test", publisher_,
                                         engine::Pace{std::chrono::minutes(1), {std::chrono::hours(1)}}};
};

using PerGroup = std::vector<Reading>;

TEST_F(KeptCells, AWriteWakesAGroupThatHadFallenDormant) {
  const Cells cells = declare({gauge("test.a")});
  publish();
  EXPECT_EQ(published("test.a"), PerGroup{kGone});
  cells.set(0, {7});
  publish();
  EXPECT_EQ(published("test.a"), PerGroup{{7}});
}

TEST_F(KeptCells, AWriteBringsBackAGroupThatANewSegmentLeftOut) {
  const engine::CellRun run(declare({gauge("test.a")}), 0);
  publish();
  move_to_a_new_segment();
  EXPECT_EQ(published("test.a"), PerGroup{});
  run.set_each([](std::size_t) { return Reading{7}; });
  publish();
  EXPECT_EQ(published("test.a"), PerGroup{{7}});
}

TEST_F(KeptCells, ANewSegmentForgetsTheTotalOfADormantCounterThatNobodyHolds) {
  const Field counter{{.name = "test.count", .kind = shm::Kind::counter}, {engine::Wrap::Rule::cleared}};
  declare({counter}).set(0, {5});
  publish();
  publish();
  move_to_a_new_segment();
  declare({counter}).set(0, {2});
  publish();
  EXPECT_EQ(published("test.count"), PerGroup{{2}});
}

TEST_F(KeptCells, AWriteToAMetricThatWasDeclaredAgainWithAnotherScaleIsDropped) {
  const Cells old = declare({gauge("test.a"), gauge("test.b")});
  const Cells rescaled = declare({gauge("test.a", 1000)});
  old.set_from(0, {{1}, {2}});
  rescaled.set(0, {3});
  publish();
  EXPECT_EQ(published("test.a"), (PerGroup{kGone, {3}}));
  EXPECT_EQ(published("test.b"), PerGroup{{2}});
}

TEST_F(KeptCells, AWriteToTheOldCellOfAMetricThatJoinedItsDivisorIsDroppedAndWakesNothing) {
  const Cells old = declare({gauge("test.ticks")});
  Field busy = gauge("test.busy");
  busy.metric.divisor = 0;
  const Cells joined = declare({gauge("test.ticks"), busy});
  for (int sample = 0; sample < 2; ++sample) {
    old.set(0, {1});
    joined.set_from(0, {{2}, {3}});
    publish();
    EXPECT_EQ(published("test.ticks"), (PerGroup{kGone, {2}}));
  }
}

// A sanitized build is what would see this fail.
TEST_F(KeptCells, OutlastTheSinkItself) {
  const Cells second = declare({gauge("test.a"), gauge("test.b")}).slice(1, 1);
  sink_.reset();
  second.set(0, {7});
  EXPECT_EQ(second.reading(0), Reading{7});
}

TEST_F(KeptCells, KeepTheirIndexesAndFirstReadingsWhenTheyAreAddedWhileParsing) {
  Cells cells;
  const std::uint32_t a = cells.add(gauge("test.a"));
  cells.set(a, {1});
  cells.declare_added(*sink_, "test");
  publish();
  EXPECT_EQ(published("test.a"), PerGroup{{1}});
  const std::uint32_t b = cells.add(gauge("test.b"));
  cells.add(gauge("test.unwritten"));
  cells.set(b, {2});
  cells.set(a, {3});
  cells.declare_added(*sink_, "test");
  publish();
  EXPECT_EQ(published("test.a"), PerGroup{{3}});
  EXPECT_EQ(published("test.b"), PerGroup{{2}});
  EXPECT_EQ(published("test.unwritten"), PerGroup{kGone});
}

TEST_F(KeptCells, ARunEndsWhereItsGroupDoes) {
  declare({gauge("test.a"), gauge("test.b")});
  const Cells cells = declare({gauge("test.a"), gauge("test.b"), gauge("test.later")});
  engine::CellRun run(cells, 0);
  EXPECT_TRUE(run.extend(cells, 1));
  EXPECT_FALSE(run.extend(cells, 2));
  EXPECT_EQ(run.size(), 2);
}

}  // namespace
}  // namespace hwtap::test
