// What the page of hwtap report shows, held against what was recorded.
#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <random>

#include "consumers/render/report/plot.hpp"
#include "consumers/render/report/strip.hpp"
#include "consumers/stream/files/recorder.hpp"
#include "tests/support/browser.hpp"
#include "tests/support/running_engine.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {
namespace {

using model::MarkKind;
using nlohmann::json;
using shm::Kind;

struct DrawnStretch {
  std::int64_t begin_us;
  std::int64_t end_us;
  double least;
  double most;
  bool has_gaps;
};

// By the time at which each ends.
std::map<std::int64_t, DrawnStretch> drawn_stretches(const json& packed) {
  std::map<std::int64_t, DrawnStretch> all;
  std::int64_t time_us = 0;
  for (std::size_t i = 0; i < packed.size(); i += 2) {
    const std::int64_t begin_us = std::exchange(time_us, time_us + packed[i].get<std::int64_t>());
    if (packed[i + 1].is_null()) continue;
    const json band = packed[i + 1].is_array() ? packed[i + 1] : json{packed[i + 1], packed[i + 1]};
    all[time_us] = {begin_us, time_us, band[0], band[1], band.size() > 2};
  }
  return all;
}

// Noise with bursts, and with times that have no value. Each is 10 us long.
std::vector<std::optional<double>> noise_with_bursts(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::optional<double>> values(4000);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % 500 == 250) {
      values[i] = 160'000;
    } else if (random() % 50 != 0) {
      values[i] = random() % 100;
    }
  }
  return values;
}

std::map<std::int64_t, DrawnStretch> thinned(const std::vector<std::optional<double>>& values,
                                             std::size_t most) {
  render::ThinnedPlot plot;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (const std::optional<double>& value = values[i]) plot.add(10 * i, 10 * (i + 1), *value);
    if (plot.size() > 2 * most) plot.thin_to(most);
  }
  plot.thin_to(most);
  return drawn_stretches(
      json::parse(render::json_text([&](render::JsonWriter& out) { plot.write(out, 7); })));
}

TEST(ReportThinning, ABandIsTheLeastAndTheMostOfItsSpan) {
  for (const unsigned most : {2U, 17U, 300U, 4000U}) {
    const auto values = noise_with_bursts(most);
    const auto stretches = thinned(values, most);
    EXPECT_LE(stretches.size(), most);
    std::ptrdiff_t covered = 0;
    for (const auto& [end_us, stretch] : stretches) {
      std::multiset<double> there;
      for (std::int64_t i = stretch.begin_us / 10; i < end_us / 10; ++i) {
        if (const std::optional<double>& value = values[i]) there.insert(*value);
      }
      ASSERT_FALSE(there.empty());
      ASSERT_EQ(stretch.least, *there.begin());
      ASSERT_EQ(stretch.most, *there.rbegin());
      ASSERT_EQ(stretch.has_gaps, std::ssize(there) < (end_us - stretch.begin_us) / 10);
      covered += std::ssize(there);
    }
    EXPECT_EQ(covered, std::ssize(values) - std::ranges::count(values, std::optional<double>()));
  }
}

