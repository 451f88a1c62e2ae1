// /proc/diskstats: major, minor, name, then 11, 15 or 17 numbers. A sector is 512 bytes on every device.
#include <fnmatch.h>

#include <algorithm>

#include "engine/sources/rows.hpp"

namespace hwtap::engine {
namespace {

// Times are 32 bits of milliseconds on every kernel. Counts are as wide as the kernel's long.
constexpr std::array<Column, 17> kDiskColumns{{
    {"reads", "Reads completed", "", 1, 0, kMayWrap32},
    {"reads_merged", "Reads merged with a neighbour", "", 1, 0, kMayWrap32},
    {"read_bytes", "Bytes read", "bytes", 512, shm::kHeadline, kMayWrap32},
    {"read_time", "Time that reads took, summed", "seconds", 1e-3, 0, kMayWrap32},
    {"writes", "Writes completed", "", 1, 0, kMayWrap32},
    {"writes_merged", "Writes merged with a neighbour", "", 1, 0, kMayWrap32},
    {"write_bytes", "Bytes written", "bytes", 512, shm::kHeadline, kMayWrap32},
    {"write_time", "Time that writes took, summed", "seconds", 1e-3, 0, kMayWrap32},
    {"in_flight", "Requests in progress", "", 1, 0, {}, Kind::gauge},
    {"io_time", "Time with a request in progress", "seconds", 1e-3, 0, kMayWrap32},
    {"io_time_weighted", "Time that all requests took, summed", "seconds", 1e-3, 0, kMayWrap32},
    {"discards", "Discards completed", "", 1, 0, kMayWrap32},
    {"discards_merged", "Discards merged with a neighbour", "", 1, 0, kMayWrap32},
    {"discard_bytes", "Bytes discarded", "bytes", 512, 0, kMayWrap32},
    {"discard_time", "Time that discards took, summed", "seconds", 1e-3, 0, kMayWrap32},
    {"flushes", "Flushes completed", "", 1, 0, kMayWrap32},
    {"flush_time", "Time that flushes took, summed", "seconds", 1e-3, 0, kMayWrap32},
}};

// Partitions and stacked devices repeat their disks' traffic, and the rest are no hardware.
bool is_whole_disk(const std::string& name) {
  constexpr std::array kOthers{"loop*", "ram*", "zram*",         "nbd*",
                               "dm-*",  "md*",  "*[0-9]p[0-9]*", "*d[a-z]*[0-9]"};
  return std::ranges::none_of(kOthers, [&](const char* glob) { return fnmatch(glob, name.c_str(), 0) == 0; });
}

class DiskTable : public Table {
 public:
  DiskTable(const Path& path, const Survey& survey) : Table(path), filter_(survey.filter()) {}

 private:
  std::string_view key_of(std::string_view line) const override {
    const bool numbered = take_unsigned(line).ok() && take_unsigned(line).ok();
    return numbered ? take_word(line) : std::string_view();
  }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) override {
    if (!filter_.wants({key})) return RowPlan{};
    const std::size_t found = count_words(numbers);
    const std::size_t columns = found == 11 || found == 15 ? found : kDiskColumns.size();
    return plan_device("disk", key, std::span(kDiskColumns).first(columns), is_whole_disk(key));
  }

  std::uint64_t identity_of(const std::string& /*key*/, std::string_view lead) override {
    const std::uint64_t major_number = take_unsigned(lead).raw;
    return major_number << 32 | take_unsigned(lead).raw;
  }

  Filter filter_;
};

}  // namespace

void discover_disk(Survey& survey) { plan_table<DiskTable>(survey, "disk", "proc/diskstats"); }

}  // namespace hwtap::engine
