// The accelerators' decoders on damaged input. Each buffer is of the exact size, so that ASan sees any
// overrun.
#include <random>

#include "engine/decode/gpu_metrics/shape.hpp"
#include "engine/decode/xrt.hpp"
#include "engine/publish/group_sink.hpp"
#include "engine/sources/gpu/amdgpu/tables.hpp"
#include "tests/support/fpga_tree.hpp"
#include "tests/support/gpu_tables.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::engine {
namespace {

using gpu_metrics::File;
using test::GpuTable;

std::vector<char> damaged(const std::string& good, std::mt19937& random) {
  std::vector<char> bytes(good.begin(),
                          good.end() - (random() % 3 == 0 ? static_cast<long>(random() % good.size()) : 0));
  for (auto changes = random() % 4; changes > 0; --changes) {
    bytes[random() % (random() % 2 == 0 ? bytes.size() : std::min<std::size_t>(bytes.size(), 12))] =
        static_cast<char>(random());
  }
  return bytes;
}

TEST(DeviceTables, NoElementOfADamagedGpuTableLiesOutsideIt) {
  if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << test::data_path("");
  std::mt19937 random(4);
  for (const std::string& revision : GpuTable::revisions()) {
    const std::string good = GpuTable(revision).bytes;
    const File file = revision.starts_with("xcp") ? File::partition : File::device;
    const gpu_metrics::Shape original(file, good);
    ASSERT_EQ(original.cause(), Cause::ok) << revision;
    for (int turn = 0; turn < 300; ++turn) {
      const std::vector<char> bytes = damaged(good, random);
      const std::string_view table(bytes.data(), bytes.size());
      const gpu_metrics::Shape shape(file, table);
      for (const auto& element : shape.elements())
        ASSERT_LE(element.spot.offset + element.spot.bytes, table.size());
      if (original.fits(table)) ASSERT_EQ(shape.elements().size(), original.elements().size());
    }
  }
}

TEST(DeviceTables, ADamagedFpgaSectionGivesNoMoreThanItHolds) {
  std::mt19937 random(4);
  const std::string topology =
      test::mem_topology({{1, true, 1, "0123456789abcdef"}, {6, true, 2, "0123456789abcdef"}});
  const std::string layout = test::ip_layout({{1, std::string(64, 'k')}});
  for (int turn = 0; turn < 2000; ++turn) {
    std::vector<xrt::Bank> banks;
    std::vector<char> bytes = damaged(topology, random);
    xrt::decode_banks({bytes.data(), bytes.size()}, banks);
    ASSERT_LE(banks.size() * 40, bytes.size());
    for (const xrt::Bank& bank : banks) ASSERT_LE(bank.tag.size(), 16);
    bytes = damaged(layout, random);
    ASSERT_LE(xrt::decode_kernels({bytes.data(), bytes.size()}).size() * 80, bytes.size());
    bytes = damaged(turn % 2 == 0 ? "CU[@0x18] : 68 status : 4 name : a" : "0,0,a:a,0x18,0x4,68", random);
    if (const auto unit = xrt::decode_unit({bytes.data(), bytes.size()}))
      ASSERT_LT(unit->name.size(), bytes.size());
  }
}

TEST(DeviceTables, FirmwareThatStopsUpdatingGivesNoValue) {
  if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << test::data_path("");
  const test::Scratch scratch;
  Warnings warnings;
  Publisher publisher({.path = scratch / "segment"}, {}, warnings);
  GroupSink sink("amdgpu", publisher, {std::chrono::seconds(1), {std::chrono::seconds(1)}});
  amdgpu::Tables tables({.live = true});
  auto publish = [&, table = GpuTable("1.6")](std::uint64_t timestamp) mutable {
    const amdgpu::Tables::Content content{table.set("firmware_timestamp", timestamp).bytes};
    return tables.publish({&content, 1}, sink);
  };
  EXPECT_EQ(publish(1), Cause::ok);
  EXPECT_EQ(publish(2), Cause::ok);
  EXPECT_TRUE(test::eventually([&] { return publish(2) == Cause::frozen; }));
  EXPECT_EQ(publish(3), Cause::ok);
}

}  // namespace
}  // namespace hwtap::engine
