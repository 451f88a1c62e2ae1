#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/captures.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;

class Cli : public testing::Test {
 protected:
  // On a private engine with one file.
  Outcome on_file(const std::string& text, const Words& words, const std::string& more = "") {
    const std::string config = scratch_.write("a.toml", file_section("x", scratch_.write("x", text), more));
    return run(Words{HWTAP} + words + Words{"--config", config, "--sources", "file"});
  }

  Scratch scratch_;
};

// The segment that a running hwtap has mapped.
std::string segment_of(const Process& process) {
  const std::string maps = contents("/proc/" + std::to_string(process.pid()) + "/maps");
  const std::size_t start = maps.find("/dev/shm/");
  return maps.substr(start, maps.find('\n', start) - start);
}

TEST_F(Cli, GetPrintsTheContractsJsonWithAllSixtyFourBits) {
  const json items = json::parse(
      on_file("18446744073709551615", {"get", "file.x", "--json"}, "kind = 'counter'\nunit = 'bytes'").out);
  ASSERT_EQ(items.size(), 1U);
  json item = items[0];
  EXPECT_GE(item["age_ns"].get<std::int64_t>(), 0);
  item.erase("age_ns");
  EXPECT_EQ(
      item.dump(),
      R"({"kind":"counter","labels":{},"name":"file.x","status":"ok","unit":"bytes","value":18446744073709551615})");
}

TEST_F(Cli, GetSaysWhyAValueIsUnavailable) {
  EXPECT_THAT(on_file("", {"get", "file.x"}).out, ContainsRegex("file.x +unavailable .* the file is empty"));
  EXPECT_TRUE(json::parse(on_file("", {"get", "file.x", "--json"}).out)[0]["value"].is_null());
}

TEST_F(Cli, TablesHaveReadableUnitsAndRates) {
  EXPECT_THAT(on_file("1536", {"watch", "-n", "2", "-i", "300ms"}, "kind = 'counter'\nunit = 'bytes'").out,
              ContainsRegex("METRIC +VALUE +RATE +AGE\nfile.x  1.50 KiB  0 B/s"));
  EXPECT_THAT(on_file("1", {"list", "file.*"}, "unit = 'watts'").out,
              ContainsRegex("\nfile.x  gauge  watts  100 ms  From /"));
}

TEST_F(Cli, TextFromAFileStaysText) {
  const std::string rows = "a\x1b[2J\xff\",=b 1\n";
  EXPECT_THAT(on_file(rows, {"get", "file.x"}).out, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(json::parse(on_file(rows, {"get", "file.x", "--json"}).out)[0]["labels"]["key"],
            "a\x1b[2J\\xff\",=b");
  EXPECT_THAT(on_file("a,b 1\n", {"watch", "file.x", "--csv", "-n", "1"}, "unit = '=1+1'").out,
              HasSubstr(R"(,"file.x{key=""a,b""}",1,'=1+1,,,ok)"));
}

TEST_F(Cli, WatchGivesRatesThatAgreeWithItsValuesAndTimes) {
  Process watch({HWTAP, "watch", "engine.cpu_time", "--period", "100ms", "--json", "-i", "250ms"});
  const json first = json::parse(watch.line().value_or(""))[0];
  json second = first;
  while (second["value"] == first["value"]) second = json::parse(watch.line().value_or(""))[0];
  const double rate = (second["value"].get<double>() - first["value"].get<double>()) /
                      (second["time"].get<double>() - first["time"].get<double>());
  EXPECT_NEAR(second["rate"].get<double>(), rate, rate / 5);
}

TEST_F(Cli, APrivateEngineEndsHoweverItsParentDoes) {
  for (const int signal : {SIGINT, SIGKILL}) {
    Process watch({HWTAP, "watch", "--sources", "cpu", "--csv"});
    EXPECT_EQ(watch.line(), "time,metric,value,unit,rate,ratio,status");
    const std::string segment = segment_of(watch);
    ASSERT_TRUE(exists(segment));
    watch.signal(signal);
    watch.wait();
    EXPECT_TRUE(eventually([&] { return !exists(segment) && !exists(segment + ".lock"); }));
  }
}

TEST_F(Cli, ADeadEnginesValuesAreStaleWhichIsNoFailure) {
  RunningEngine engine({"--sources", "cpu"});
  engine.stop(SIGKILL);
  EXPECT_TRUE(engine.turns("cpu.ctxt", HWTAP_STALE));
  const Outcome outcome =
      run({"env", "HWTAP_SEGMENT=" + engine.segment(), HWTAP, "get", "cpu.ctxt", "--json"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(parse_hwtap_json(outcome.out).at(0).status, "stale");
}

TEST_F(Cli, WatchFollowsARestart) {
  RunningEngine engine({"--sources", "cpu"});
  Process watch({HWTAP, "watch", "cpu.ctxt", "--segment", engine.segment(), "--csv", "-i", "20ms"});
  const auto sees = [&](const char* status) {
    return eventually([&] { return watch.line().value_or("").ends_with(status); });
  };
  EXPECT_TRUE(sees(",ok"));
  engine.stop(SIGKILL);
  EXPECT_TRUE(sees(",,,,stale"));
  engine.start();
  EXPECT_TRUE(sees(",ok"));
}

TEST_F(Cli, MistakesGetOneMessage) {
  const auto with = [](const Words& words) { return run(Words{HWTAP} + words); };
  EXPECT_TRUE(refused(with({}), 2, {"name a command"}));
  EXPECT_TRUE(refused(with({"wacth"}), 2, {"'watch'"}));
  EXPECT_TRUE(refused(with({"get", "--jsn"}), 2, {"--json"}));
  EXPECT_TRUE(refused(with({"get", "cpu.time{cpu"}), 2, {"closing }"}));
  EXPECT_TRUE(refused(with({"watch", "-i", "1"}), 2, {"--interval", "no unit"}));
  EXPECT_TRUE(refused(with({"watch", "-n", "-3"}), 2, {"--count"}));
  EXPECT_TRUE(refused(with({"get", "--period", "fast"}), 2, {"--period", "10ms"}));
  EXPECT_TRUE(refused(with({"get", "--segment", "a", "--cpu", "0"}), 2, {"one or the other"}));
  EXPECT_TRUE(refused(with({"get", "--segment", scratch_ / "none"}), 1, {"no segment", "start hwtapd"}));
  EXPECT_TRUE(
      refused(with({"get", "cpu.ctxt", "cpu.tim", "--sources", "cpu"}), 1, {"'cpu.tim'", "cpu.time"}));
  EXPECT_THAT(with({"get", "--json", "--root", scratch_.path()}).err, HasSubstr("neither proc nor sys"));
  scratch_.write("proc/version", "");
  EXPECT_TRUE(refused(with({"list", "hwmon.*", "--root", scratch_.path()}), 1, {"sys/class/hwmon"}));
}

TEST_F(Cli, BothProgramsHaveHelpWithExamplesAndAVersion) {
  for (const char* program : {HWTAP, HWTAPD}) {
    EXPECT_THAT(run({program, "--help"}).out, HasSubstr("Examples:\n  hwtap"));
    EXPECT_THAT(run({program, "--version"}).out, ContainsRegex("^hwtapd? [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
  }
}

}  // namespace
}  // namespace hwtap::test
