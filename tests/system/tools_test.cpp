// hwtap inside PAPI, Google Benchmark, Fortran and a profiler, through the examples.
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/real_run.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;

const std::string kExamples = BUILD_DIR "/examples/";
const std::string kPapiPreload = "LD_PRELOAD=" BUILD_DIR "/lib/libhwtap_papi.so";

class Tools : public testing::Test {
 protected:
  Words with_engine(const Words& words) const {
    return Words{"env", "HWTAP_SEGMENT=" + engine_.segment()} + words;
  }

  Scratch scratch_;
  RunningEngine engine_{{"--root",
                         (scratch_.write("proc/vmstat", "pswpin 0\npswpout 0\n"),
                          scratch_.write("proc/stat", "cpu 0 0 0 0\ncpu3 150 0 0 0\n"), scratch_.path()),
                         "--period", "2ms"},
                        file_section("n", scratch_.write("n", "1000"), "kind = 'counter'") +
                            file_section("power", scratch_.write("power", "-41.5"), "unit = 'watts'")};
};

class Papi : public Tools {
 protected:
  void SetUp() override {
    if (!exists(kExamples + "papi")) GTEST_SKIP() << "this build has no PAPI";
  }

  // The example, counting while `meanwhile` runs.
  Outcome count(const Words& events, const std::function<void()>& meanwhile) {
    Words words = with_engine({kPapiPreload, kExamples + "papi",
                               "echo started; until [ -e " + scratch_ / "done" + " ]; do sleep 0.01; done"});
    for (const std::string& event : events) words.push_back("sde:::hwtap::" + event);
    Process process(words);
    EXPECT_EQ(process.line(), "started");
    meanwhile();
    scratch_.write("done", "");
    return process.wait();
  }

  // The example's region, through PAPI's high-level calls. Returns what their report has for each event.
  Words in_region(const Words& events, const std::function<void()>& meanwhile) {
    const Scratch own;
    std::string list;
    for (const std::string& event : events)
      list += (list.empty() ? "sde:::hwtap::" : ",sde:::hwtap::") + event;
    Process process(with_engine({kPapiPreload, "PAPI_EVENTS=" + list, "PAPI_OUTPUT_DIRECTORY=" + own.path(),
                                 kExamples + "papi",
                                 "echo started; until [ -e " + own / "done" + " ]; do sleep 0.01; done"}));
    EXPECT_EQ(process.line(), "started");
    meanwhile();
    own.write("done", "");
    EXPECT_EQ(process.wait().status, 0);
    const json report = json::parse(run({"sh", "-c", "cat " + own / "papi_hl_output/*.json"}).out);
    const json& region = report["threads"].front()["regions"].front();
    Words values;
    for (const std::string& event : events)
      values.push_back(region.at("sde:::hwtap::" + event.substr(0, event.find('='))));
    return values;
  }
};

TEST_F(Papi, DebiansOwnToolsListAndReadAMetric) {
  EXPECT_THAT(run(with_engine({kPapiPreload, "papi_command_line", "sde:::hwtap::file.power"})).out,
              ContainsRegex("file.power : \t-41500"));
  EXPECT_THAT(run(with_engine({kPapiPreload, "papi_native_avail"})).out,
              AllOf(HasSubstr("sde:::hwtap::cpu.time{cpu=3,mode=user}"), HasSubstr("{cpu=3+mode=user}"),
                    HasSubstr("in milliwatts")));
}

TEST_F(Papi, CountersAreDifferencesUnderAnySpellingAndAWrongNameIsTold) {
  const Outcome outcome = count(
      {"file.n", "cpu.time{cpu=3,mode=user}", "cpu.time{mode=user+cpu=3}", "file.power", "file.powr"}, [&] {
        scratch_.write("n", "9007199254741993");
        scratch_.write("proc/stat", "cpu 0 0 0 0\ncpu3 175 0 0 0\n");
        EXPECT_TRUE(engine_.shows("cpu.time{mode=user}", 1.75));
        engine_.next("file.n");
      });
  EXPECT_EQ(outcome.out, "9007199254740993\n250000000\n250000000\n-41500\n-1\n");
  EXPECT_THAT(outcome.err, ContainsRegex("'file.powr'.*file.power"));
}

