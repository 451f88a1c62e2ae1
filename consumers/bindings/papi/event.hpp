// One metric as PAPI wants it: a whole number, with -1 as the only way to say that there is none.
#pragma once

#include <hwtap/hwtap.h>

#include <atomic>
#include <cstdint>
#include <string>

namespace hwtap::papi {

inline constexpr long long kNoValue = -1;

// PAPI makes one call at a time to the functions that read. Those functions are async-signal-safe.
class Event {
 public:
  // A gauge's value, or all that a counter has been seen to count.
  struct Level {
    std::uint64_t number = 0;
    bool is_live = false;
    std::uint64_t losses = 0;  // how often a counter may have lost counts
  };

  // An event has no value until it is connected.
  void connect(const hwtap_reader* reader, hwtap_metric metric, const hwtap_description& description);
  void disconnect() noexcept { connected_.store(false, std::memory_order_release); }
  bool is_connected() const noexcept { return connected_.load(std::memory_order_acquire); }

  const std::string& help() const { return help_; }

  Level level() noexcept;

  // Takes a new baseline, for PAPI_start and PAPI_reset.
  void start() noexcept;

  // A gauge's value, or a counter's change since start(). A counter that lacked a value for some of that time
  // gives what it counted in the rest, unless that is nothing.
  long long read() noexcept;

 private:
  std::uint64_t whole(const hwtap_value& value) const noexcept;

  void count(const hwtap_value& value, hwtap_status status) noexcept;
  void count_history(std::uint64_t until) noexcept;

  std::atomic<bool> connected_ = false;
  const hwtap_reader* reader_ = nullptr;
  hwtap_metric metric_ = 0;
  bool is_counter_ = false;
  double scale_ = 1;
  double multiplier_ = 1;
  std::string help_;
  std::string complaint_;

  std::uint64_t total_ = 0;
  std::uint64_t losses_ = 0;
  std::uint64_t cursor_ = 0;  // the last sample that was seen
  hwtap_value last_live_{};   // its sequence is 0 if there is none to count from
  Level start_{.is_live = true};
};

// Writes to standard error, and only the first time in this process.
void complain_once(const std::string& line) noexcept;

}  // namespace hwtap::papi
