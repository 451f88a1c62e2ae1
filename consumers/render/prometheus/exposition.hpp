// The text of a scrape. prometheus-cpp writes all of it but the numbers, once, since to write it anew for
// each scrape took five times as long as all the rest.
#pragma once

#include <prometheus/metric_family.h>

#include <string>
#include <vector>

namespace hwtap::prometheus {

using Labels = std::vector<::prometheus::ClientMetric::Label>;

class Exposition {
 public:
  // Both return the number of what they add, counting from 0.
  std::size_t add_family(const std::string& name, const std::string& help, bool is_counter = false);
  std::size_t add_series(std::size_t family, const Labels& labels);

  // NaN leaves the series out.
  void set(std::size_t series, double value) { values_[series] = value; }

  std::string text() const;

 private:
  struct Line {
    std::string start;
    std::size_t series;
  };

  struct Family {
    ::prometheus::MetricFamily about;
    std::string heading;
    std::vector<Line> lines;
  };

  std::vector<Family> families_;
  std::vector<double> values_;
};

}  // namespace hwtap::prometheus
