// hwtap for C++17 and later: ownership, exceptions for set-up, and statuses for reads.
// hwtap.h says what each call means.
#pragma once

#include <hwtap/hwtap.h>

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef HWTAP_NO_INLINE
#define HWTAP_DETAIL_READ
#else
#define HWTAP_DETAIL_READ [[gnu::always_inline]]
#endif

namespace hwtap {

using Metric = hwtap_metric;
using Description = hwtap_description;
using Hardware = hwtap_hardware;

class Error : public std::runtime_error {
 public:
  Error(hwtap_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  hwtap_status status() const noexcept { return status_; }

 private:
  hwtap_status status_;
};

namespace detail {
inline hwtap_status check(hwtap_status status) {
  if (status < 0) throw Error(status, hwtap_last_error());
  return status;
}
}  // namespace detail

struct Value : hwtap_value {
  hwtap_status status;

  explicit operator bool() const noexcept { return status == HWTAP_OK; }
};

// Samples of some metrics of one group. Keep one and pass it again, and reads stop allocating.
class Samples {
 public:
  std::size_t size() const noexcept { return size_; }
  std::uint64_t lost() const noexcept { return lost_; }

  // `metric` is a position in the list that was read.
  Value at(std::size_t sample, std::size_t metric = 0) const {
    if (sample >= size_ || metric >= width_) throw std::out_of_range("hwtap::Samples::at");
    return {values_[sample * width_ + metric], statuses_[sample * width_ + metric]};
  }

 private:
  friend class Reader;

  void shape(std::size_t samples, std::size_t width) {
    values_.resize(samples * width);
    statuses_.resize(samples * width);
    size_ = samples;
    width_ = width;
    lost_ = 0;
  }

  hwtap_status unless_failed(hwtap_status status) noexcept {
    if (status < 0) size_ = 0;
    return status;
  }

  std::vector<hwtap_value> values_;
  std::vector<hwtap_status> statuses_;
  std::size_t size_ = 0;
  std::size_t width_ = 0;
  std::uint64_t lost_ = 0;
};

class Reader {
 public:
  Reader() : Reader(nullptr) {}
  explicit Reader(const std::string& segment) : Reader(segment.c_str()) {}
  explicit Reader(const char* segment) {
    hwtap_reader* opened = nullptr;
    detail::check(hwtap_open(segment, &opened));
    reader_.reset(opened);
  }

  Metric find(const std::string& pattern) const {
    Metric metric = 0;
    detail::check(hwtap_find(get(), pattern.c_str(), &metric));
    return metric;
  }

  std::vector<Metric> list(const std::string& pattern = "*") const {
    std::vector<Metric> metrics;
    std::size_t count = 0;
    do {
      metrics.resize(count);
      detail::check(hwtap_list(get(), pattern.c_str(), metrics.data(), metrics.size(), &count));
    } while (count != metrics.size());
    return metrics;
  }

  Description describe(Metric metric) const {
    Description description{};
    description.size = sizeof description;
    detail::check(hwtap_describe(get(), metric, &description));
    return description;
  }

  // What it points to belongs to the reader.
  Hardware hardware() const&& = delete;
  Hardware hardware() const& {
    Hardware described{};
    described.size = sizeof described;
    detail::check(hwtap_describe_hardware(get(), &described));
    return described;
  }

  HWTAP_DETAIL_READ Value read(Metric metric) const noexcept {
    hwtap_value value;
    const hwtap_status status = hwtap_read(get(), metric, &value);
    return {value, status};
  }

  // For hwtap_read_set. It belongs to the reader.
  const hwtap_set* prepare_set(const std::vector<Metric>& metrics) const&& = delete;
  const hwtap_set* prepare_set(const std::vector<Metric>& metrics) const& {
    const hwtap_set* set = nullptr;
    detail::check(hwtap_prepare_set(get(), metrics.data(), metrics.size(), &set));
    return set;
  }

  hwtap_status read_group(const std::vector<Metric>& metrics, Samples& out) const {
    out.shape(1, metrics.size());
    return out.unless_failed(
        hwtap_read_group(get(), metrics.data(), metrics.size(), out.values_.data(), out.statuses_.data()));
  }

