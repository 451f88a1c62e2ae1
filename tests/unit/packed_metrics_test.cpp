#include "engine/publish/packed_metrics.hpp"

#include <gtest/gtest.h>

#include <tuple>

namespace hwtap::engine {
namespace {

auto members_of(const shm::Metric& one) {
  return std::tie(one.name, one.labels, one.kind, one.unit, one.scale, one.flags, one.help, one.bit_names,
                  one.divisor, one.role, one.device.kind, one.device.key, one.source);
}

TEST(PackedMetrics, ComeBackAsTheyWereWhicheverMemberTellsThemApart) {
  std::vector<Field> fields;
  const auto next = [&]() -> shm::Metric& {
    const std::string cpu = std::to_string(fields.size());
    return fields.emplace_back(Field{{.name = "a.b", .labels = {{"cpu", cpu}, {"mode", ""}}}}).metric;
  };
  // Twice, so that forms are found again, and with more forms of one name than are searched.
  for (int round = 0; round < 2; ++round) {
    next();
    next().name = "a.c";
    next().labels.clear();
    next().labels[1] = {"state", std::string("C\0"
                                             "6",
                                             3)};
    next().kind = Kind::counter;
    next().unit = "bytes";
    next().scale = 1024;
    next().flags = shm::kRepeated;
    next().bit_names = {"hot"};
    next().divisor = 0;
    next().role = Role::cpu_idle;
    next().device.kind = DeviceKind::cpu;
    next().device.key = "cpu";
    next().source = "a";
    for (int help = 0; help < 20; ++help) next().help = std::to_string(help);
  }
  const PackedMetrics packed(fields);
  const std::vector<shm::Metric> unpacked = packed.unpacked();
  ASSERT_EQ(unpacked.size(), fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    EXPECT_TRUE(members_of(unpacked[i]) == members_of(fields[i].metric)) << i;
    EXPECT_EQ(packed.form(i).scale, fields[i].metric.scale) << i;
  }
}

TEST(PackedMetrics, ThatDifferOnlyInTheirLabelsValuesShareAForm) {
  const std::vector<Field> fields{{{.name = "a.b", .labels = {{"cpu", "0"}}}},
                                  {{.name = "a.c", .labels = {{"cpu", "0"}}}},
                                  {{.name = "a.b", .labels = {{"cpu", "1"}}}}};
  const PackedMetrics packed(fields);
  EXPECT_EQ(&packed.form(0), &packed.form(2));
}

}  // namespace
}  // namespace hwtap::engine
