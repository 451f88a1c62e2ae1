// One metric's points, thinned to the lowest and the highest of each stretch of time, so that no spike is
// lost.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace hwtap::recording {

class Plot {
 public:
  // Times are microseconds from the chart's origin.
  explicit Plot(std::int64_t bucket_us) : bucket_us_(bucket_us) {}

  void add(std::int64_t time_us, double value);

  // No line joins the last point to the next.
  void interrupt() {
    if (!buckets_.empty()) buckets_.back().broken = true;
  }

  // Doubles the stretches.
  void thin();

  // [step, value, step, value, ...], where a step is from the time before, and null for a value is a break.
  std::string json() const;

 private:
  struct Point {
    std::int64_t time_us;
    float value;
  };

  struct Bucket {
    Point low;
    Point high;
    bool broken = false;
  };

  std::int64_t bucket_us_;
  std::vector<Bucket> buckets_;
};

}  // namespace hwtap::recording
