#include "consumers/stream/timeline/kernel_names.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <span>

namespace hwtap::stream {
namespace {

struct NamedNumber {
  unsigned number;
  const char* name;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the build lists whatever <sys/syscall.h> has
constexpr NamedNumber kSystemCalls[] = {
#include "system_calls.inc"
};

// From arch/x86/include/asm/irq_vectors.h.
constexpr auto kVectorNames = std::to_array<NamedNumber>({{0xec, "local timer"},
                                                          {0xf6, "irq work"},
                                                          {0xf7, "platform IPI"},
                                                          {0xfa, "thermal event"},
                                                          {0xfb, "function call IPI"},
                                                          {0xfc, "function call IPI"},
                                                          {0xfd, "reschedule IPI"}});

// As /proc/softirqs has them.
constexpr std::array kSoftirqNames{"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                   "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

std::string name_among(std::span<const NamedNumber> known, unsigned number, const char* otherwise) {
  const auto found = std::ranges::find(known, number, &NamedNumber::number);
  return found == known.end() ? otherwise + std::to_string(number) : found->name;
}

}  // namespace

std::string system_call_name(unsigned number) { return name_among(kSystemCalls, number, "number "); }
std::string vector_name(unsigned vector) { return name_among(kVectorNames, vector, "vector "); }

std::string softirq_name(unsigned number) {
  return number < kSoftirqNames.size() ? kSoftirqNames[number] : "softirq " + std::to_string(number);
}

}  // namespace hwtap::stream
