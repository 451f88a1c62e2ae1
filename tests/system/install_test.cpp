// What `cmake --install` gives a user.
#include <sstream>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    if (SANITIZED) GTEST_SKIP() << "a sanitized library is not one to install";
    ASSERT_EQ(run({"cmake", "--install", BUILD_DIR, "--prefix", prefix_.path()}).status, 0);
  }

  Scratch prefix_;
  std::string library_ = prefix_ / LIBRARY_DIR "/libhwtap.so";
};

TEST_F(Installed, TheReadmesProgramReadsThisMachinesCounters) {
  const std::string source = SOURCE_DIR "/examples/read.c";
  EXPECT_THAT(contents(SOURCE_DIR "/README.md"), HasSubstr(contents(source)));
  const Outcome built = run({"cc", "-Wall", "-Wextra", "-Werror", source, "-I" + prefix_ / "include",
                             library_, "-Wl,-rpath," + prefix_ / LIBRARY_DIR, "-o", prefix_ / "read"});
  ASSERT_EQ(built.status, 0) << built.err;
  const auto switches = [] {
    const std::string stat = contents("/proc/stat");
    return std::stod(stat.substr(stat.find("\nctxt ") + 6));
  };
  const double before = switches();
  const RunningEngine engine({"--sources", "cpu"});
  const double read = std::stod(run({"env", "HWTAP_SEGMENT=" + engine.segment(), prefix_ / "read"}).out);
  EXPECT_GE(read, before);
  EXPECT_LE(read, switches());
}

TEST_F(Installed, HwtapFindsItsEngine) {
  EXPECT_THAT(run({prefix_ / "bin/hwtap", "get", "memory.MemTotal", "--sources", "memory"}).out,
              HasSubstr("iB"));
}

TEST_F(Installed, TheLibraryBringsNothingElseIntoAProgram) {
  EXPECT_THAT(run({"readelf", "-d", library_}).out, AllOf(HasSubstr("libc.so"), Not(HasSubstr("libstdc++"))));
  std::istringstream symbols(run({"nm", "-D", "--defined-only", "--format=just-symbols", library_}).out);
  int count = 0;
  for (std::string symbol; symbols >> symbol; ++count)
    EXPECT_TRUE(symbol.starts_with("hwtap_") || symbol == "HWTAP_1") << symbol;
  EXPECT_GT(count, 1);
}

}  // namespace
}  // namespace hwtap::test
