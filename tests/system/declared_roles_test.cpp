// The roles that the sources declare on captured machines. RunningEngine checks those of every other test's.
#include "tests/support/declared_roles.hpp"

#include <chrono>
#include <filesystem>
#include <string>

#include "shm/segment_writer.hpp"
#include "tests/support/captures.hpp"

namespace hwtap::test {
namespace {

TEST(DeclaredRoles, OfEachCapturedMachineAreThoseOfItsOlderRecordings) {
  if (!exists(data_path("machines"))) GTEST_SKIP() << "there are no captures in " << data_path("");
  for (const auto& entry : std::filesystem::directory_iterator(data_path("machines"))) {
    if (!entry.path().native().ends_with(".tar.gz")) continue;
    const std::string name = entry.path().stem().stem();
    const Scratch scratch;
    const RunningEngine engine({"--root", unpack(name, scratch)});
    EXPECT_TRUE(declares_the_released_roles(engine.segment())) << name;
  }
}

TEST(DeclaredRoles, TheCheckNoticesAMissingRoleAndAWrongDevice) {
  const auto passes = [](shm::Role role, shm::DeviceKind kind) {
    const Scratch scratch;
    shm::SegmentWriter writer({.path = scratch / "segment", .capacity_bytes = 1 << 20});
    const shm::Metric metric{.name = "net.rx_errors",
                             .labels = {{"device", "eth0"}},
                             .flags = shm::kDisturbance,
                             .role = role,
                             .device = {kind, "device"}};
    writer.add_group({"net.eth0", std::chrono::seconds(1), {metric}, "net"}, 8);
    writer.reveal();
    return static_cast<bool>(declares_the_released_roles(scratch / "segment"));
  };
  EXPECT_TRUE(passes(shm::Role::link_errors, shm::DeviceKind::interface));
  EXPECT_FALSE(passes(shm::Role::none, shm::DeviceKind::interface));
  EXPECT_FALSE(passes(shm::Role::link_errors, shm::DeviceKind::disk));
}

}  // namespace
}  // namespace hwtap::test
