// hwtap run -r, and what hwtap compare makes of the spread.
#include <csignal>
#include <numeric>

#include "tests/support/real_run.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;

TEST(Repeats, EachFiguresSpreadIsThatOfTheRepeats) {
  const Scratch scratch;
  const RealRun run = real_run(
      {"-r", "3", "sh", "-c", R"(echo >>"$0"; sleep 0.$((2 * $(wc -l <"$0") - 1)))", scratch / "count"});
  EXPECT_EQ(contents(scratch / "count"), "\n\n\n");
  std::vector<double> seconds;
  for (const json& repeat : run.summary["repeats"]) seconds.push_back(repeat["seconds"]);
  ASSERT_THAT(seconds, testing::ElementsAre(testing::Ge(0.1), testing::Ge(0.3), testing::Ge(0.5)));
  const double mean = std::accumulate(seconds.begin(), seconds.end(), 0.0) / 3;
  double squares = 0;
  for (const double one : seconds) squares += (one - mean) * (one - mean);
  const json& spread = run.summary["spread"]["seconds"];
  EXPECT_NEAR(spread["mean"], mean, 1e-6);
  EXPECT_NEAR(spread["stddev"], std::sqrt(squares / 2), 1e-6);
  EXPECT_EQ(run.seconds(), seconds.at(run.summary["median_repeat"].get<int>() - 1));
  std::ranges::sort(seconds);
  EXPECT_EQ(run.seconds(), seconds[1]);
  EXPECT_EQ(spread["max"], seconds[2]);
  EXPECT_TRUE(run.summary["spread"].contains("minor_faults"));
  EXPECT_TRUE(std::ranges::any_of(run.summary["metrics"], [](const json& one) {
    return one["name"] == "cpu.ctxt" && one.contains("spread");
  }));
  EXPECT_THAT(run.text, HasSubstr("ran 3 times"));
}

TEST(Repeats, EveryRepeatStartsAsTheCommandWouldAlone) {
  const Words command{"sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"};
  const std::string alone = run(command).out;
  EXPECT_EQ(real_run(Words{"--repeat=2"} + command).outcome.out, alone + alone);
}

TEST(Repeats, TheyStopAtAFailureThatTheFirstDidNotHaveAndAtASignal) {
  const Scratch scratch;
  const RealRun failed = real_run({"-r", "5", "mkdir", scratch / "once"});
  EXPECT_EQ(failed.outcome.status, 1);
  EXPECT_EQ(failed.summary["repeats"].size(), 2);
  EXPECT_EQ(failed.summary["spread"]["seconds"]["min"], failed.summary["repeats"][0]["seconds"]);
  EXPECT_EQ(failed.summary["spread"]["seconds"]["max"], failed.summary["repeats"][0]["seconds"]);
  EXPECT_THAT(unwrapped(failed.text), HasSubstr("ran 2 of 5 times, the last with exit status 1"));
  EXPECT_EQ(real_run({"-r", "2", "false"}).summary["repeats"].size(), 2);
  EXPECT_EQ(run({HWTAP, "run", "-r", "3", scratch / "missing"}).status, 127);
  EXPECT_EQ(run({HWTAP, "run", "-r", "0", "true"}).status, 2);

  Process repeating({HWTAP, "run", "-r", "100", "sh", "-c",
                     "trap 'exit 0' TERM; echo begun; while :; do sleep 0.05; done"});
  ASSERT_EQ(repeating.line(), "begun");
  repeating.signal(SIGTERM);
  EXPECT_THAT(repeating.wait().err, HasSubstr("ran 1 of 100 times"));
}

