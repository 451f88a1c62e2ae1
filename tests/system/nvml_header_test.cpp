// Our declarations of NVML against NVIDIA's headers, which scripts/install-deps takes from conda-forge.
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

struct NvmlRelease {
  const char* package;  // the version of cuda-nvml-dev
  int driver_major;     // these two are of the driver that was released with it
  int driver_minor;
};

class NvmlHeader : public testing::TestWithParam<NvmlRelease> {
 protected:
  void SetUp() override {
    if (!exists(header()))
      GTEST_SKIP() << header() << " is not there; scripts/install-deps test gets it, with micromamba";
  }

  static std::string directory() { return std::string(SOURCE_DIR "/build/peers/nvml-") + GetParam().package; }
  static std::string header() { return directory() + "/nvml.h"; }

  static Outcome compile(int driver_major, int driver_minor) {
    return run({"c++", "-std=c++20", "-fsyntax-only", "-Werror=switch", "-Wno-deprecated-declarations", "-I",
                SOURCE_DIR, "-isystem", directory(), "-DDRIVER_MAJOR=" + std::to_string(driver_major),
                "-DDRIVER_MINOR=" + std::to_string(driver_minor), "-x", "c++",
                std::string(SOURCE_DIR) + "/tests/nvml/declarations.hpp"});
  }
};

TEST_P(NvmlHeader, AgreesWithEachOfOurDeclarationsForItsOwnDriverOnly) {
  const Outcome outcome = compile(GetParam().driver_major, GetParam().driver_minor);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const int other_driver = GetParam().driver_major == 575 ? 590 : 575;
  EXPECT_THAT(compile(other_driver, 0).err, HasSubstr("Slowdown::sw_thermal"));
}

// The slowdown fields are absent from the first, and have other ids in the third than in the second.
INSTANTIATE_TEST_SUITE_P(Releases, NvmlHeader,
                         testing::Values(NvmlRelease{"12.8.90", 570, 124}, NvmlRelease{"12.9.79", 575, 57},
                                         NvmlRelease{"13.2.51", 595, 45}),
                         [](const auto& release) {
                           return "Driver" + std::to_string(release.param.driver_major);
                         });

}  // namespace
}  // namespace hwtap::test
