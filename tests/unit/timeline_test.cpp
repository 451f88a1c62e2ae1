// From written rings of the kernel's timeline to the split of a mark.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "consumers/analysis/blame/timeline_split.hpp"
#include "consumers/render/blame_text.hpp"
#include "consumers/stream/timeline/kernel_events.hpp"

namespace hwtap::test {
namespace {
namespace timeline {

using stream::TimelineRecord;
using testing::ElementsAre;

constexpr std::uint32_t kOwn = 7;

// Times are microseconds.
class WrittenTimeline {
 public:
  explicit WrittenTimeline(std::uint32_t slots = 256) : slots_(slots), memory_(1 + 2 * (slots + 1)) {
    const hwtap_timeline_header header{HWTAP_TIMELINE_MAGIC, 2, slots};
    std::memcpy(memory_.data(), &header, sizeof header);
  }

  TimelineRecord& add(unsigned cpu, std::uint8_t kind, std::uint64_t begin, std::uint64_t end,
                      std::uint32_t tid = 0, const std::string& name = "", std::uint16_t code = 0) {
    TimelineRecord& current = memory_[1 + cpu * (slots_ + 1)];
    TimelineRecord& record = (&current)[1 + current.head % slots_];
    record = {static_cast<std::uint32_t>(++current.head), kind, 0, code, 1000 * begin, 1000 * end, tid, tid};
    name.copy(record.name, sizeof record.name);
    return record;
  }

  TimelineRecord& own_run(unsigned cpu, std::uint64_t begin, std::uint64_t end,
                          std::uint16_t exit = HWTAP_TIMELINE_PREEMPTED) {
    TimelineRecord& record = add(cpu, HWTAP_TIMELINE_RAN, begin, end, kOwn, "server", exit);
    record.number = ++switches_;
    return record;
  }

  // Each piece as "LENGTH WORDS".
  std::vector<std::string> split(std::int64_t begin, std::int64_t end, int cpu = 0) const {
    const model::MarkTimeline events{
        model::Evidence::kernel, kOwn, true,
        kernel_events(stream::TimelineRing(memory_.data()), {kOwn, cpu, 1000 * begin, 1000 * end})};
    std::vector<std::string> pieces;
    for (const model::BlamePiece& piece : analysis::split_by_timeline(events, 1000 * begin, 1000 * end))
      pieces.push_back(std::to_string((piece.end_ns - piece.begin_ns) / 1000) + ' ' +
                       render::cause_text(piece.what));
    return pieces;
  }