TEST(Alone, TheDisturbedRepeatIsNamedWithItsCulprit) {
  const int cpu = real_cpus().back();
  const Hog hog(pinned_to(cpu));
  hog.signal(SIGSTOP);
  const std::string script = R"sh(echo >>"$0"; [ $(wc -l <"$0") = 3 ] && kill -CONT $1
                                  timeout 0.4 sha256sum /dev/zero; kill -STOP $1)sh";
  EXPECT_TRUE(in_some_run(
      [&] {
        const Scratch scratch;
        return real_run(Words{"-r", "4"} + pinned_to(cpu) +
                        Words{"sh", "-c", script, scratch / "count", std::to_string(hog.pid())});
      },
      [&](const RealRun& run) {
        const json finding = run.finding("other_processes");
        return !finding.is_null() && finding["repeats"] == json{3} &&
               finding["culprits"][0]["pid"] == hog.pid() && run.summary["repeats"][2]["disturbed"] == true &&
               run.summary["repeats"][0]["disturbed"] == false &&
               unwrapped(run.text).find("Disturbed: 3.") != std::string::npos;
      }));
}

// A summary of runs with these lengths, each of which ran for a second and waited for a CPU for the rest.
std::string summary_of(const std::vector<double>& lengths) {
  const auto verdict = [](double seconds) {
    return json{
        {"split",
         {{"running", 1}, {"waiting_for_cpu", seconds - 1}, {"io", 0}, {"blocked", 0}, {"throttled", 0}}}};
  };
  json summary{{"seconds", lengths[0]},
               {"verdict", verdict(lengths[0])},
               {"metrics", {{{"name", "a.b"}, {"mean", 1}}}}};
  for (const double seconds : lengths.size() > 1 ? lengths : std::vector<double>())
    summary["repeats"].push_back({{"seconds", seconds}, {"verdict", verdict(seconds)}});
  return summary.dump();
}

json comparison_of(const std::string& good, const std::string& bad) {
  const Scratch scratch;
  return json::parse(
      run({HWTAP, "compare", "--json", scratch.write("good", good), scratch.write("bad", bad)}).out);
}

TEST(Compare, ItGoesByTheSpreadAndNamesThePartThatDiffers) {
  const json tight =
      comparison_of(summary_of({2.00, 2.01, 1.99, 2.00, 2.00}), summary_of({2.15, 2.14, 2.16, 2.15, 2.15}));
  EXPECT_EQ(tight["differs"], true);
  EXPECT_THAT(tight["text"].get<std::string>(),
              testing::StartsWith("The runs differ: the bad one spent 150 ms more waiting for a CPU."));
  // Both have a standard deviation of 0.316, and t for 8 degrees of freedom at 1 % is 3.355.
  const json wide =
      comparison_of(summary_of({1.6, 1.8, 2.0, 2.2, 2.4}), summary_of({2.1, 2.3, 2.5, 2.7, 2.9}));
  EXPECT_EQ(wide["differs"], false);
  EXPECT_NEAR(wide["chance_seconds"], 3.355 * 0.2, 0.005);
  EXPECT_EQ(comparison_of(summary_of({2.0}), summary_of({2.15}))["differs"], false);
  EXPECT_EQ(comparison_of(summary_of({2.0}), summary_of({3.0}))["parts"].at(0).at("part"), "waiting_for_cpu");
  EXPECT_EQ(comparison_of(summary_of({2.00, 2.01, 1.99, 2.00, 2.00}), summary_of({2.15}))["differs"], true);
}

TEST(Alone, TwoIdenticalRunsDoNotDiffer) {
  json comparison;
  const Words command{"timeout", "0.5", "sha256sum", "/dev/zero"};
  int tries = 0;
  do {
    comparison = comparison_of(real_run(pinned_to(real_cpus().front()) + command).summary.dump(),
                               real_run(pinned_to(real_cpus().back()) + command).summary.dump());
  } while (!comparison["differences"].empty() && ++tries < 8);
  EXPECT_THAT(comparison["text"].get<std::string>(), testing::StartsWith("The runs do not differ"));
  EXPECT_EQ(comparison["differences"], json::array());
}

}  // namespace
}  // namespace hwtap::test