TEST_F(Papi, ACounterWithNoValueAtTheStartCountsFromItsFirstAndAGaugeDoesNotWrap) {
  scratch_.write("n", "");
  scratch_.write("power", "90000000000000000.0");
  ASSERT_TRUE(engine_.turns("file.n", HWTAP_UNAVAILABLE));
  ASSERT_TRUE(engine_.shows("file.power", 9e16));
  const Outcome outcome = count({"file.n", "file.power"}, [&] {
    for (const int number : {2000, 2700}) {
      scratch_.write("n", std::to_string(number));
      EXPECT_TRUE(engine_.shows("file.n", number));
    }
  });
  EXPECT_EQ(outcome.out, "700\n-1\n");
}

TEST_F(Papi, AnEngineThatDiesOrIsMissingGivesNoLiveGaugeAndIsToldOnce) {
  const Outcome died = count({"file.power", "file.n"}, [&] {
    scratch_.write("n", "1500");
    EXPECT_TRUE(engine_.shows("file.n", 1500));
    engine_.stop(SIGKILL);
    EXPECT_TRUE(eventually([&] { return engine_.reader().refresh() < 0; }));
  });
  EXPECT_EQ(died.out, "-1\n500\n");
  const Outcome dead = count({"file.power", "file.n"}, [] {});
  unlink(engine_.segment().c_str());
  const Outcome missing = count({"file.power", "file.n"}, [] {});
  for (const Outcome& outcome : {dead, missing}) EXPECT_EQ(outcome.out, "-1\n-1\n");
  for (const Outcome& outcome : {died, dead, missing})
    EXPECT_THAT(outcome.err, testing::MatchesRegex("hwtap: [^\n]*\n"));
}

TEST_F(Papi, ACounterKeepsWhatItCountedAcrossAGapAndIsNotZeroForLackOfValues) {
  const auto lose = [&] {
    scratch_.write("n", "");
    EXPECT_TRUE(engine_.turns("file.n", HWTAP_UNAVAILABLE));
  };
  const auto lose_for_a_while = [&] {
    lose();
    scratch_.write("n", "1300");
    EXPECT_TRUE(engine_.shows("file.n", 1300));
  };
  EXPECT_EQ(count({"file.n"}, lose_for_a_while).out, "300\n");
  lose();
  EXPECT_EQ(count({"file.n"}, [] {}).out, "-1\n");
}

TEST_F(Papi, ARegionHasEachChangeOrMinusOne) {
  const auto give = [&](const std::string& name, const std::string& text, double value) {
    scratch_.write(name, text);
    EXPECT_TRUE(text.empty() ? engine_.turns("file." + name, HWTAP_UNAVAILABLE)
                             : engine_.shows("file." + name, value));
  };
  // A loaded machine can make any value stale at the moment of a read.
  double count = 1000;
  EXPECT_TRUE(eventually([&] {
    return in_region({"file.n", "file.powr", "cpu.total_guest_time", "file.power=instant"}, [&] {
             count += 500;
             give("n", std::to_string(static_cast<int>(count)), count);
           }) == Words{"500", "-1", "-1", "-41500"};
  }));
  EXPECT_EQ(in_region({"file.n", "file.power"}, [&] { give("n", "", 0), give("power", "", 0); }),
            (Words{"-1", "-1"}));
  EXPECT_EQ(in_region({"file.n", "file.power=instant"}, [] {}), (Words{"-1", "-1"}));
  EXPECT_EQ(in_region({"file.power"}, [&] { give("power", "7.0", 7); }), Words{"-1"});
  engine_.stop(SIGTERM);
  EXPECT_EQ(in_region({"file.n", "file.power"}, [] {}), (Words{"-1", "-1"}));
}

