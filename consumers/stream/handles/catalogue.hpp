// Every metric that a reader has ever seen, by handle, identity and name.
#pragma once

#include <hwtap/hwtap.h>

#include <deque>
#include <map>
#include <unordered_map>

#include "consumers/model/pattern.hpp"
#include "consumers/stream/sink.hpp"

namespace hwtap::stream {

// A metric as one engine declared it. It never changes, so callers may keep pointers into it.
struct Entry {
  shm::Metric metric;
  std::string full_name;
  std::string group;
  std::chrono::nanoseconds period{};
  bool rests = false;  // its group has that period only until a reader asks for it
  std::uint32_t history = 0;
  hwtap_metric divisor = 0;
  std::vector<const char*> label_keys;
  std::vector<const char*> label_values;
  std::vector<const char*> bit_names;
};

// Why a pattern matched nothing: a cause, or else advice.
struct Miss {
  std::string pattern;
  std::string cause;
  std::string advice;

  std::string text() const;
};

class Catalogue {
 public:
  // Gives each metric its old handle if it had one, and returns the handles in the group's order.
  std::vector<hwtap_metric> add(const shm::Group& group, std::uint32_t history);

  // Until it is added again, a metric keeps its handle and matches no pattern.
  void withdraw_all();

  hwtap_metric size() const { return static_cast<hwtap_metric>(handles_.size()); }
  const Entry& at(hwtap_metric handle) const;

  // The metrics that match, in the order of their first appearance.
  std::vector<hwtap_metric> match(const Pattern& pattern) const;

  // The metric with exactly the pattern's name and labels, or 0.
  hwtap_metric exact(const Pattern& pattern) const;

  // What to tell someone whose pattern matched nothing.
  Miss explain_miss(const Pattern& pattern, const std::vector<shm::Source>& sources) const;

 private:
  struct Handle {
    const Entry* entry = nullptr;
    bool present = false;
  };

  std::deque<Entry> entries_;
  std::vector<Handle> handles_;
  std::unordered_map<std::string, hwtap_metric> by_identity_;
  std::map<std::string, std::vector<hwtap_metric>> by_name_;
};

}  // namespace hwtap::stream