 private:
  std::uint32_t slots_;
  std::vector<TimelineRecord> memory_;
  std::uint32_t switches_ = 0;
};

TEST(Timeline, AnInterruptIsTakenOffWhatItBrokeInto) {
  WrittenTimeline written;
  written.add(0, HWTAP_TIMELINE_INTERRUPT, 30, 34, 0, "eth0");
  written.add(0, HWTAP_TIMELINE_SOFTIRQ, 20, 40, 0, "", 3);
  written.add(1, HWTAP_TIMELINE_INTERRUPT, 50, 60, 0, "elsewhere");
  written.own_run(0, 0, 200);
  EXPECT_THAT(written.split(10, 100),
              ElementsAre("10 its own code", "10 the softirq 'NET_RX'", "4 the interrupt 'eth0'",
                          "6 the softirq 'NET_RX'", "60 its own code"));
}

TEST(Timeline, ASleepEndsAtItsWakingAndTheRestIsAWaitOnTheNextCpu) {
  WrittenTimeline written;
  written.own_run(0, 0, 20, HWTAP_TIMELINE_SLEPT);
  written.add(0, HWTAP_TIMELINE_WAKING, 50, 50, 8, "holder").number = kOwn;
  written.add(0, HWTAP_TIMELINE_RAN, 20, 300, 8, "holder");
  written.add(1, HWTAP_TIMELINE_RAN, 0, 75, 9, "gzip");
  written.own_run(1, 75, 300);
  EXPECT_THAT(written.split(10, 100, 1),
              ElementsAre("10 its own code", "30 blocked, until 'holder' (pid 8) woke it",
                          "25 preempted by 'gzip' (pid 9)", "25 its own code"));
}

TEST(Timeline, AThreadThatIsMovedWaitedOnEachCpuInTurn) {
  WrittenTimeline written;
  written.own_run(0, 0, 20, HWTAP_TIMELINE_SLEPT);
  written.add(0, HWTAP_TIMELINE_WAKING, 30, 30, 8, "hog").number = kOwn;
  written.add(0, HWTAP_TIMELINE_MOVED, 80, 80, 0, "", 1).number = kOwn;
  written.add(0, HWTAP_TIMELINE_RAN, 20, 300, 8, "hog");
  written.add(1, HWTAP_TIMELINE_RAN, 0, 70, 9, "innocent");
  written.add(1, HWTAP_TIMELINE_RAN, 70, 85, 10, "gzip");
  written.own_run(1, 85, 300);
  EXPECT_THAT(
      written.split(10, 100, 1),
      ElementsAre("10 its own code", "10 blocked, until 'hog' (pid 8) woke it",
                  "50 preempted by 'hog' (pid 8)", "5 preempted by 'gzip' (pid 10)", "15 its own code"));
}

TEST(Timeline, WhatTheRingLostIsUnexplained) {
  WrittenTimeline written(64);
  written.own_run(0, 0, 20);
  for (std::uint64_t time = 20; time < 120; ++time)
    written.add(0, HWTAP_TIMELINE_RAN, time, time + 1, 9, "gzip");
  written.own_run(0, 120, 300);
  const std::vector<std::string> pieces = written.split(10, 130);
  // The ring's oldest record begins at 57.
  EXPECT_THAT(pieces.front(), testing::EndsWith(" unexplained"));
  EXPECT_GE(std::stoi(pieces.front()), 47);
  EXPECT_EQ(pieces.back(), "10 its own code");
}

TEST(Timeline, StolenTimeAndUntracedCallsAreNotOwnCode) {
  WrittenTimeline written;
  written.add(0, HWTAP_TIMELINE_STOLEN, 10, 90).number = 30'000;
  written.own_run(0, 0, 100);
  written.own_run(0, 100, 300).flags = HWTAP_TIMELINE_UNTRACED;
  EXPECT_THAT(written.split(10, 95), ElementsAre("30 unexplained", "55 its own code"));
  EXPECT_THAT(written.split(110, 120), ElementsAre("10 unexplained"));
}

TEST(Timeline, AThreadWithNoRecordIsUnexplained) {
  WrittenTimeline written;
  written.add(0, HWTAP_TIMELINE_RAN, 0, 200, 9, "gzip");
  EXPECT_THAT(written.split(10, 100), ElementsAre("90 unexplained"));
}

TEST(Timeline, AnyEventsSplitAMarkExactly) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned bound) { return static_cast<int>(random() % bound); };
    model::MarkTimeline events{seed % 2 == 0 ? model::Evidence::kernel : model::Evidence::switches, 1};
    for (int count = below(40); count > 0; --count) {
      const int begin = below(1200);
      events.events.push_back({begin,
                               begin + below(300),
                               below(3) - 1,
                               static_cast<model::Event::Kind>(below(2) * below(13)),
                               {.tid = static_cast<std::uint32_t>(below(3))},
                               static_cast<model::Event::Exit>(below(6)),
                               below(100)});
    }
    std::int64_t reached = 100;
    for (const model::BlamePiece& piece : analysis::split_by_timeline(events, 100, 1100)) {
      ASSERT_EQ(piece.begin_ns, reached) << seed;
      ASSERT_GT(reached = piece.end_ns, piece.begin_ns) << seed;
    }
    ASSERT_EQ(reached, 1100) << seed;
  }
}

}  // namespace timeline
}  // namespace
}  // namespace hwtap::test
