// A file within its limit gives a result or a message, however little memory there is for it.
#include <fcntl.h>
#include <sys/resource.h>

#include "consumers/stream/files/recorder.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class FileLimits : public testing::Test {
 protected:
  static std::string times(std::size_t count, const std::string& text) {
    std::string all;
    for (std::size_t i = 0; i < count; ++i) all += text;
    return all;
  }

  // A sanitizer needs terabytes of addresses, and has its own operator new.
  static Outcome run_in_mib(rlim_t mib, const Words& words) {
    return run(words, [&] {
      const rlimit limit{mib << 20, mib << 20};
      if (!SANITIZED) setrlimit(RLIMIT_AS, &limit);
    });
  }

  Outcome compare(const std::string& text) const {
    const std::string path = scratch_.write("summary", text);
    return run_in_mib(100, {HWTAP, "compare", path, path});
  }

  stream::Recorder recorder(const std::string& name) const {
    return stream::Recorder(Descriptor(open(scratch_.write(name, "").c_str(), O_WRONLY | O_CLOEXEC)));
  }

  const std::string sound_ = R"("seconds":1,"metrics":[{"name":"t.a","delta":1}])";
  Scratch scratch_;
};

TEST_F(FileLimits, CompareKeepsNothingThatItDoesNotCompare) {
  // As a tree, these would take more than there is.
  EXPECT_THAT(compare("{\"nodes\":[" + times(1'500'000, "{},") + "{}]," + sound_ + '}').out,
              HasSubstr("No metric differs"));
  EXPECT_THAT(compare('{' + times(1'100'000, "\n") + sound_ + '}').out, HasSubstr("No metric differs"));
}

TEST_F(FileLimits, CompareNamesWhatIsWrongWithASummary) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{\"metrics\":[" + times(1'000'000, "{},") + "{}]}", "in item 1 of 'metrics'"},
           {"{\"metrics\":[{\"name\":[" + times(100'000, "0,") + "0]}]}", "limit of 1 MiB"},
           {"{\"nodes\":" + times(100'000, "["), "limit of 64 levels"},
           {R"({"seconds":1,"metrics":[{"name":"t.a","mean":"1,5"}]})", "must be number"},
           {'{' + sound_ + ',' + sound_ + '}', "'seconds' twice"},
           {R"({"metrics":[]})", "no 'seconds'"},
           {'{' + sound_, "unexpected end of input"}}) {
    EXPECT_TRUE(refused(compare(text), 1, {"not a summary", cause}));
  }
  EXPECT_TRUE(refused(run({HWTAP, "compare", scratch_.path(), scratch_.path()}), 1, {"has no recordings"}));
}

TEST_F(FileLimits, ARecordingThatDeclaresGigabytesIsRefusedAloneAndLeftOutOfADirectory) {
  for (const std::string host : {"sound", "huge"}) {
    stream::Recorder out = recorder("job/" + host + ".hwtap");
    out.start({.host = host});
    for (int rank = 0; host == "huge" && rank < 70'000; ++rank) out.rank({});
    out.end({});
    out.flush();
  }
  const std::string huge = scratch_ / "job/huge.hwtap";
  EXPECT_TRUE(refused(run({HWTAP, "export", "--csv", huge}), 1, {"huge.hwtap", "512 MiB"}));
  const Outcome job = run({HWTAP, "report", scratch_ / "job", "-o", scratch_ / "page"});
  EXPECT_EQ(job.status, 0);
  EXPECT_THAT(job.err, AllOf(HasSubstr("left out"), HasSubstr("512 MiB")));
}

TEST_F(FileLimits, ARecordingThatIsLargeItselfMayDeclareMore) {
  stream::Recorder out = recorder("a.hwtap");
  out.start({});
  std::mt19937 random(1);
  for (int rank = 0; rank < 70'000; ++rank)
    out.rank({.pid = static_cast<std::uint32_t>(random() % 1'000'000)});
  out.end({});
  out.flush();
  const Outcome outcome = run({HWTAP, "export", "--csv", scratch_ / "a.hwtap"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(FileLimits, TooManyFiguresForAReportCanBeNarrowed) {
  stream::Recorder out = recorder("a.hwtap");
  shm::Group group{"g", std::chrono::seconds(1)};
  for (int i = 0; i < 1001; ++i)
    group.metrics.push_back({.name = "t.m" + std::to_string(i), .flags = shm::kHeadline});
  out.group(group);
  for (int i = 0; i < 4000; ++i) out.name(0, std::to_string(i));
  out.start({});
  out.end({});
  out.flush();
  const Words report{HWTAP, "report", scratch_ / "a.hwtap", "-o", scratch_ / "page"};
  EXPECT_TRUE(refused(run(report), 1, {"4000 regions", "-m"}));
  EXPECT_EQ(run(report + Words{"-m", "t.m7"}).status, 0);
}

TEST_F(FileLimits, AConfigurationCannotNestPastTheStack) {
  const auto check = [&](const std::string& text) {
    return run({HWTAPD, "check", "--config", scratch_.write("a.toml", text)});
  };
  const auto nested = [](std::size_t lines) {
    return "a = [\n" + times(lines, '{' + times(1000, "b.") + "b = [\n") + times(lines, "]}\n") + ']';
  };
  EXPECT_TRUE(refused(check(nested(126)), 2, {"8000 dots"}));
  const std::string key = times(8000, "b.") + 'b';
  for (const std::string& deepest : {nested(8), key + " = 1", '[' + key + ']', "[[" + key + "]]"})
    EXPECT_TRUE(refused(check(deepest), 2, {"unknown key"}));
}

TEST_F(FileLimits, RunningOutOfMemoryIsAMessage) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer cannot run with few addresses";
  stream::Recorder out = recorder("a.hwtap");
  out.start({.command = Words(3'000'000)});
  out.flush();
  EXPECT_TRUE(refused(run_in_mib(100, {HWTAP, "export", "--csv", scratch_ / "a.hwtap"}), 1,
                      {"not enough memory", "a.hwtap"}));

  const std::string header = scratch_.write("a.h", std::string(4 << 20, ';'));
  EXPECT_TRUE(refused(run_in_mib(100, {HWTAPD, "decode", "--header", header, "--struct", "a", header}), 1,
                      {"not enough memory"}));
}

}  // namespace
}  // namespace hwtap::test
