// Turns the segment into metric families. It reads nothing else.
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <set>

#include "consumers/analysis/selection.hpp"
#include "consumers/api/attachment.hpp"
#include "consumers/prometheus/extremes.hpp"

namespace hwtap::prometheus {

using Families = std::vector<::prometheus::MetricFamily>;

class Collector : public ::prometheus::Collectable {
 public:
  Collector(api::Attachment& reader, analysis::Patterns patterns, std::chrono::nanoseconds window)
      : reader_(reader), patterns_(std::move(patterns)), window_(window) {}

  // Follows the engine, and takes the fast gauges' new samples. Returns how soon to call it again.
  std::chrono::nanoseconds keep_up();

  Families Collect() const override;

 private:
  struct Item {
    const shm::Metric* metric;
    std::vector<::prometheus::ClientMetric::Label> labels;
    double factor;
    std::size_t family;  // its minimum's and its maximum's are the next two
    Extremes* extremes = nullptr;
  };

  struct Group {
    std::vector<hwtap_metric> handles;
    std::vector<Item> items;
    std::vector<hwtap_metric> fast_handles;
    std::vector<Extremes*> extremes;
    std::uint64_t cursor = 0;
  };

  void rebuild();
  std::size_t family_for(const shm::Metric& metric, std::map<std::string, std::size_t>& known,
                         std::set<std::string>& taken);
  void take_samples(Group& group) const;
  void add_health(Families& families, const std::array<double, 4>& by_status) const;

  api::Attachment& reader_;
  analysis::Patterns patterns_;
  std::chrono::nanoseconds window_;
  std::chrono::nanoseconds pause_{};
  std::optional<std::uint64_t> generation_;
  std::uint64_t restarts_ = 0;
  Families empty_families_;
  std::map<hwtap_metric, Extremes> extremes_;
  mutable std::mutex mutex_;
  mutable std::vector<Group> groups_;
  mutable std::vector<hwtap_value> values_;
  mutable std::vector<hwtap_status> statuses_;
};

}  // namespace hwtap::prometheus
