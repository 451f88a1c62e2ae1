// One metric as PAPI wants it: a whole number, with no way to say that there is none.
#pragma once

#include <hwtap/hwtap.h>

#include <cstdint>
#include <string>

namespace hwtap::papi {

class Event {
 public:
  Event(const hwtap_reader* reader, hwtap_metric metric, const hwtap_description& description);

  bool is_counter() const { return is_counter_; }
  const std::string& help() const { return help_; }

  // Async-signal-safe. With no value, a gauge is -1 and a counter stands still.
  long long read() noexcept;

 private:
  std::uint64_t whole(const hwtap_value& value) const noexcept;

  void count(const hwtap_value& value, hwtap_status status) noexcept;
  void count_history(std::uint64_t until) noexcept;

  const hwtap_reader* reader_;
  hwtap_metric metric_;
  bool is_counter_;
  double scale_;
  double multiplier_ = 1;
  std::string help_;
  std::string complaint_;
  std::uint64_t total_ = 0;
  hwtap_value last_{};
  bool has_last_ = false;
};

// To standard error, and only the first time in this process.
void complain_once(const std::string& line) noexcept;

}  // namespace hwtap::papi
