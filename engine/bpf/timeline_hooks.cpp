#include "engine/bpf/timeline_hooks.hpp"

#include <linux/perf_event.h>
#include <algorithm>
#include <bit>
#include <stdexcept>

#include "engine/bpf/layouts.h"
#include "shm/clock.hpp"
#include "shm/pid_namespace.hpp"
#include "shm/timeline_layout.h"

namespace hwtap::engine {
namespace {

static_assert(sizeof(hwtap_timeline_record) == 64 && sizeof(hwtap_timeline_header) <= 64);

// The CPUs share 64 MiB, within bounds of 128 KiB and 8 MiB for each.
std::uint32_t slots_of_a_cpu() {
  return std::clamp(std::bit_floor((1U << 20) / possible_cpu_count()), 1U << 11, 1U << 17);
}

BpfPrograms timeline_programs(const TimelineReader& reader) {
  const hwtap_timeline_settings settings{.slots = slots_of_a_cpu(),
                                         .reader_pid = static_cast<__u32>(reader.pid),
                                         .reader_uid = reader.uid,
                                         .reader_namespace = reader.pid_namespace,
                                         .engine_namespace = shm::own_pid_namespace(),
                                         .sees_other_users = reader.sees_other_users};
  if (settings.engine_namespace == 0 || !shm::known_namespace_offset_ns())
    throw std::runtime_error("the engine cannot tell which namespaces it is in; mount /proc");
  return {BpfPrograms::Set::timeline, 1 + possible_cpu_count() * (settings.slots + 1),
          std::as_bytes(std::span(&settings, 1))};
}

}  // namespace

// Each end comes before its start, so that nothing seems to go on for ever.
TimelineHooks::TimelineHooks(const TimelineReader& reader) : programs_(timeline_programs(reader)) {
  bool is_whole = programs_.attach("after_interrupt", "irq_handler_exit");
  for (const char* program :
       {"on_switch", "on_waking", "on_move", "on_signal", "on_device_interrupt", "on_timer", "after_softirq",
        "on_softirq", "after_system_call", "on_system_call"})
    is_whole = is_whole && programs_.attach(program);
  if (!is_whole)
    throw std::runtime_error("the kernel lacks some tracepoints; it takes CONFIG_FTRACE_SYSCALLS");
  programs_.attach_to_vectors("on_vector", "after_interrupt");
  programs_.attach("on_tlb_flush", "tlb_flush");
  const bool has_page_faults =
      (programs_.attach_to_event("after_fault_event", PERF_COUNT_SW_PAGE_FAULTS_MIN) &&
       programs_.attach_to_event("after_fault_event", PERF_COUNT_SW_PAGE_FAULTS_MAJ) &&
       programs_.attach_to_event("on_fault_event", PERF_COUNT_SW_PAGE_FAULTS)) ||
      (programs_.attach("after_fault_handler") && programs_.attach("on_fault_handler"));
  *static_cast<hwtap_timeline_header*>(programs_.array()) = {
      .magic = HWTAP_TIMELINE_MAGIC,
      .cpus = possible_cpu_count(),
      .slots = slots_of_a_cpu(),
      .began_ns = static_cast<__u64>(monotonic_ns() - shm::namespace_offset_ns()),
      .has_page_faults = has_page_faults};
}

}  // namespace hwtap::engine
