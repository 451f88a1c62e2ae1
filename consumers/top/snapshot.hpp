// The segment as the pages want it: by device, with each value looked at once an update, and only if it is
// asked for.
#pragma once

#include "consumers/display/observer.hpp"
#include "consumers/top/figure.hpp"

namespace hwtap::top {

// The metrics that share one value of a label.
struct Device {
  std::string key;  // empty for those that lack the label
  std::vector<hwtap_metric> metrics;
  std::vector<const api::Entry*> entries;
};

inline std::string_view label_of(const api::Entry& entry, std::string_view key) {
  return shm::label_of(entry.metric, key);
}

// Picks metrics by the end of their name, and by the value of any of their labels.
struct Pick {
  Pick(const char* name_end = "", std::string_view label_value = "") : name(name_end), label(label_value) {}

  bool operator()(const api::Entry& entry) const;

  std::string_view name;
  std::string_view label;
};

using History = std::vector<std::optional<double>>;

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
  const display::Observation* first(const Pick& pick = {}) const;
  std::string label(const Pick& pick, std::string_view key) const;
  const std::vector<const display::Observation*>& all() const { return seen_; }

  // Without the metrics that repeat what others count, which a total must leave out.
  View counted_once() const;

  // The sum in each of the last `count` half seconds, oldest first.
  History history(std::initializer_list<Pick> picks, std::size_t count) const;

 private:
  friend class Snapshot;

  bool lacks_a_part(const Pick& pick) const;

  template <class Number, class Fold>
  Figure fold(const Pick& pick, Number number, Fold step) const;

  const api::Attachment* reader_ = nullptr;
  std::vector<hwtap_metric> metrics_;
  std::vector<const display::Observation*> seen_;
};

class Snapshot {
 public:
  explicit Snapshot(api::Attachment& reader) : reader_(reader), observer_(reader) {}

  // Begins an update. All that earlier calls gave is then void.
  void advance();

  // In natural order. With `flags`, only metrics that have one of them.
  const std::vector<Device>& devices(const std::string& pattern, const std::string& key,
                                     std::uint16_t flags = 0);

  View look(const Device& device);
  View look(const std::string& pattern, std::uint16_t flags = 0);

  api::Attachment& reader() { return reader_; }

 private:
  api::Attachment& reader_;
  display::Observer observer_;
  std::uint64_t generation_ = 0;
  std::map<std::tuple<std::string, std::string, std::uint16_t>, std::vector<Device>> listings_;
  std::unordered_map<hwtap_metric, display::Observation> seen_;
};

}  // namespace hwtap::top