  hwtap_status read_since(const std::vector<Metric>& metrics, std::uint64_t& cursor, Samples& out,
                          std::size_t most = 1024) const {
    out.shape(most, metrics.size());
    return out.unless_failed(hwtap_read_since(get(), metrics.data(), metrics.size(), &cursor,
                                              out.values_.data(), out.statuses_.data(), most, &out.size_,
                                              &out.lost_));
  }

  hwtap_status read_around(const std::vector<Metric>& metrics, std::int64_t time_ns, Samples& out) const {
    out.shape(2, metrics.size());
    return out.unless_failed(hwtap_read_around(get(), metrics.data(), metrics.size(), time_ns,
                                               out.values_.data(), out.statuses_.data()));
  }

  // With no metrics, these two are for all groups.
  hwtap_status sample_now(const std::vector<Metric>& metrics = {}) const {
    return detail::check(hwtap_sample_now(get(), metrics.data(), metrics.size()));
  }

  // Returns the period that was granted.
  std::chrono::nanoseconds request_period(std::chrono::nanoseconds period,
                                          const std::vector<Metric>& metrics = {}) const {
    std::int64_t granted_ns = 0;
    detail::check(hwtap_request_period(get(), metrics.data(), metrics.size(), period.count(), &granted_ns));
    return std::chrono::nanoseconds(granted_ns);
  }

  hwtap_status refresh() noexcept { return hwtap_refresh(get()); }

  hwtap_reader* get() const noexcept { return reader_.get(); }

 private:
  struct Close {
    void operator()(hwtap_reader* reader) const noexcept { hwtap_close(reader); }
  };

  std::unique_ptr<hwtap_reader, Close> reader_;
};

struct Percentile {
  double percent;
};

// A region that lasts as long as this object, on the thread that made it.
class [[nodiscard]] Region {
 public:
  explicit Region(const char* name) noexcept { hwtap_region_begin(name); }
  explicit Region(const std::string& name) noexcept : Region(name.c_str()) {}

  // These two mark their own slow calls: Region("request", 50us), or Region("request", Percentile{99.9}).
  Region(const char* name, std::chrono::nanoseconds limit) noexcept {
    hwtap_region_begin_with_limit(name, limit.count());
  }
  Region(const char* name, Percentile limit) noexcept {
    hwtap_region_begin_with_percentile(name, limit.percent);
  }

  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { hwtap_region_end(); }
};

inline hwtap_status mark(const char* name, std::chrono::steady_clock::time_point begin,
                         std::chrono::steady_clock::time_point end) noexcept {
  return hwtap_mark(name, std::chrono::nanoseconds(begin.time_since_epoch()).count(),
                    std::chrono::nanoseconds(end.time_since_epoch()).count());
}

class Follower {
 public:
  explicit Follower(const std::vector<std::string>& patterns = {}, std::uint32_t flags = 0,
                    const char* segment = nullptr) {
    std::vector<const char*> texts;
    texts.reserve(patterns.size());
    for (const std::string& pattern : patterns) texts.push_back(pattern.c_str());
    hwtap_follower* started = nullptr;
    detail::check(hwtap_follow(segment, texts.data(), texts.size(), flags, &started));
    follower_.reset(started);
  }

  void poll() { detail::check(hwtap_follower_poll(get())); }
  void stop() { detail::check(hwtap_follower_stop(get())); }

  std::string summary(std::uint32_t format = HWTAP_TEXT) {
    const char* text = nullptr;
    detail::check(hwtap_follower_summary(get(), format, &text));
    return text;
  }

  hwtap_totals totals(const char* region = nullptr) {
    hwtap_totals found{};
    found.size = sizeof found;
    detail::check(hwtap_follower_totals(get(), region, &found));
    return found;
  }

  hwtap_figures figures(const std::string& pattern, const char* region = nullptr) {
    hwtap_figures found{};
    found.size = sizeof found;
    detail::check(hwtap_follower_figures(get(), region, pattern.c_str(), &found));
    return found;
  }

  hwtap_follower* get() const noexcept { return follower_.get(); }

 private:
  struct Close {
    void operator()(hwtap_follower* follower) const noexcept { hwtap_follower_close(follower); }
  };

  std::unique_ptr<hwtap_follower, Close> follower_;
};

}  // namespace hwtap
