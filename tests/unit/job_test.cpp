#include <gmock/gmock.h>

#include "consumers/mpi/helper/gpus.hpp"
#include "consumers/render/prometheus/extremes.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {
namespace {

std::string addresses(const mpi::Gpus& gpus) {
  std::string text;
  for (const mpi::Gpu& gpu : gpus) text += gpu.pci + ' ';
  return text;
}

TEST(RanksGpus, AreChosenAsCudaChoosesThem) {
  const mpi::Gpus seen{{"aa11", "a"}, {"bb22", "b"}, {"cc33", "c"}};
  for (const auto& [variable, expected] : std::map<std::string, std::string>{
           {"2, 0", "c a "}, {"GPU-BB", "b "}, {"", ""}, {"1,-1,2", "b "}, {"7,0", ""}, {"NoDevFiles", ""}}) {
    EXPECT_EQ(addresses(mpi::chosen_by(variable.c_str(), seen)), expected) << variable;
  }
  EXPECT_EQ(addresses(mpi::chosen_by(nullptr, seen)), "a b c ");
}

TEST(RanksGpus, OnAmdAreInTheDriversOrderAndNotTheBuss) {
  const Scratch nodes;
  nodes.write("0/properties", "cpu_cores_count 64\nsimd_count 0\n");
  nodes.write("1/properties", "simd_count 440\nlocation_id 49408\ndomain 0\n");
  nodes.write("2/properties", "");
  nodes.write("3/properties", "simd_count 440\nlocation_id 769\ndomain 1\n");
  EXPECT_EQ(addresses(mpi::amd_gpus_seen(nodes.path()).value_or(mpi::Gpus())), "0000:c1:00.0 0001:03:00.0 ");
}

TEST(Extremes, KeepASpikeForTheWholeWindowAndThenLetItGo) {
  for (std::int64_t spike = 1000; spike < 1200; spike += 7) {
    prometheus::Extremes extremes(1200);
    extremes.add(spike, 99);
    for (std::int64_t now = spike + 1; now <= spike + 1400; ++now) {
      extremes.add(now, 5);
      if (now <= spike + 1200 || now > spike + 1320)
        ASSERT_EQ(extremes.around(now, 5), std::pair(5.0, now <= spike + 1200 ? 99.0 : 5.0));
    }
  }
}

}  // namespace
}  // namespace hwtap::test
