// Each CPU's counters, which counters.bpf.c keeps while its hooks are attached.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "engine/bpf/programs.hpp"

namespace hwtap::engine {

// Since the hooks were attached. The four times are apart, and add up to the time that has passed.
struct CpuCounts {
  std::int64_t busy_ns = 0;
  std::int64_t idle_ns = 0;
  std::int64_t interrupt_ns = 0;
  std::int64_t softirq_ns = 0;
  std::uint64_t switches = 0;
  std::uint64_t interrupts = 0;
  std::optional<std::uint64_t> wait_ns;
};

class CpuCounters {
 public:
  // Loads the programs, and tries their hooks. Throws std::runtime_error.
  CpuCounters();

  // A failure leaves the hooks detached. Any thread may call these two.
  void attach() noexcept;
  void detach() noexcept;

  // It is odd while the hooks are attached, and changes before the counts start again.
  std::uint32_t turn() const noexcept { return turn_.load(std::memory_order_acquire); }

  // It makes no system call. `now_ns` is CLOCK_MONOTONIC of the initial time namespace.
  std::optional<CpuCounts> read(unsigned cpu, std::int64_t now_ns) const noexcept;

 private:
  void attach_hooks();

  unsigned cpu_count_ = possible_cpu_count();
  BpfPrograms programs_{BpfPrograms::Set::counters, cpu_count_};
  const void* rows_ = programs_.array();
  std::mutex mutex_;
  std::atomic<std::uint32_t> turn_{0};
};

}  // namespace hwtap::engine
