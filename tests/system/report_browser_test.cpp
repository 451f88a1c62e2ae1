// The page of hwtap report as a browser shows it. Each script runs in the page, and returns what it saw.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/browser.hpp"
#include "tests/support/slow_request.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;

class ReportInABrowser : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_CHROMIUM();
    ASSERT_EQ(run({HWTAP, "report", record_slow_requests(scratch_, "<b>gzip"), "-o", scratch_ / "page.html"})
                  .status,
              0);
  }

  json seen(const std::string& script, int width = 900, const Words& options = {}) const {
    return seen_in_page(scratch_, scratch_ / "page.html", script, width, options);
  }

  Scratch scratch_;
};

TEST_F(ReportInABrowser, OpensWithTheWorstRequestsAndChoosingOneShowsItsCpu) {
  EXPECT_EQ(seen(R"(
    const shown = () => all(".worst").filter((one) => one.open).map((one) => texts(".timeline > span", one));
    const [first, second] = all(".worst summary");
    const before = shown();
    first.click();
    second.click();
    const lane = all(".worst .lane")[0];
    const [bar, whole] = [lane.firstChild, lane].map((one) => one.style.left + " " + one.style.width);
    return [texts("h2")[0], texts(".worst summary"), before, shown(), bar, all(".bars .marked").filter((one) => one.offsetHeight).length];)"),
            json::parse(R"json(["Slow marks",
      ["8.00 ms at 0.200000 s: preempted by '<b>gzip' (pid 9)", "5.00 ms at 0.300000 s: the interrupt 'eth0'"],
      [["preempted by '<b>gzip' (pid 9), 6.00 ms", "its own code, 2.00 ms", "CPU 3: '<b>gzip' (pid 9), 6.00 ms", "CPU 3: 'server' (pid 7), 2.00 ms"]],
      [["the interrupt 'eth0', 4.00 ms", "its own code, 1.00 ms", "CPU 3: 'server' (pid 7), 5.00 ms", "CPU 3: the interrupt 'eth0', 4.00 ms"]],
      "12.5% 75%", 2])json"));
}

TEST_F(ReportInABrowser, HoveringReadsEveryChartAndWholeRunUndoesEveryZoom) {
  EXPECT_EQ(
      seen(R"(
    const [box, graph] = [...drawn][1];
    const ranges = () => JSON.stringify([...drawn.values()].map((one) => [one.xAxisRange(), one.yAxisRange()]));
    const drag = (x, y) => ["mousedown", "mousemove", "mouseup"].forEach((type, i) => mouse(box, type, 200 + (i && x), 20 + (i && y)));
    mouse(box, "mousemove", graph.toDomXCoord(0.125), 40);
    const readings = [document.getElementById("time").textContent.slice(0, 7), ...texts(".legend span").map((one) => one.replace(/w{255}/, "").split(" from")[0])];
    const start = ranges();
    const undone = [[200, 0], [0, 60]].map(([x, y]) => {
      drag(x, y);
      const zoomed = ranges();
      document.getElementById("whole").click();
      return zoomed !== start && ranges() === start;
    });
    return [readings, undone];)"),
      json::parse(
          R"([["at 0.12", "request outside", " inside", "{cpu=2,mode=user} 50 %", "{cpu=3,mode=user} 50 %", "{name=} 7.451 GiB"], [true, true]])"));
}

TEST_F(ReportInABrowser, TheFilterTakesPatterns) {
  EXPECT_EQ(seen(R"(
    const filter = document.getElementById("filter");
    return ["cpu.*", "cpu.time{cpu=3}", "'cpu.t?me{ cpu=[!3], mode=\"user\" }'", "{mode=u*}", "*.time{cpu=3} t.*", "STILL", "cpu.tim{}", "*{cpu=\"*\"}"].map((text) => {
      filter.value = text;
      filter.dispatchEvent(new Event("input"));
      return texts(".legend span").slice(2).map((one) => one.slice(1, 6)).join();
    });)"),
            json({"cpu=2,cpu=3", "cpu=3", "cpu=2", "cpu=2,cpu=3", "cpu=3,name=", "name=", "", ""}));
}

TEST_F(ReportInABrowser, FitsAPhoneAndLetsASwipeScroll) {
  EXPECT_EQ(seen(R"(
    for (const one of all("details")) one.open = true;
    const fewestLabels = () => Math.min(...[...drawn.keys()].flatMap((box, i) =>
      (i ? ["x", "y"] : ["x"]).map((axis) => new Set(texts(`.dygraph-axis-label-${axis}`, box)).size)));
    const labels = [whole, [0.1234561, 0.1234567], [0.11, 0.19]].map((range) => (show(range), fewestLabels() >= 2));
    const canvas = all("canvas").pop();
    const touches = [new Touch({ identifier: 1, target: canvas })];
    const passes = ["touchstart", "touchmove"].every((type) => canvas.dispatchEvent(new TouchEvent(type, { touches, cancelable: true, bubbles: true })));
    const page = document.documentElement;
    return [page.scrollWidth <= page.clientWidth, Math.min(...all("td:first-child").map((one) => one.offsetWidth)) >= 150, labels, passes];)",
                 400),
            json({true, true, {true, true, true}, true}));
}

TEST_F(ReportInABrowser, FollowsDarkModeAndPrintsWholeAndLight) {
  EXPECT_EQ(seen(R"(
    const isDark = () => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 50;
    const onScreen = isDark();
    undraw([...drawn.keys()][2]);
    window.dispatchEvent(new Event("beforeprint"));
    const onPaper = [isDark(), all("details").filter((one) => !one.open).length, all(".chart").every((one) => one.querySelector("canvas")?.offsetWidth <= 660)];
    window.dispatchEvent(new Event("afterprint"));
    return [onScreen, onPaper, isDark(), all("details[open]").length];)",
                 900, {"--blink-settings=preferredColorScheme=0"}),
            json({true, {false, 0, true}, true, 1}));
}

}  // namespace
}  // namespace hwtap::test
