// The segment as the pages want it: by device, with each value looked at once an update, and only if it is
// asked for.
#pragma once

#include "consumers/stream/handles/observer.hpp"
#include "consumers/tools/top/figure.hpp"

namespace hwtap::top {

// The metrics of one device, or of one part of it.
struct Device {
  std::string key;  // empty for those that lack the label
  std::vector<hwtap_metric> metrics;
  std::vector<const stream::Entry*> entries;
};

inline std::string_view label_of(const stream::Entry& entry, std::string_view key) {
  return shm::label_of(entry.metric, key);
}

using shm::DeviceKind;
using shm::Role;
using stream::History;

// Picks metrics by their role. A vendor's own page picks by the end of a name, and an empty one picks all.
struct Pick {
  Pick(const char* name_end = "") : name(name_end) {}
  Pick(Role wanted) : role(wanted) {}

  bool operator()(const stream::Entry& entry) const {
    return role == Role::none ? entry.metric.name.ends_with(name) : entry.metric.role == role;
  }

  std::string_view name;
  Role role = Role::none;
};

// Which metrics a part of a page is drawn from. A function's address is the key of its listing.
using Choice = bool (*)(const shm::Metric&);

template <DeviceKind kind, Role... roles>
bool with_role(const shm::Metric& metric) {
  return metric.device.kind == kind && ((metric.role == roles) || ...);
}

template <std::uint16_t flag>
bool flagged(const shm::Metric& metric) {
  return (metric.flags & flag) != 0;
}

// A device's values in this update. Metrics that have gone count for nothing.
class View {
 public:
  // Of a gauge its value, and of a counter its rate.
  Figure sum(const Pick& pick) const;
  Figure mean(const Pick& pick) const;
  Figure highest(const Pick& pick) const;
  Figure total(const Pick& pick) const;  // of a counter too, its value
  Figure ratio(const Pick& pick) const;  // the mean, over each counter's divisor

  // Null if there is none that has not gone.
  const stream::Observation* first(const Pick& pick = {}) const;
  std::string label(const Pick& pick, std::string_view key) const;
  const std::vector<const stream::Observation*>& all() const { return seen_; }

  // Only those for which this holds.
  View only(const stream::Attachment::Filter& filter) const;

  // The sum in each of the last `count` half seconds, oldest first.
  History history(std::initializer_list<Pick> picks, std::size_t count) const;

 private:
  friend class Snapshot;

  bool lacks_a_part(const Pick& pick) const;

  template <class Number, class Fold>
  Figure fold(const Pick& pick, Number number, Fold step) const;

  const stream::Observer* observer_ = nullptr;
  std::vector<hwtap_metric> metrics_;
  std::vector<const stream::Observation*> seen_;
};

class Snapshot {
 public:
  explicit Snapshot(stream::Attachment& reader) : reader_(reader), observer_(reader) {}

  // Begins an update. All that earlier calls gave is then void.
  void advance();

  // In natural order, by the value of the label `key`.
  const std::vector<Device>& devices(const std::string& pattern, const std::string& key) {
    return listing(pattern, key, nullptr);
  }

  // In natural order, by the device that each metric declares: "eth0", "mlx5_0/1".
  const std::vector<Device>& devices(Choice choice) { return listing("*", std::nullopt, choice); }

  View look(const Device& device);
  View look(const std::string& pattern, Choice choice = nullptr);
  View look(Choice choice) { return look("*", choice); }

  stream::Attachment& reader() { return reader_; }

 private:
  using Key = std::optional<std::string>;

  const std::vector<Device>& listing(const std::string& pattern, const Key& key, Choice choice);

  stream::Attachment& reader_;
  stream::Observer observer_;
  std::uint64_t generation_ = 0;
  std::map<std::tuple<std::string, Key, std::uintptr_t>, std::vector<Device>> listings_;
  std::unordered_map<hwtap_metric, stream::Observation> seen_;
};

}  // namespace hwtap::top
