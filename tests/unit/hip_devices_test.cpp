#include <gmock/gmock.h>

#include "consumers/mpi/helper/gpus.hpp"

namespace hwtap::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): the test has one thread
std::string gpus_of_hip_under(const std::map<std::string, std::string>& variables) {
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"})
    unsetenv(name);
  for (const auto& [name, text] : variables) setenv(name.c_str(), text.c_str(), 1);
  std::string chosen;
  for (const mpi::Gpu& gpu : mpi::chosen_by_hip({{"aa11", "a"}, {"bb22", "b"}, {"cc33", "c"}, {"dd44", "d"}}))
    chosen += gpu.pci;
  for (const auto& [name, text] : variables) unsetenv(name.c_str());
  return chosen;
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(RanksGpus, UnderHipAreNarrowedFromThoseThatRocrLeft) {
  const std::string rocr = "ROCR_VISIBLE_DEVICES";
  const std::string hip = "HIP_VISIBLE_DEVICES";
  const std::string cuda = "CUDA_VISIBLE_DEVICES";
  EXPECT_EQ(gpus_of_hip_under({{rocr, "3,2"}}), "dc");
  EXPECT_EQ(gpus_of_hip_under({{hip, "1"}}), "b");
  EXPECT_EQ(gpus_of_hip_under({{rocr, "3,2"}, {hip, "1"}}), "c");
  EXPECT_EQ(gpus_of_hip_under({{rocr, "3,2"}, {cuda, "0"}}), "d");
  EXPECT_EQ(gpus_of_hip_under({{rocr, "3,2"}, {hip, "1"}, {cuda, "0"}}), "c");
  EXPECT_EQ(gpus_of_hip_under({{rocr, "3,2"}, {hip, "3"}}), "");
  EXPECT_EQ(gpus_of_hip_under({{rocr, "GPU-bb22,GPU-dd44"}, {hip, "GPU-dd"}}), "d");
  EXPECT_EQ(gpus_of_hip_under({{hip, ""}, {cuda, "0"}}), "");
  EXPECT_EQ(gpus_of_hip_under({{"GPU_DEVICE_ORDINAL", "1"}}), "abcd");
}

}  // namespace
}  // namespace hwtap::test
