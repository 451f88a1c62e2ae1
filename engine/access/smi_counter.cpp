#include "engine/access/smi_counter.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/error.hpp"

namespace hwtap::engine {
namespace {

constexpr off_t kSmiCountRegister = 0x34;

}  // namespace

SmiCounter::SmiCounter(const Root& root, unsigned cpu)
    : file_(
          open((root / "dev/cpu" / std::to_string(cpu) / "msr").c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (read()) return;
  const Path unit = root / "sys/bus/event_source/devices/msr";
  const std::string type = text_of(unit / "type");
  const std::string event = text_of(unit / "events/smi");
  if (type.empty() || !event.starts_with("event=")) {
    throw std::runtime_error(
        "the kernel offers no count of SMIs; only Intel CPUs have one, and few virtual machines");
  }
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = static_cast<std::uint32_t>(std::strtoul(type.c_str(), nullptr, 10));
  attributes.config = std::strtoull(event.c_str() + event.find('=') + 1, nullptr, 0);
  is_register_ = false;
  const long opened = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
  if (opened < 0)
    throw std::runtime_error("cannot count SMIs: " + error_text(errno) +
                             "; run the engine as root, or with CAP_PERFMON, or with CAP_SYS_ADMIN where "
                             "kernel.perf_event_paranoid is above 2");
  file_ = Descriptor(static_cast<int>(opened));
}

const SmiCounter& SmiCounter::of_process(const Root& root, unsigned cpu) {
  static const SmiCounter counter(root, cpu);
  return counter;
}

std::optional<std::uint64_t> SmiCounter::read() const noexcept {
  std::uint64_t count = 0;
  const ssize_t bytes = is_register_ ? pread(file_.get(), &count, sizeof count, kSmiCountRegister)
                                     : ::read(file_.get(), &count, sizeof count);
  if (bytes != sizeof count) return std::nullopt;
  return is_register_ ? count & UINT32_MAX : count;
}

}  // namespace hwtap::engine
