// A task, with a probe whose every read the test decides.
#include "engine/schedule/task.hpp"

#include "shm/clock.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using namespace std::chrono_literals;
using namespace engine;

class Steered : public Probe {
 public:
  explicit Steered(const Reading& reading) : reading_(reading) {}

  void sample(MetricSink& sink) override {
    const Field field{{.name = "test.count", .kind = Kind::counter}, {Wrap::Rule::cleared}};
    sink.declare("test", {&field, 1}, MetricSink::Scope::device).set(0, reading_);
  }

 private:
  const Reading& reading_;
};

class Tasks : public testing::Test {
 protected:
  Tasks() {
    engine::Plan plan{.probe = std::make_unique<Steered>(reading_)};
    task_.start(plan);
    task_.take_first_sample();
    publisher_.keep_alive_until(monotonic_ns() + std::chrono::nanoseconds(1h).count());
    publisher_.reveal();
  }

  Value after_a_read_of(std::chrono::nanoseconds length) {
    task_.begin(monotonic_ns() - length.count());
    task_.finish();
    const Reader reader(scratch_ / "segment");
    return reader.read(reader.find("test.count"));
  }

  Scratch scratch_;
  Warnings warnings_;
  Publisher publisher_{{.path = scratch_ / "segment", .capacity_bytes = 1 << 20}, {}, warnings_};
  Task task_{"test", "test", publisher_, {.period = 1min, .history = {1h}}};
  Reading reading_{1};
};

TEST_F(Tasks, AReadThatOutlastedItsLifetimeIsNotPublishedButStillCounts) {
  EXPECT_EQ(after_a_read_of(0s).value, 2);
  EXPECT_EQ(after_a_read_of(10min).value, 2);
  EXPECT_EQ(after_a_read_of(0s).value, 4);
}

TEST_F(Tasks, ADeviceThatIsAlwaysSlowIsPublishedUntilAReadIsFarSlowerStill) {
  EXPECT_EQ(after_a_read_of(10min).value, 1);
  EXPECT_EQ(after_a_read_of(10min).value, 3);
  EXPECT_EQ(after_a_read_of(11min).value, 4);
  EXPECT_EQ(after_a_read_of(1h).value, 4);
}

TEST_F(Tasks, LostCountsAreToldEvenByAnOverdueRead) {
  reading_ = {0, Cause::gap};
  EXPECT_EQ(after_a_read_of(10min).status, HWTAP_UNAVAILABLE);
}

}  // namespace
}  // namespace hwtap::test
