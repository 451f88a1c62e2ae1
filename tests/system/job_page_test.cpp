// The page of a job as a browser shows it. Each script runs in the page, and returns what it saw.
#include <gmock/gmock.h>

#include "tests/support/browser.hpp"
#include "tests/support/simulated_job.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;

class JobPage : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_CHROMIUM(); }

  // A place on the heat map is given by its row of `rows`, and by its share of the job's time.
  json seen(const std::string& script, int width = 900) const {
    const Outcome report = run({HWTAP, "report", scratch_ / "job", "-o", scratch_ / "page.html"});
    EXPECT_EQ(report.status, 0) << report.err;
    return seen_in_page(scratch_, scratch_ / "page.html", R"(
      const map = document.getElementById("heat-map");
      const placeOf = (row, rows, share) => [72 + share * (map.clientWidth - 88), 8 + (row + 0.4) * (map.height - 44) / rows];
      const tip = (...place) => (mouse(map.parentNode, "mousemove", ...placeOf(...place)), texts("#heat-tip")[0]);
      const pixel = (x, y) => [...map.getContext("2d").getImageData(x, y, 1, 1).data];
      const column = (heading) => texts(`#ranks td:nth-child(${texts("#ranks th").indexOf(heading) + 1})`);
      const sortBy = (heading) => all("#ranks button").find((one) => one.textContent === heading).click();
    )" + script,
                        width);
  }

  Scratch scratch_;
};

TEST_F(JobPage, OpensWithTheVerdictAndMapsEachRankByTheWallClock) {
  const auto share = [](std::uint32_t rank, int ms) { return rank == 3 && ms >= 1000 ? 1 : 0.2; };
  SimulatedNode{.host = "<b>a", .share_outside_mpi = share}.record(scratch_, "job/a.hwtap");
  SimulatedNode{.host = "b", .first_rank = 2, .late_ms = 500, .share_outside_mpi = share}.record(
      scratch_, "job/b.hwtap");
  EXPECT_EQ(seen(R"(
    const tips = [tip(0, 4, 0.05), tip(3, 4, 0.05), tip(3, 4, 0.55), tip(3, 4, 0.65), tip(0, 4, 0.95).endsWith("no value")];
    const colours = [pixel(...placeOf(3, 4, 0.65)), pixel(...placeOf(0, 4, 0.95))[3] < 255];
    const layer = document.getElementById("heat-layer");
    layer.value = 2;
    layer.dispatchEvent(new Event("change"));
    map.dispatchEvent(new Event("blur"));
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) map.dispatchEvent(new KeyboardEvent("keydown", { key }));
    return [document.querySelector("h1 + *").textContent, tips.map((one, i) => i == 1 ? one.endsWith("no value") : one), colours,
            texts("#heat-tip")[0], texts("#heat-most")[0], all("b").length, texts("h2").filter((one) => one === "Ranks").length];)"),
            json({"Verdict",
                  {"rank 0 on <b>a\n0 to 0.25 s\n20 % outside MPI", true,
                   "rank 3 on b\n1.25 to 1.5 s\n20 % outside MPI",
                   "rank 3 on b\n1.5 to 1.75 s\n100 % outside MPI", true},
                  {{0x4a, 0x15, 0x50, 255}, true},
                  "rank 1 on <b>a\n0.25 to 0.5 s\n102 MiB resident",
                  "108 MiB",
                  0,
                  1}));
}

TEST_F(JobPage, SortsRanksByNumberAndGivesEachNodeOneColour) {
  // Ranks 0, 1, 2 and so on compute for 0.2 s, 0.4 s, and from rank 4 on for 1 s or more.
  record_job(scratch_, "job", 3, {.ranks = 4, .share_outside_mpi = [](std::uint32_t rank, int) {
                                    return 0.1 * (rank % 10 + 1);
                                  }});
  EXPECT_EQ(seen(R"(
    const sorted = (heading) => (sortBy(heading), column("Rank").join());
    const orders = [sorted("Computing"), column("Computing")[0], column("MPI")[11], sorted("Computing"), sorted("Rank")];
    const colours = [0, 1, 2].map((node) => [
      getComputedStyle(all("#ranks .node")[4 * node], "::before").backgroundColor,
      getComputedStyle(all(".chart .legend span")[node]).color,
      `rgb(${pixel(66, placeOf(4 * node, 12, 0)[1]).slice(0, 3).join(", ")})`]);
    const page = document.documentElement;
    return [orders, colours.map((three) => new Set(three).size), new Set(colours.flat()).size, column("Peak memory")[0],
            column("CPU time")[0], texts(".unit")[0], page.scrollWidth <= page.clientWidth];)",
                 400),
            json({{"9,8,7,6,5,4,3,2,1,11,0,10", "2.00 s", "1.80 s", "0,10,1,11,2,3,4,5,6,7,8,9",
                   "0,1,2,3,4,5,6,7,8,9,10,11"},
                  {1, 1, 1},
                  3,
                  "108 MiB",
                  "2.00 s",
                  "packets per second",
                  true}));
}

TEST_F(JobPage, OfAKilledJobSaysWhereEachRankWasAndDrawsNothingAfterItsEnd) {
  record_job(scratch_, "job", 1, {.killed_rank = 1, .killed_ms = 1000});
  EXPECT_EQ(seen(R"(return [column("Ending"), column("After"), column("Was in"),
                            [0, 1].map((rank) => tip(rank, 2, 0.8).split("\n")[2])];)"),
            json::parse(R"([["last seen", "killed by signal 9"], ["2.00 s", "1.00 s"],
                            ["outside MPI", "MPI_Recv for 100 ms"], ["50 % outside MPI", "no value"]])"));
}

TEST_F(JobPage, OfManyRanksKeepsTheOneSlowRankInTheMapAndTheTable) {
  // The 300 nodes make 150 rows, of which the one at place 100 has ranks 12,800 to 12,927.
  record_job(scratch_, "job", 300,
             {.ranks = 64, .length_ms = 250, .share_outside_mpi = [](std::uint32_t rank, int) {
                return rank == 12'900 ? 0.96 : 0.4;
              }});
  EXPECT_EQ(seen(R"(
    return [tip(100, 150, 0.5), tip(50, 150, 0.5).includes("most: 40 %"), column("Rank")[0], column("Findings")[0], column("Rank").length < 2048,
            texts(".caveat").some((one) => one.startsWith(`These are ${column("Rank").length} of the 19200 ranks`))];)"),
            json({"128 ranks, 12800 to 12927, on 2 nodes, n200 to n201\n0 to 0.25 s\n"
                  "most: 96 % outside MPI, rank 12900\nleast: 40 %",
                  true, "12900", "imbalance", true, true}));
}

TEST_F(JobPage, OfTheFirstReleasesRecordingsHasOnlyWhatTheyMeasured) {
  record_job(scratch_, "job", 2,
             {.tells_states = false, .share_outside_mpi = [](std::uint32_t, int) { return 0.75; }});
  EXPECT_EQ(
      seen(R"(return [map === null, texts("#ranks th"), texts("#ranks tr:last-child td"), drawn.size];)"),
      json::parse(R"([true, ["Rank", "Node", "CPUs", "Outside MPI", "MPI", "Findings"],
                            ["3", "n1", "1", "1.50 s", "500 ms", ""], 1])"));
}

}  // namespace
}  // namespace hwtap::test