TEST_F(Tools, ABenchmarksRepetitionsHaveNoNanAndNameWhatIsMissing) {
  if (!exists(kExamples + "benchmark")) GTEST_SKIP() << "this build has no Google Benchmark";
  scratch_.write("power", "");
  ASSERT_TRUE(engine_.turns("file.power", HWTAP_UNAVAILABLE));
  EXPECT_THAT(run(with_engine({kExamples + "benchmark", "--benchmark_repetitions=2",
                               "--benchmark_filter=fill", "--benchmark_min_time=0.01", "file.*"}))
                  .out,
              AllOf(ContainsRegex("_cv .*file.n=0.00%"), Not(HasSubstr("nan")), Not(HasSubstr("file.power=")),
                    HasSubstr("no value for file.power")));
}

TEST_F(Tools, ABenchmarkHasItsCountersAndFlagsADisturbedRepetition) {
  if (!exists(kExamples + "benchmark")) GTEST_SKIP() << "this build has no Google Benchmark";
  const Words words{kExamples + "benchmark", "--benchmark_format=json", "--benchmark_filter=fill",
                    "--benchmark_min_time=0.1", "file.*"};
  const Words pinned = pinned_to(real_cpus().back());
  json result;
  const auto is_disturbed = [&](const Words& launcher) {
    return (result = json::parse(run(launcher + with_engine(words)).out)["benchmarks"][0])["disturbed"] == 1;
  };
  // Other tests may be a real disturbance.
  EXPECT_TRUE(eventually([&] { return !is_disturbed({}); }));
  EXPECT_EQ(json({result["file.power"], result["file.n"]}), json({-41.5, 0}));

  const Hog hog(pinned);
  EXPECT_TRUE(eventually([&] {
    return is_disturbed(pinned) && result["label"].get<std::string>().find("'hog'") != std::string::npos;
  })) << result;
  const json alone =
      json::parse(run(Words{"env", "HWTAP_SEGMENT=" + scratch_ / "none"} + words).out)["benchmarks"][0];
  EXPECT_FALSE(alone.contains("disturbed"));
  EXPECT_THAT(alone["label"], HasSubstr("no engine"));
}

TEST_F(Tools, ABenchmarkHasThePercentilesOfItsIterations) {
  if (!exists(kExamples + "benchmark")) GTEST_SKIP() << "this build has no Google Benchmark";
  const json result = json::parse(
      run(with_engine({kExamples + "benchmark", "--benchmark_format=json", "--benchmark_filter=grow"}))
          .out)["benchmarks"][0];
  EXPECT_TRUE(0 < result["p50"] && result["p50"] < result["p999"] && result["p999"] <= result["max"])
      << result;
  EXPECT_EQ(result["slow"] > 0, result["max"] > 200e-6);
  EXPECT_EQ(result["untimed"], 0);
  EXPECT_THAT(result["label"], HasSubstr("slow: "));
}

TEST_F(Tools, FortranReadsAMetricWithinARegion) {
  if (!exists(kExamples + "read_fortran")) GTEST_SKIP() << "this build has no Fortran";
  const Outcome outcome = run(with_engine({HWTAP, "run", kExamples + "read_fortran", "file.power"}));
  EXPECT_EQ(outcome.out, "-41.500\n");
  EXPECT_THAT(outcome.err, ContainsRegex("\n  reading +1 "));
  EXPECT_THAT(run(with_engine({kExamples + "read_fortran", "file.powr"})).out,
              ContainsRegex("'file.powr'.*file.power"));
}

TEST_F(Tools, TheProfilerChargesACounterToTheFunctionThatRaisedIt) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer must be the first library loaded";
  // Once in a long while the signal finds the function inside a call.
  EXPECT_TRUE(eventually([&] {
    const Scratch own;
    const RunningEngine engine({"--sources", "file", "--period", "2ms"},
                               file_section("n", own.write("n", "1000"), "kind = 'counter'"));
    return run({"env", "HWTAP_SEGMENT=" + engine.segment(), "PROFILE=file.n",
                "LD_PRELOAD=" + kExamples + "libprofiler.so", TWO_PHASES, own / "n"})
               .err == "234 noisy\n";
  }));
}

}  // namespace
}  // namespace hwtap::test
