// Answers a scrape from the segment. It reads nothing else. Any thread may call it.
#pragma once

#include <set>

#include "consumers/model/pattern.hpp"
#include "consumers/render/prometheus/exposition.hpp"
#include "consumers/render/prometheus/extremes.hpp"
#include "consumers/stream/handles/attachment.hpp"

namespace hwtap::prometheus {

class Collector {
 public:
  Collector(stream::Attachment& reader, model::Patterns patterns, std::chrono::nanoseconds window)
      : reader_(&reader), patterns_(std::move(patterns)), window_(window) {}

  // Follows the engine, and takes the fast gauges' new samples. Returns how soon to call it again.
  std::chrono::nanoseconds keep_up();

  std::string scrape();

 private:
  // One metric. From `series` on come its value and any minimum and maximum, or else its named bits.
  struct Item {
    double factor;
    std::size_t series;
    std::vector<unsigned> bits;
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
  void add_health();
  void add_item(hwtap_metric handle, Group& group, std::map<std::string, Extremes>& earlier);
  std::size_t family_for(const shm::Metric& metric);
  void take_samples(Group& group);

  stream::Attachment* reader_;
  std::unique_ptr<stream::Attachment> successor_;
  model::Patterns patterns_;
  std::chrono::nanoseconds window_;
  std::chrono::nanoseconds pause_{};
  std::mutex mutex_;
  std::optional<std::uint64_t> generation_;
  std::uint64_t restarts_ = 0;
  Exposition exposition_;
  std::map<std::string, std::size_t> families_;
  std::set<std::string> names_;
  std::vector<Group> groups_;
  std::map<std::string, Extremes> extremes_;
  std::vector<hwtap_value> values_;
  std::vector<hwtap_status> statuses_;
};

}  // namespace hwtap::prometheus
