#include <gtest/gtest.h>

#include <random>

#include "base/error.hpp"
#include "consumers/model/pattern.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"
#include "consumers/stream/handles/observer.hpp"
#include "shm/segment_writer.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::display {
namespace {

bool matches(const std::string& text, const std::string& name, const shm::Labels& labels) {
  const model::Pattern pattern(text);
  return pattern.matches_name(name) && pattern.matches_labels(labels);
}

TEST(Patterns, TakeGlobsAndAnySubsetOfLabels) {
  const shm::Labels labels{{"cpu", "13"}, {"mode", "user"}};
  for (const char* text :
       {"cpu.time", "cpu.*", "*{cpu=13}", "cpu.time{ mode = \"user\", cpu=1? }", "{mode=user}"}) {
    EXPECT_TRUE(matches(text, "cpu.time", labels)) << text;
  }
  for (const char* text : {"cpu", "cpu.time{cpu=1}", "cpu.time{core=13}", "cpu.time{mode=\"us*\"}"}) {
    EXPECT_FALSE(matches(text, "cpu.time", labels)) << text;
  }
}

TEST(Patterns, MalformedOnesAreRefused) {
  for (const char* text : {"", "a{", "a{b}", "a{=1}", "a{b=\"1}", "a{b=1}c", "a,b", "cpu.timecpu=0"}) {
    EXPECT_THROW(model::Pattern{text}, UsageError) << text;
  }
}

TEST(Patterns, AnyFullNameFindsItsOwnMetric) {
  std::mt19937 random(4);
  for (int round = 0; round < 3000; ++round) {
    std::string value(random() % 8, '\0');
    for (char& c : value)
      c = random() % 2 == 0 ? "\"\\,{}=* x"[random() % 9] : static_cast<char>(1 + random() % 255);
    const std::string full = shm::full_name("a.b", {{"key", value}});
    ASSERT_TRUE(matches(full, "a.b", {{"key", value}})) << full;
    ASSERT_FALSE(matches(full, "a.b", {{"key", value + "x"}})) << full;
  }
}

TEST(Units, AreShortForPeople) {
  EXPECT_EQ(render::readable(1536, "bytes"), "1.50 KiB");
  EXPECT_EQ(render::readable(1023.9, "bytes"), "1.00 KiB");
  EXPECT_EQ(render::readable(7, "bytes"), "7 B");
  EXPECT_EQ(render::readable(2.5e-4, "seconds"), "250 us");
  EXPECT_EQ(render::readable(86400, "seconds"), "86400 s");
  EXPECT_EQ(render::readable(999.9e6, "hertz"), "1.00 GHz");
  EXPECT_EQ(render::readable(-44, "celsius"), "-44.0 C");
  EXPECT_EQ(render::readable_rate(0.25, "seconds"), "25.0 %");
  EXPECT_EQ(render::readable_rate(120, "joules"), "120 W");
  EXPECT_EQ(render::readable_rate(12345, ""), "12.3 k/s");
}

TEST(Units, AreExactForPrograms) {
  EXPECT_EQ(render::exact({.scale = 1024}, {.raw = UINT64_MAX}), "18889465931478580853760");
  EXPECT_EQ(render::exact({.flags = shm::kSigned}, {.raw = UINT64_MAX}), "-1");
  EXPECT_EQ(render::exact({.scale = 0.1}, {.value = 3 * 0.1, .raw = 3}), "0.3");
}

TEST(Rates, NeverSpanASampleWithNoValue) {
  const test::Scratch directory;
  shm::SegmentWriter writer({.path = directory / "s", .capacity_bytes = 1 << 20});
  const shm::RingWriter ring =
      writer.add_group({"g", std::chrono::seconds(1), {{.name = "t.a", .kind = shm::Kind::counter}}}, 16);
  writer.keep_alive_until(shm::kNeverExpires);
  writer.reveal();
  stream::Attachment reader{stream::Locator((directory / "s").c_str())};
  stream::Observer observer(reader);
  const auto publish = [&](std::int64_t second, std::uint64_t count, shm::Cause cause = shm::Cause::ok) {
    ring.publish({second * 1'000'000'000, second * 1'000'000'000, shm::kNeverExpires}, {&count, 1},
                 std::array<shm::Cause, 8>{cause});
  };
  const auto rate = [&] { return observer.observe(reader.list(model::Pattern("t.a"))).at(0).rate; };
  publish(1, 0);
  publish(2, 100);
  EXPECT_EQ(rate(), 100);
  publish(3, 0, shm::Cause::gap);
  publish(4, 100);
  publish(5, 200);
  EXPECT_EQ(rate(), 100);
  publish(6, 0, shm::Cause::gap);
  publish(7, 200);
  EXPECT_EQ(rate(), std::nullopt);
}

TEST(Columns, AreAlignedAndEscapeControls) {
  render::Table table({{"NAME"}, {"N", render::Table::Align::right}, {"EMPTY"}});
  table.add({"\u00e9", "100"});
  table.add({"a\x1b", "7"});
  EXPECT_EQ(table.lines(), (std::vector<std::string>{"NAME     N", "\u00e9      100", "a\\x1b    7"}));
}

}  // namespace
}  // namespace hwtap::display
