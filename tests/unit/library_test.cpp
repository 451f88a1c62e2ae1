#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cmath>
#include <hwtap/hwtap.hpp>
#include <random>
#include <thread>

#include "tests/support/sandbox.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/written_segment.hpp"

namespace hwtap::test {
namespace {

using shm::Cause;
using testing::HasSubstr;

class Library : public testing::Test {
 protected:
  hwtap_status status_of_find(const char* pattern) {
    Metric metric = 0;
    return hwtap_find(reader_.get(), pattern, &metric);
  }

  void restart() { segment_ = std::make_unique<WrittenSegment>(path_); }

  Scratch scratch_{"/dev/shm"};
  std::string path_ = scratch_ / "segment";
  std::unique_ptr<WrittenSegment> segment_ = std::make_unique<WrittenSegment>(path_);
  Reader reader_{path_};
  Metric a_ = reader_.find("t.a");
  Metric b_ = reader_.find("t.b{x=1}");
  Samples samples_;
};

TEST_F(Library, ReadsTheLatestValueScaled) {
  segment_->publish_all(1, 3);
  const Value b = reader_.read(b_);
  EXPECT_EQ(b.status, HWTAP_OK);
  EXPECT_EQ(b.value, -1.5);
  EXPECT_EQ(b.raw, UINT64_MAX - 2);
  EXPECT_EQ(b.time_ns, 310 + shm::namespace_offset_ns());
  EXPECT_EQ(b.sequence, 3U);
}

TEST_F(Library, GivesNoNumberThatIsNotLive) {
  const auto expect_none = [&](hwtap_status status) {
    const Value b = reader_.read(b_);
    hwtap_value from_c{};
    EXPECT_EQ(hwtap_read(reader_.get(), b_, &from_c), status);
    EXPECT_EQ(b.status, status);
    EXPECT_TRUE(std::isnan(b.value));
    EXPECT_EQ(b.raw, 0U);
  };
  expect_none(HWTAP_STALE);
  segment_->publish(1, Cause::garbled);
  expect_none(HWTAP_UNAVAILABLE);
  EXPECT_EQ(reader_.read(a_).value, 1);
  segment_->publish(2, Cause::ok, 1);
  expect_none(HWTAP_STALE);
  segment_->publish(3);
  segment_->writer.keep_alive_until(1);
  expect_none(HWTAP_STALE);
}

TEST_F(Library, ASaturatedValueIsALowerBound) {
  segment_->publish(4, Cause::saturated);
  EXPECT_EQ(reader_.read(b_).status, HWTAP_SATURATED);
  EXPECT_EQ(reader_.read(b_).value, -2);
}

TEST_F(Library, FindWantsExactlyOneMatch) {
  EXPECT_EQ(status_of_find("t.*"), HWTAP_ERROR_AMBIGUOUS);
  EXPECT_EQ(status_of_find("t.{"), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(status_of_find("t.aa"), HWTAP_ERROR_NOT_FOUND);
  EXPECT_THAT(hwtap_last_error(), HasSubstr("the nearest name is t.a"));
  EXPECT_EQ(reader_.list("t.*"), (std::vector{a_, b_}));
}

TEST_F(Library, DescribesAMetric) {
  const Description b = reader_.describe(b_);
  EXPECT_STREQ(b.full_name, "t.b{x=1}");
  EXPECT_STREQ(b.group, "g");
  ASSERT_EQ(b.label_count, 1U);
  EXPECT_STREQ(b.label_values[0], "1");
  EXPECT_EQ(b.period_ns, 1'000'000);
  EXPECT_EQ(b.flags, unsigned{HWTAP_SIGNED});
  EXPECT_STREQ(reader_.describe(a_).unit, "bytes");
}

TEST_F(Library, RefusesNullsAndUnknownHandles) {
  hwtap_value value{};
  EXPECT_EQ(hwtap_read(nullptr, a_, &value), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_read(reader_.get(), a_, nullptr), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_read(reader_.get(), 0, &value), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_read(reader_.get(), 99, &value), HWTAP_ERROR_ARGUMENT);
  EXPECT_TRUE(std::isnan(value.value));
}

TEST_F(Library, ReadsOnlyOneGroupAtATime) {
  segment_->writer.add_group({"h", std::chrono::seconds(1), {{.name = "u.c"}}}, 8);
  segment_->publish(6);
  ASSERT_EQ(reader_.read_group({b_, a_}, samples_), HWTAP_OK);
  EXPECT_EQ(samples_.at(0, 0).value, -3);
  EXPECT_EQ(samples_.at(0, 1).value, 6);
  EXPECT_EQ(reader_.read_group({a_, reader_.find("u.c")}, samples_), HWTAP_ERROR_GROUP);
}

TEST_F(Library, ASetGivesOneSampleAsArraysThroughFaultsAndRestarts) {
  using testing::ElementsAre;
  using testing::IsNan;
  const hwtap_set* set = reader_.prepare_set({a_, b_});
  EXPECT_EQ(reader_.prepare_set({a_, b_}), set);
  std::array<double, 2> values{};
  std::array<std::uint64_t, 2> raws{};
  std::array<hwtap_status, 2> statuses{};
  hwtap_stamp stamp{};
  const auto read = [&] { return hwtap_read_set(set, values.data(), raws.data(), statuses.data(), &stamp); };
  EXPECT_EQ(read(), HWTAP_STALE);
  segment_->publish(6);
  EXPECT_EQ(read(), HWTAP_OK);
  EXPECT_THAT(values, ElementsAre(6, -3));
  EXPECT_THAT(raws, ElementsAre(6, UINT64_MAX - 5));
  EXPECT_THAT(statuses, ElementsAre(HWTAP_OK, HWTAP_OK));
  EXPECT_EQ(stamp.time_ns, 610 + shm::namespace_offset_ns());
  EXPECT_EQ(stamp.sequence, 1U);
  EXPECT_EQ(hwtap_read_set(reader_.prepare_set({b_, a_}), values.data(), raws.data(), nullptr, nullptr),
            HWTAP_OK);
  EXPECT_THAT(values, ElementsAre(-3, 6));
  EXPECT_THAT(raws, ElementsAre(UINT64_MAX - 5, 6));

  segment_->publish(8, Cause::asleep);
  EXPECT_EQ(read(), HWTAP_UNAVAILABLE);
  EXPECT_THAT(values, ElementsAre(8, IsNan()));
  EXPECT_THAT(raws, ElementsAre(8, 0));
  EXPECT_THAT(statuses, ElementsAre(HWTAP_OK, HWTAP_UNAVAILABLE));
  segment_->publish(9, Cause::ok, 1);
  EXPECT_EQ(read(), HWTAP_STALE);
  EXPECT_THAT(values, ElementsAre(IsNan(), IsNan()));

  restart();
  segment_->publish(2);
  ASSERT_EQ(reader_.refresh(), HWTAP_RESTARTED);
  EXPECT_EQ(read(), HWTAP_OK);
  EXPECT_THAT(values, ElementsAre(2, -1));
  EXPECT_EQ(stamp.sequence, reader_.read(a_).sequence);
  segment_->writer.keep_alive_until(1);
  EXPECT_EQ(read(), HWTAP_STALE);
}

TEST_F(Library, ASetIsOfOneGroupAndFollowsAMetricDeclaredAgain) {
  segment_->publish(1);
  const hwtap_set* set = reader_.prepare_set({a_});
  const std::uint64_t large = UINT64_MAX - 2047;
  segment_->writer.add_group({"h", std::chrono::seconds(1), {{.name = "t.a"}}}, 8)
      .publish({.expiry_ns = shm::kNeverExpires}, {&large, 1}, std::array<Cause, 8>{});
  reader_.refresh();
  double value = 0;
  EXPECT_EQ(hwtap_read_set(set, &value, nullptr, nullptr, nullptr), HWTAP_OK);
  EXPECT_EQ(value, 18446744073709549568.0);
  EXPECT_EQ(reader_.read(a_).value, 18446744073709549568.0);

  EXPECT_EQ(hwtap_prepare_set(reader_.get(), std::array{a_, b_}.data(), 2, &set), HWTAP_ERROR_GROUP);
  EXPECT_EQ(hwtap_prepare_set(reader_.get(), std::array{a_, 99U}.data(), 2, &set), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_prepare_set(reader_.get(), &a_, 0, &set), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_read_set(set, &value, nullptr, nullptr, nullptr), HWTAP_ERROR_ARGUMENT);
}

TEST_F(Library, ASetOfAnyLengthGivesEachNumberAndNoticesEachFailure) {
  constexpr std::size_t kCount = 37;
  shm::Group group{"wide", std::chrono::seconds(1)};
  for (std::size_t i = 0; i < kCount; ++i)
    group.metrics.push_back({.name = "wide.m" + std::to_string(100 + i),
                             .scale = 0.5 * static_cast<double>(i + 1),
                             .flags = i % 2 == 0 ? shm::kSigned : shm::kNoFlags});
  const shm::RingWriter ring = segment_->writer.add_group(group, 8);
  reader_.refresh();
  const std::vector<Metric> all = reader_.list("wide.*");
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::array<std::uint64_t, kCount> written{};
    for (std::uint64_t& raw : written) raw = random() >> 12;
    written.at(random() % kCount) = random() >> random() % 14;
    std::array<Cause, 40> causes{};
    const std::size_t failed = random() % causes.size();
    causes.at(failed) = Cause::asleep;
    ring.publish({.expiry_ns = shm::kNeverExpires}, written, causes);

    const std::size_t first = random() % kCount;
    const std::size_t count = 1 + random() % (kCount - first);
    const auto chosen = std::span(all).subspan(first, count);
    std::vector<double> values(count);
    const hwtap_set* set = reader_.prepare_set({chosen.begin(), chosen.end()});
    ASSERT_EQ(hwtap_read_set(set, values.data(), nullptr, nullptr, nullptr),
              failed - first < count ? HWTAP_UNAVAILABLE : HWTAP_OK);
    for (std::size_t i = first; i < first + count; ++i) {
      const double number = i % 2 == 0 ? static_cast<double>(static_cast<std::int64_t>(written.at(i)))
                                       : static_cast<double>(written.at(i));
      if (i != failed) ASSERT_EQ(values[i - first], number * 0.5 * static_cast<double>(i + 1));
    }
  }
}

// Two slots, so that the writer keeps overwriting what is being read.
TEST_F(Library, ARawSetOfAnyLengthGivesItsOwnWordsAndNoticesFailureAndAge) {
  constexpr std::size_t kCount = 101;
  constexpr std::uint64_t kUntouched = 77;
  shm::Group group{"wide", std::chrono::seconds(1)};
  for (std::size_t i = 0; i < kCount; ++i)
    group.metrics.push_back({.name = "wide.m" + std::to_string(100 + i)});
  const shm::RingWriter ring = segment_->writer.add_group(group, 8);
  reader_.refresh();
  const std::vector<Metric> all = reader_.list("wide.*");
  std::mt19937_64 random(1);
  for (std::uint64_t sample = 1; sample <= 2000; ++sample) {
    std::array<std::uint64_t, kCount> written{};
    for (std::uint64_t& raw : written) raw = random();
    std::array<Cause, 104> causes{};
    const std::size_t failed = random() % causes.size();
    causes.at(failed) = Cause::asleep;
    const bool has_expired = sample % 10 == 0;
    ring.publish({.end_ns = 5, .expiry_ns = has_expired ? 1 : shm::kNeverExpires}, written, causes);

    const std::size_t count = 1 + random() % kCount;
    const std::size_t first = random() % (kCount - count + 1);
    const auto chosen = std::span(all).subspan(first, count);
    std::vector<std::uint64_t> raws(count + 2, kUntouched);
    std::vector<hwtap_status> statuses(count, HWTAP_ERROR_SYSTEM);
    hwtap_stamp stamp{};
    const hwtap_status status = hwtap_read_set(reader_.prepare_set({chosen.begin(), chosen.end()}), nullptr,
                                               &raws[1], statuses.data(), &stamp);
    ASSERT_EQ(raws.front(), kUntouched);
    ASSERT_EQ(raws.back(), kUntouched);
    if (has_expired) {
      ASSERT_NE(status, HWTAP_OK);
      ASSERT_EQ(std::ranges::count(statuses, HWTAP_OK), 0);
      continue;
    }
    ASSERT_EQ(status, failed - first < count ? HWTAP_UNAVAILABLE : HWTAP_OK);
    ASSERT_EQ(stamp.time_ns, 5 + shm::namespace_offset_ns());
    ASSERT_EQ(stamp.sequence % (std::uint64_t{1} << 52), sample);
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_EQ(raws[1 + i], first + i == failed ? 0 : written.at(first + i));
      ASSERT_EQ(statuses[i], first + i == failed ? HWTAP_UNAVAILABLE : HWTAP_OK);
    }
  }
}

TEST_F(Library, ALongRawSetIsNeverTorn) {
  constexpr std::size_t kCount = 64;
  shm::Group group{"wide", std::chrono::seconds(1)};
  for (std::size_t i = 0; i < kCount; ++i)
    group.metrics.push_back({.name = "wide.m" + std::to_string(100 + i)});
  const shm::RingWriter ring = segment_->writer.add_group(group, 2);
  reader_.refresh();
  const hwtap_set* set = reader_.prepare_set(reader_.list("wide.*"));
  const std::jthread writer([&](const std::stop_token& stop) {
    std::array<std::uint64_t, kCount> written{};
    for (std::uint64_t sample = 1; !stop.stop_requested(); ++sample) {
      written.fill(sample);
      ring.publish({.expiry_ns = shm::kNeverExpires}, written, std::array<Cause, kCount>{});
    }
  });
  for (int reads = 0; reads < 200'000;) {
    std::array<std::uint64_t, kCount> raws{};
    hwtap_stamp stamp{};
    if (hwtap_read_set(set, nullptr, raws.data(), nullptr, &stamp) != HWTAP_OK) continue;
    ASSERT_EQ(std::ranges::count(raws, stamp.sequence % (std::uint64_t{1} << 52)), kCount);
    ++reads;
  }
}

TEST_F(Library, NeitherAnInlineReadNorASetIsEverTorn) {
  segment_ = std::make_unique<WrittenSegment>(path_, 2);
  segment_->publish(1);
  ASSERT_EQ(reader_.refresh(), HWTAP_RESTARTED);
  const hwtap_set* set = reader_.prepare_set({a_, b_});
  const std::jthread writer([&](const std::stop_token& stop) {
    for (std::int64_t n = 2; !stop.stop_requested(); ++n) segment_->publish(n);
  });
  const std::uint64_t run = reader_.read(a_).sequence >> 52 << 52;
  const std::int64_t offset_ns = shm::namespace_offset_ns();
  for (std::uint64_t changes = 0, last = 0, reads = 0; changes < 200'000 && reads < 2'000'000; ++reads) {
    if (const Value a = reader_.read(a_)) {
      ASSERT_EQ(a.sequence, run | a.raw);
      ASSERT_EQ(a.time_ns - offset_ns, 100 * a.value + 10);
      changes += std::exchange(last, a.raw) != a.raw;
    }
    std::array<std::uint64_t, 2> raws{};
    hwtap_stamp stamp{};
    if (hwtap_read_set(set, nullptr, raws.data(), nullptr, &stamp) != HWTAP_OK) continue;
    ASSERT_EQ(stamp.sequence, run | raws[0]);
    ASSERT_EQ(raws[0], -raws[1]);
  }
}

TEST_F(Library, ACursorGetsEachSampleOnceAndCountsTheOverwritten) {
  std::uint64_t cursor = 0;
  segment_->publish_all(1, 3);
  reader_.read_since({a_}, cursor, samples_, 2);
  EXPECT_EQ(samples_.size(), 2U);
  reader_.read_since({a_}, cursor, samples_);
  ASSERT_EQ(samples_.size(), 1U);
  EXPECT_EQ(samples_.at(0).value, 3);
  // Eight slots keep 13 to 20, so 4 to 12 are lost.
  segment_->publish_all(4, 20);
  reader_.read_since({a_}, cursor, samples_);
  ASSERT_EQ(samples_.size(), 8U);
  EXPECT_EQ(samples_.at(0).value, 13);
  EXPECT_EQ(samples_.lost(), 9U);
  segment_->writer.keep_alive_until(0);
  EXPECT_EQ(reader_.read_since({a_}, cursor, samples_), HWTAP_STALE);
}

TEST_F(Library, FindsTheSamplesEitherSideOfATime) {
  segment_->publish_all(1, 20);
  const auto around = [&](std::int64_t time_ns) {
    const hwtap_status status = reader_.read_around({a_}, time_ns + shm::namespace_offset_ns(), samples_);
    return std::tuple<int, int, int>(status, samples_.at(0).raw, samples_.at(1).raw);
  };
  EXPECT_EQ(around(1550), std::tuple(+HWTAP_OK, 15, 16));
  EXPECT_EQ(around(1505), std::tuple(+HWTAP_OK, 14, 16));  // sample 15 was being read
  EXPECT_EQ(around(2050), std::tuple(+HWTAP_TOO_NEW, 20, 0));
  EXPECT_EQ(around(500), std::tuple(+HWTAP_TOO_OLD, 0, 13));
}

TEST_F(Library, RefreshFollowsANewEngineWithTheSameHandles) {
  segment_->publish_all(1, 5);
  std::uint64_t cursor = reader_.read(a_).sequence;
  EXPECT_EQ(reader_.refresh(), HWTAP_OK);
  segment_.reset();
  EXPECT_EQ(reader_.refresh(), HWTAP_ERROR_NO_ENGINE);
  restart();
  segment_->publish(1);
  EXPECT_EQ(reader_.read(a_).status, HWTAP_STALE);
  EXPECT_EQ(reader_.refresh(), HWTAP_RESTARTED);
  EXPECT_EQ(reader_.read(a_).value, 1);
  EXPECT_NE(HWTAP_RUN(reader_.read(a_).sequence), HWTAP_RUN(cursor));
  EXPECT_EQ(reader_.read_since({a_}, cursor, samples_), HWTAP_RESTARTED);
  EXPECT_EQ(reader_.read_since({a_}, cursor, samples_), HWTAP_OK);
  EXPECT_EQ(samples_.size(), 1U);
}

TEST_F(Library, ACursorIsNotCarriedIntoAMetricDeclaredAgain) {
  segment_->publish_all(1, 2);
  std::uint64_t cursor = reader_.read(a_).sequence;
  const shm::RingWriter again =
      segment_->writer.add_group({"h", std::chrono::seconds(1), {{.name = "t.a"}}}, 8);
  for (std::uint64_t n = 1; n <= 5; ++n)
    again.publish({.expiry_ns = shm::kNeverExpires}, {&n, 1}, std::array<Cause, 8>{});
  reader_.refresh();
  EXPECT_EQ(reader_.read_since({a_}, cursor, samples_), HWTAP_RESTARTED);
  reader_.read_since({a_}, cursor, samples_);
  EXPECT_EQ(samples_.size(), 5U);
  EXPECT_EQ(reader_.read_group({a_, b_}, samples_), HWTAP_ERROR_GROUP);
}

TEST_F(Library, RefreshIsSafeBesideReads) {
  std::atomic<bool> done = false;
  std::atomic<int> good = 0;
  std::thread other([&] {
    while (!done) {
      const Value a = reader_.read(a_);
      if (a.status == HWTAP_OK ? a.value != 7 : !std::isnan(a.value)) ADD_FAILURE() << a.value;
      good += a.status == HWTAP_OK ? 1 : 0;
    }
  });
  for (int round = 0; round < 100; ++round) {
    restart();
    segment_->publish(7);
    EXPECT_EQ(reader_.refresh(), HWTAP_RESTARTED);
    for (good = 0; good == 0;) std::this_thread::yield();
  }
  done = true;
  other.join();
}

TEST_F(Library, NoReadMakesASystemCall) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer makes calls of its own";
  segment_->publish_all(1, 5);
  const hwtap_set* set = reader_.prepare_set({a_});
  const pid_t child = fork();
  if (child == 0) {
    std::array<hwtap_value, 8> values{};
    std::uint64_t cursor = 0;
    std::size_t count = 0;
    forbid_system_calls();
    _exit(hwtap_read(reader_.get(), a_, values.data()) | reader_.read(a_).status |
          hwtap_read_set(set, &values[0].value, &values[0].raw, nullptr, nullptr) |
          hwtap_read_group(reader_.get(), &a_, 1, values.data(), nullptr) |
          hwtap_read_since(reader_.get(), &a_, 1, &cursor, values.data(), nullptr, 8, &count, nullptr) |
          hwtap_read_around(reader_.get(), &a_, 1, values[1].time_ns, values.data(), nullptr));
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace hwtap::test
