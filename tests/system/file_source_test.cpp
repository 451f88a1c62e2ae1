#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class FileSource : public testing::Test {
 protected:
  RunningEngine& start(const std::string& more = "", const std::string& top = "") {
    return engine_.emplace(Words{"--period", "2ms", "--sources", "file"},
                           top + '\n' + file_section("x", scratch_ / "x", more) +
                               file_section("other", scratch_.write("other", "7\n")));
  }

  void write(const std::string& text) { scratch_.write("x", text); }

  Scratch scratch_;
  std::optional<RunningEngine> engine_;
};

TEST_F(FileSource, FollowsANumberWhateverItBecomes) {
  write("42\n");
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.shows("file.x", 42));
  std::ofstream(scratch_ / "x") << "-5\r\n";
  EXPECT_TRUE(engine.shows("file.x", -5));
  write("0.25");
  EXPECT_TRUE(engine.shows("file.x", 0.25));
  write("18446744073709551615");
  EXPECT_TRUE(
      eventually([&] { return engine.reader().read(engine.reader().find("file.x")).raw == UINT64_MAX; }));
}

TEST_F(FileSource, ABadFileIsUnavailableAndTheRestCarryOn) {
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
  for (const char* bad : {"", "\n", "12abc\n", "1 2\n", "max\n", "99999999999999999999\n"}) {
    write("1.5\n");
    EXPECT_TRUE(engine.shows("file.x", 1.5));
    write(bad);
    EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE)) << bad;
    EXPECT_EQ(engine.next("file.other").value, 7);
  }
  write("3");
  EXPECT_TRUE(engine.shows("file.x", 3));
  scratch_.remove("x");
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(eventually([&] { return engine.value("engine.errors{group=file.x}") > 0; }));
  EXPECT_EQ(engine.value("engine.errors{group=file.other}"), 0);
  EXPECT_THAT(engine.stop(SIGTERM).err, HasSubstr("/x': the file does not exist"));
}

TEST_F(FileSource, AnUnreadableFileIsUnavailable) {
  // Not even root may read this one.
  RunningEngine engine({"--sources", "file"}, file_section("x", "/proc/sys/vm/drop_caches"));
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
}

TEST_F(FileSource, ReadsRowsAsTheyComeAndGo) {
  write("usage_usec 100\r\n\r\nnr_periods\t3\r\nRss:  2 kB\r\nstate running\r\n");
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.shows("file.x{key=usage_usec}", 100));
  EXPECT_EQ(engine.value("file.x{key=nr_periods}"), 3);
  EXPECT_EQ(engine.value("file.x{key=Rss}"), 2048);
  EXPECT_EQ(engine.read("file.x{key=state}").status, HWTAP_UNAVAILABLE);
  write("new 9\nusage_usec 101\nnew 10\n");
  EXPECT_TRUE(engine.shows("file.x{key=new}", 9));
  EXPECT_TRUE(engine.shows("file.x{key=new_2}", 10));
  EXPECT_TRUE(engine.shows("file.x{key=usage_usec}", 101));
  EXPECT_TRUE(engine.turns("file.x{key=nr_periods}", HWTAP_UNAVAILABLE));
}

TEST_F(FileSource, PicksAndScalesOneRowThatComesLate) {
  RunningEngine& engine = start("key = 'usage_usec'\nscale = 1e-6\nunit = 'seconds'\nkind = 'counter'");
  write("user_usec 1\nusage_usec 2500000.5\n");
  EXPECT_TRUE(engine.shows("file.x", 2.5000005));
  EXPECT_EQ(engine.reader().list("file.x*").size(), 1U);
  write("user_usec 1\n");
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
}

TEST_F(FileSource, ACounterRidesOutAWrapAndAGap) {
  write("65530");
  RunningEngine& engine = start("kind = 'counter'\nbits = 16");
  write("4");
  EXPECT_TRUE(engine.shows("file.x", 65540));
  write("");
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
  write("14");
  EXPECT_TRUE(engine.shows("file.x", 65550));
}

TEST_F(FileSource, AKeyTooLongForTheSegmentIsCutAndSpoilsNothing) {
  write("a 1\n" + std::string(5000, 'k') + " 2\n");
  RunningEngine& engine = start();
  EXPECT_EQ(engine.value("file.x{key=a}"), 1);
  EXPECT_EQ(engine.value("file.x{key=k*}"), 2);
  const Description cut = engine.reader().describe(engine.reader().find("file.x{key=k*}"));
  EXPECT_EQ(cut.label_values[0], std::string(4095, 'k'));
}

TEST_F(FileSource, TooManyRowsAreRefused) {
  std::string rows;
  for (int i = 0; i <= 4096; ++i) rows += "k" + std::to_string(i) + " 1\n";
  write(rows);
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.turns("file.x", HWTAP_UNAVAILABLE));
  EXPECT_EQ(engine.reader().list("file.x").size(), 1U);
}

TEST_F(FileSource, APrivateFileStaysOutOfAPublicSegment) {
  write("5");
  chmod((scratch_ / "x").c_str(), 0600);
  EXPECT_TRUE(start("", "readers = 'everyone'").turns("file.x", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(start("public = true", "readers = 'everyone'").shows("file.x", 5));
}

}  // namespace
}  // namespace hwtap::test
