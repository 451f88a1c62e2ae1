#include "consumers/render/prometheus/exposition.hpp"

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace hwtap::prometheus {

using ::prometheus::MetricType;
using ::prometheus::TextSerializer;

std::size_t Exposition::add_family(const std::string& name, const std::string& help, bool is_counter) {
  ::prometheus::MetricFamily about{name, printable(help),
                                   is_counter ? MetricType::Counter : MetricType::Gauge};
  // The serializer escapes labels, and writes help as it is.
  std::ranges::replace(about.help, '\\', '/');
  families_.push_back({about, TextSerializer().Serialize({about})});
  return families_.size() - 1;
}

std::size_t Exposition::add_series(std::size_t family, const Labels& labels) {
  Family& owner = families_[family];
  ::prometheus::MetricFamily alone = owner.about;
  alone.metric.push_back({labels});
  const std::string line = TextSerializer().Serialize({alone}).substr(owner.heading.size());
  owner.lines.push_back({line.substr(0, line.rfind(' ') + 1), values_.size()});
  values_.push_back(NAN);
  return values_.size() - 1;
}

std::string Exposition::text() const {
  std::string text;
  for (const Family& family : families_) {
    bool begun = false;
    for (const Line& line : family.lines) {
      const double value = values_[line.series];
      if (!std::isfinite(value)) continue;
      if (!begun) text += family.heading;
      begun = true;
      std::array<char, 32> number{};
      char* end = std::to_chars(number.begin(), number.end(), value).ptr;
      text.append(line.start).append(number.data(), end).append(1, '\n');
    }
  }
  return text;
}

}  // namespace hwtap::prometheus
