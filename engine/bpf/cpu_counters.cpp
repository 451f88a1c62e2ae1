#include "engine/bpf/cpu_counters.hpp"

#include <span>
#include <stdexcept>

#include "engine/bpf/layouts.h"

namespace hwtap::engine {
namespace {

static_assert(sizeof(hwtap_cpu_counters) == 128);

// A reader needs no order among a row's words, since each is whole by itself.
auto word_in(const auto& word) noexcept { return __atomic_load_n(&word, __ATOMIC_RELAXED); }

std::int64_t time_on(const hwtap_stopwatch& watch, std::int64_t now_ns) noexcept {
  const std::int64_t word = word_in(watch);
  return (word >> 1) + ((word & 1) != 0 ? now_ns : 0);
}

}  // namespace

CpuCounters::CpuCounters() {
  attach_hooks();
  programs_.detach_all();
}

// Each end comes before its start, so that no stopwatch is left running.
void CpuCounters::attach_hooks() {
  if (!programs_.attach("on_switch") || !programs_.attach("after_softirq") ||
      !programs_.attach("on_softirq") || !programs_.attach("after_interrupt", "irq_handler_exit") ||
      !programs_.attach("on_interrupt", "irq_handler_entry"))
    throw std::runtime_error("the kernel has no tracepoints for interrupts; it takes CONFIG_BPF_EVENTS");
  programs_.attach_to_vectors("on_interrupt", "after_interrupt");
}

void CpuCounters::attach() noexcept {
  const std::scoped_lock lock(mutex_);
  if (turn_ % 2 == 1) return;
  for (__u64& word :
       std::span(static_cast<__u64*>(programs_.array()), cpu_count_ * sizeof(hwtap_cpu_counters) / 8))
    __atomic_store_n(&word, 0, __ATOMIC_RELAXED);
  try {
    attach_hooks();
  } catch (const std::exception&) {
    return programs_.detach_all();
  }
  for (unsigned cpu = 0; cpu < cpu_count_; ++cpu) programs_.run_on("greet", cpu);
  ++turn_;
}

void CpuCounters::detach() noexcept {
  const std::scoped_lock lock(mutex_);
  if (turn_ % 2 == 0) return;
  ++turn_;
  programs_.detach_all();
}

std::optional<CpuCounts> CpuCounters::read(unsigned cpu, std::int64_t now_ns) const noexcept {
  if (cpu >= cpu_count_) return std::nullopt;
  const hwtap_cpu_counters& row = static_cast<const hwtap_cpu_counters*>(rows_)[cpu];
  const auto began_ns = static_cast<std::int64_t>(word_in(row.began_ns));
  if (began_ns == 0) return std::nullopt;
  const std::int64_t softirq_over_idle_ns = time_on(row.softirq[1], now_ns);
  const std::int64_t interrupt_over_idle_ns = time_on(row.interrupt[1], now_ns);
  const std::int64_t interrupt_over_softirq_ns = time_on(row.interrupt[2], now_ns);
  CpuCounts counts{
      .idle_ns = time_on(row.idle, now_ns) - softirq_over_idle_ns - interrupt_over_idle_ns,
      .interrupt_ns = time_on(row.interrupt[0], now_ns) + interrupt_over_idle_ns + interrupt_over_softirq_ns,
      .softirq_ns = time_on(row.softirq[0], now_ns) + softirq_over_idle_ns - interrupt_over_softirq_ns,
      .switches = word_in(row.switches),
      .interrupts = word_in(row.interrupts)};
  counts.busy_ns = now_ns - began_ns - counts.idle_ns - counts.interrupt_ns - counts.softirq_ns;
  if (word_in(row.has_wait_time) != 0) counts.wait_ns = word_in(row.wait_ns);
  return counts;
}

}  // namespace hwtap::engine