TEST(ReportThinning, BurstsKeepTheirTimesWhileTheNoiseIsJoined) {
  const auto stretches = thinned(noise_with_bursts(1), 400);
  for (std::int64_t begin_us = 2500; begin_us < 40'000; begin_us += 5000) {
    const DrawnStretch& burst = stretches.upper_bound(begin_us)->second;
    EXPECT_EQ(burst.least, 160'000) << begin_us;
    EXPECT_EQ(burst.begin_us, begin_us);
    EXPECT_EQ(burst.end_us, begin_us + 10);
  }
}

TEST(ReportThinning, SpansThatWereJoinedOverFreeTimeSaySo) {
  render::ThinnedStrip strip(2);
  for (const std::int64_t begin_us : {1000, 20, 0, 5}) strip.add({begin_us, begin_us + 10});
  strip.thin();
  EXPECT_EQ(render::json_text([&](render::JsonWriter& out) { strip.write(out); }), "[0,30,1,970,10,0]\n");
}

class ReportPage : public testing::Test {
 protected:
  stream::Recorder recorder(const std::string& name = "a.hwtap") const {
    return stream::Recorder(Descriptor(open(scratch_.write(name, "").c_str(), O_WRONLY | O_CLOEXEC)));
  }

  std::string page(const std::string& name = "a.hwtap") const {
    const Outcome outcome = run({HWTAP, "report", scratch_ / name, "-o", scratch_ / "page.html"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return contents(scratch_ / "page.html");
  }

  static json data_of(const std::string& page) {
    const std::size_t start = page.find("{\"length_us\"");
    return json::parse(page.substr(start, page.find("</script>", start) - start));
  }

  // Three idle minutes, but for 160,000 a second in the 10 ms before each quarter second from 60 s to 63 s.
  void record_bursts() const {
    stream::Recorder out = recorder();
    Script script(out);
    script.add(Kind::counter, "t.flushes", {}, "", shm::kHeadline,
               [](double ms) { return 1600 * std::clamp(std::floor((ms - 60'000) / 250), 0.0, 12.0); });
    script.declare();
    script.start();
    script.samples(0, 180'000);
    script.end(180'000);
    out.flush();
  }

  Scratch scratch_;
};

TEST_F(ReportPage, KeepsEachBurstOfALongIdleRun) {
  record_bursts();
  std::string expected = "[60240000,0";
  for (int burst = 1; burst < 12; ++burst) expected += ",10000,160000,240000,0";
  EXPECT_EQ(data_of(page())["lines"][0]["stretches"].dump(), expected + ",10000,160000,117000000,0]");
}

TEST_F(ReportPage, HoveringInChromiumReadsWhatWasThere) {
  REQUIRE_CHROMIUM();
  record_bursts();
  const std::string hovering = scratch_.write("hovering.html", page() + R"(<script>
    const [box, graph] = [...drawn][0];
    const read = (time) => {
      const clientX = box.querySelector(".plot").getBoundingClientRect().left + graph.toDomXCoord(time);
      box.querySelector("canvas").dispatchEvent(new MouseEvent("mousemove", { clientX, bubbles: true }));
      return box.querySelector(".legend").textContent.trim();
    };
    const readings = [read(30), read(61.5).split(" from")[0]];
    graph.updateOptions({ dateWindow: [61, 62] });
    element("pre", "", [...readings, read(61.245), read(61.3)].join("|"), document.body);
  </script>)");
  const Outcome browser = run_chromium(scratch_, hovering, {"--dump-dom"});
  const std::size_t readings = browser.out.rfind("<pre>");
  ASSERT_NE(readings, std::string::npos) << browser.err;
  EXPECT_THAT(browser.out.substr(readings),
              HasSubstr(">0 /s from 0 to 60.24 s|0 /s to 160 k/s|160 k/s from 61.24 to 61.25 s|"
                        "0 /s from 61.25 to 61.49 s<"));
}

TEST_F(ReportPage, DrawsNothingWhereThereWasNoValue) {
  stream::Recorder out = recorder();
  Script script(out);
  script.add(Kind::gauge, "t.level", {}, "", 0, [](double ms) {
    return ms < 50 ? 3 : ms < 100 ? Script::kNone : 777;
  });
  script.add(Kind::counter, "t.count", {}, "", 0, [](double ms) { return ms < 450 ? ms : 1e9 + ms; });
  script.declare();
  script.start();
  script.samples(0, 400);
  script.declare();
  script.samples(500, 600);
  script.end(600);
  out.flush();
  const json lines = data_of(page())["lines"];
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0]["stretches"].dump(), "[40000,3,60000,null,300000,777,100000,null,100000,777]");
  EXPECT_EQ(lines[1]["stretches"].dump(), "[400000,1000,100000,null,100000,1000]");
}

TEST_F(ReportPage, ChartsTheLongestRegionsWhateverTheirOrderAndNames) {
  stream::Recorder out = recorder();
  Script script(out);
  script.start();
  std::uint32_t names = 0;
  const auto region = [&](std::uint32_t parent, const std::string& name, double begin_ms, double end_ms) {
    out.name(parent, name);
    script.mark(MarkKind::begin, ++names, begin_ms, begin_ms);
    script.mark(MarkKind::end, names, begin_ms, end_ms);
  };
  for (int i = 1; i <= 24; ++i) region(0, "short " + std::to_string(i), i, i + i / 100.0);
  region(0, "caf\xe9", 100, 400);
  region(0, R"(caf\xe9)", 400, 600);
  region(25, "\xff", 600, 700);
  script.end(700);
  out.flush();
  const std::string html = page();
  const json regions = data_of(html)["regions"];
  ASSERT_EQ(regions.size(), 24);
  const auto lane = [](const char* path, int begin_ms, int length_ms) {
    return json{{"path", path}, {"spans", {1000 * begin_ms, 1000 * length_ms, 0}}};
  };
  EXPECT_EQ(regions[0], lane(R"(caf\xe9)", 100, 300));
  EXPECT_EQ(regions[1], lane(R"(caf\x5cxe9)", 400, 200));
  EXPECT_EQ(regions[2], lane(R"(caf\xe9/\xff)", 600, 100));
  EXPECT_THAT(html, HasSubstr("the 24 longest of 27. It leaves out &#39;short 3&#39;"));
}

TEST_F(ReportPage, OfADirectoryRanksEachNodesSlowMarks) {
  for (const std::string host : {"calm", "disturbed"}) {
    stream::Recorder out = recorder("job/" + host + ".hwtap");
    Script script(out);
    const bool is_disturbed = host == "disturbed";
    script.add(Kind::counter, "t.flushes", {}, "", 0,
               [&](double ms) { return is_disturbed ? 1600 * std::floor(ms / 100) : 0; });
    script.declare();
    out.name(0, "slow request");
    out.start({.time_ns = Script::ns(0), .host = host});
    script.samples(0, 1000);
    for (int ms = 100; ms <= (is_disturbed ? 1000 : 200); ms += 100)
      script.mark(MarkKind::slow, 1, ms - 8, ms - 2);
    script.end(1000);
    out.flush();
  }
  const std::string html = page("job");
  const std::size_t start = html.find("<h2>Slow marks</h2>");
  ASSERT_NE(start, std::string::npos);
  EXPECT_THAT(html.substr(start, html.find("<h2>Charts") - start),
              testing::ContainsRegex("On disturbed, .*10 marks.*<td>t.flushes</td><td>160 k/s</td>.*"
                                     "On calm, .*2 marks.*no counter of the node differs"));
  EXPECT_THAT(data_of(html)["lines"][0]["main"], true);
}

// These recordings have no record of a source.
TEST_F(ReportPage, SaysThereWasNoEngineOnlyIfNothingWasSampled) {
  for (const bool sampled : {true, false}) {
    stream::Recorder out = recorder();
    Script script(out);
    script.add(Kind::gauge, "t.level", {}, "", 0, [](double ms) { return ms; });
    if (sampled) script.declare();
    script.start();
    if (sampled) script.samples(0, 100);
    out.flush();
    EXPECT_EQ(page().find("there was no engine") == std::string::npos, sampled);
  }
}

}  // namespace
}  // namespace hwtap::test
