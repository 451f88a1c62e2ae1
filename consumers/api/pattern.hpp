#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shm/metric.hpp"

namespace hwtap::api {

// `GLOB{key=GLOB,key="exact text"}`, with any subset of a metric's labels.
class Pattern {
 public:
  static constexpr std::size_t kMaxLength = 4096;

  // Throws UsageError.
  explicit Pattern(std::string_view text);

  const std::string& text() const { return text_; }
  const std::string& name() const { return name_; }
  bool name_is_literal() const;

  bool matches_name(const std::string& name) const;
  bool matches_labels(const shm::Labels& labels) const;

  // The identity of the metric that this spells out, unless it has a wildcard.
  std::optional<std::string> identity() const;

 private:
  struct Condition {
    shm::Label label;
    bool glob;
    bool may_be_escaped = false;
  };

  void parse_labels(std::string_view rest);
  std::string take_quoted(std::string_view& rest) const;
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string text_;
  std::string name_;
  std::vector<Condition> conditions_;
};

}  // namespace hwtap::api
