// The source in examples/source/, of which consumers/ knows nothing, through every consumer.
#include <sched.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "shm/segment_reader.hpp"
#include "tests/support/planted_run.hpp"
#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

class AddedSource : public testing::Test {
 protected:
  AddedSource() {
    for (const std::string card : {"acme0", "acme1"}) {
      root_.write("sys/class/acme/" + card + "/rx_bytes", "1000\n");
      root_.write("sys/class/acme/" + card + "/tx_bytes", "2000\n");
      root_.write("sys/class/acme/" + card + "/crc_errors", "5\n");
    }
    engine_.emplace(Words{"--root", root_.path(), "--sources", "acme", "--period", "20ms"}, "", nullptr,
                    RunningEngine::Await::first_reads, HWTAPD_ACME);
  }

  Words hwtap(const char* command) const { return {HWTAP, command, "--segment", engine_->segment()}; }

  // A command during which acme1 counts 37 more errors. It ends once the engine has seen them.
  Words spoil_the_link() const {
    const char* script = R"(echo 42 > "$1.new" && mv "$1.new" "$1" &&
        until "$2" get --segment "$3" --json 'acme.crc_errors{link=acme1}' | grep -q '"value":42,'; do :; done; sleep 0.1)";
    return {
        "--", "sh", "-c", script, "sh", root_ / "sys/class/acme/acme1/crc_errors", HWTAP, engine_->segment()};
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

// No table of older names has this source, so a reader cannot have inferred these.
TEST_F(AddedSource, CarriesItsSourceRoleAndDevice) {
  shm::SegmentReader reader(engine_->segment(), std::nullopt);
  const std::optional<shm::MappedGroup> card = reader.next_group();
  ASSERT_TRUE(card);
  const shm::Metric& errors = card->group.metrics.back();
  EXPECT_EQ(errors.name, "acme.crc_errors");
  EXPECT_EQ(errors.source, "acme");
  EXPECT_EQ(errors.role, shm::Role::link_errors);
  EXPECT_EQ(errors.device, (shm::DeviceLabel{shm::DeviceKind::interface, "link"}));
}

TEST_F(AddedSource, RaisesAFindingThatNamesItsDevice) {
  const Outcome outcome = run(hwtap("run") + Words{"--json", root_ / "run.json"} + spoil_the_link());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  RunReport report = report_of_run(root_ / "run.json", outcome.err);
  report.keep_to_the_written_node();
  EXPECT_THAT(report.findings,
              testing::ElementsAre(AllOf(testing::StartsWith("link_errors [acme1] acme1"), HasSubstr("37"))));
  EXPECT_THAT(outcome.err, HasSubstr("acme1"));
}

TEST_F(AddedSource, IsNoAllClearForTheKernelsInterfaces) {
  EXPECT_THAT(run(hwtap("run") + Words{"--json", "-", "--", "true"}).out,
              HasSubstr("link errors: the source net was off"));
}

TEST_F(AddedSource, KeepsItsDeviceInAComparison) {
  ASSERT_EQ(run(hwtap("run") + Words{"--json", root_ / "good.json", "--", "sleep", "0.05"}).status, 0);
  ASSERT_EQ(run(hwtap("run") + Words{"--json", root_ / "bad.json"} + spoil_the_link()).status, 0);
  const Outcome compared = run({HWTAP, "compare", "--json", root_ / "good.json", root_ / "bad.json"});
  EXPECT_EQ(nlohmann::json::parse(compared.out).at("differences").at(0).at("device"), "acme1");
}

TEST_F(AddedSource, IsInTheReportOfARecording) {
  ASSERT_EQ(run(hwtap("record") + Words{"-o", root_ / "run.hwtap"} + spoil_the_link()).status, 0);
  ASSERT_EQ(run({HWTAP, "report", root_ / "run.hwtap", "-o", root_ / "page.html"}).status, 0);
  EXPECT_THAT(contents(root_ / "page.html"), AllOf(HasSubstr("acme.crc_errors"), HasSubstr("acme1")));
}

TEST_F(AddedSource, IsInTop) {
  EXPECT_THAT(run(hwtap("top") + Words{"--once"}).out, AllOf(HasSubstr("acme0"), HasSubstr("acme1")));
}

TEST_F(AddedSource, IsServedToPrometheus) {
  if (!enter_namespaces(CLONE_NEWNET)) GTEST_SKIP() << "it takes a network namespace";
  ASSERT_EQ(run({"ip", "link", "set", "lo", "up"}).status, 0);
  Process server(hwtap("serve"));
  ASSERT_EQ(server.line(), "Serving http://127.0.0.1:9747/metrics");
  root_.write("sys/class/acme/acme1/crc_errors", "42\n");
  std::string scraped;
  EXPECT_TRUE(eventually([&] {
    scraped = run({"curl", "-s", "--noproxy", "*", "--max-time", "20", "http://127.0.0.1:9747/metrics"}).out;
    return scraped.find("\nhwtap_acme_crc_errors_total{link=\"acme1\"} 42\n") != std::string::npos;
  })) << scraped;
}

TEST(AddedSourcePage, QuotesTheExampleAsItIs) {
  const std::string example = contents(SOURCE_DIR "/examples/source/acme.cpp");
  const std::string page = contents(SOURCE_DIR "/docs/adding-a-source.md");
  const std::string fence = "```cpp\n";
  const std::size_t end = page.find("### Try it");
  int quotations = 0;
  for (std::size_t at = page.find(fence); at < end; at = page.find(fence, at), ++quotations) {
    at += fence.size();
    EXPECT_THAT(example, HasSubstr(page.substr(at, page.find("```", at) - at)));
  }
  EXPECT_EQ(quotations, 3);
}

}  // namespace
}  // namespace hwtap::test
