#include "engine/bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <algorithm>
#include <array>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace hwtap::engine {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): only the compiler knows their lengths
alignas(8) constexpr unsigned char kCountersObject[] = {
#include "counters.bpf.o.inc"
};
alignas(8) constexpr unsigned char kTimelineObject[] = {
#include "timeline.bpf.o.inc"
};
// NOLINTEND(modernize-avoid-c-arrays)

constexpr const char* kBtfPath = "/sys/kernel/btf/vmlinux";

// The tracepoints of arch/x86/include/asm/trace/irq_vectors.h, each of which has an _entry and an _exit.
constexpr std::array kVectors{"local_timer", "reschedule",   "call_function",   "call_function_single",
                              "irq_work",    "thermal_apic", "x86_platform_ipi"};

[[noreturn]] void fail_to(const std::string& deed, int error) {
  const bool is_denied = error == EPERM || error == ENOSYS;
  throw std::runtime_error(
      "the kernel refused to " + deed + ": " +
      error_text(error, is_denied ? "allow the system call bpf, outside any user namespace and lockdown"
                        : error == ENOMEM
                            ? "raise the limit on memory"
                            : "it takes Linux 5.14 or later, with tracepoints for system calls"));
}

Descriptor open_software_event(std::uint64_t event, int cpu) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = event};
  attributes.sample_period = 1;
  attributes.exclude_kernel = 1;
  return Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

bool hooks_a_function(const bpf_program* program) {
  const bpf_attach_type type = bpf_program__expected_attach_type(program);
  return type == BPF_TRACE_FENTRY || type == BPF_TRACE_FEXIT;
}

}  // namespace

bool may_use_bpf() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  const auto has = [&](unsigned one) {
    return (sets.at(CAP_TO_INDEX(one)).effective & CAP_TO_MASK(one)) != 0;
  };
  return has(CAP_SYS_ADMIN) || (has(CAP_BPF) && has(CAP_PERFMON));
}

unsigned possible_cpu_count() { return static_cast<unsigned>(std::max(libbpf_num_possible_cpus(), 1)); }

struct BpfPrograms::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (memory != MAP_FAILED) munmap(memory, bytes);
  }

  // Returns an errno, or 0.
  int load(Set set, std::uint32_t entries, std::span<const std::byte> settings, bool hooks_functions) {
    const bool is_counters = set == Set::counters;
    const auto code = is_counters ? std::span<const unsigned char>(kCountersObject) : kTimelineObject;
    const bpf_object_open_opts options{.sz = sizeof options, .object_name = "hwtap"};
    object.reset(bpf_object__open_mem(code.data(), code.size(), &options));
    if (!object) return errno;
    array = bpf_object__find_map_by_name(object.get(), is_counters ? "counters" : "timeline");
    bpf_map__set_max_entries(array, entries);
    if (!settings.empty())
      bpf_map__set_initial_value(bpf_object__find_map_by_name(object.get(), ".rodata"), settings.data(),
                                 settings.size());
    for (bpf_program* one = nullptr; (one = bpf_object__next_program(object.get(), one)) != nullptr;)
      bpf_program__set_autoload(one, hooks_functions || !hooks_a_function(one));
    return -bpf_object__load(object.get());
  }

  bpf_program* program(const char* name) const {
    return bpf_object__find_program_by_name(object.get(), name);
  }

  std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object{nullptr, bpf_object__close};
  bpf_map* array = nullptr;
  void* memory = MAP_FAILED;
  std::size_t bytes = 0;
  std::vector<Descriptor> hooks;
};

BpfPrograms::BpfPrograms(Set set, std::uint32_t entries, std::span<const std::byte> settings)
    : state_(std::make_unique<State>()) {
  if (!may_use_bpf()) throw std::runtime_error("it takes CAP_BPF and CAP_PERFMON; run the engine as root");
  if (access(kBtfPath, R_OK) != 0)
    throw std::runtime_error(std::string("there is no ") + kBtfPath +
                             "; it takes a kernel with CONFIG_DEBUG_INFO_BTF");
  // libbpf would write the verifier's log, of thousands of lines, to the standard error of a user's command.
  [[maybe_unused]] static const auto earlier_printer =
      secure_getenv("HWTAP_BPF_LOG") == nullptr ? libbpf_set_print(nullptr) : nullptr;
  // Hooks on functions only stand in for perf's events, and a kernel that does not offer them refuses the
  // whole set.
  const bool hooks_functions =
      set == Set::timeline && !open_software_event(PERF_COUNT_SW_DUMMY, sched_getcpu());
  int error = state_->load(set, entries, settings, hooks_functions);
  if (error != 0 && hooks_functions) error = state_->load(set, entries, settings, false);
  // libbpf has freed its copy of the kernel's types, which takes more than all the rest of an engine.
  malloc_trim(0);
  if (error != 0) fail_to("load a BPF program", error);
  state_->bytes = std::size_t{entries} * bpf_map__value_size(state_->array);
  state_->memory = mmap(nullptr, state_->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, array_descriptor(), 0);
  if (state_->memory == MAP_FAILED) fail_to("map a BPF array", errno);
}

BpfPrograms::~BpfPrograms() = default;

void* BpfPrograms::array() const { return state_->memory; }
int BpfPrograms::array_descriptor() const { return bpf_map__fd(state_->array); }

bool BpfPrograms::attach(const char* name, const char* tracepoint) {
  const bpf_program* program = state_->program(name);
  if (!bpf_program__autoload(program)) return false;
  constexpr std::string_view kNamedTracepoint = "raw_tp/";
  if (const char* section = bpf_program__section_name(program);
      std::string_view(section).starts_with(kNamedTracepoint))
    tracepoint = section + kNamedTracepoint.size();
  Descriptor hook(bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)));
  if (!hook && (errno == ENOENT || hooks_a_function(program))) return false;
  if (!hook) fail_to(std::string("attach the BPF program ") + name, errno);
  state_->hooks.push_back(std::move(hook));
  return true;
}

void BpfPrograms::attach_to_vectors(const char* on_start, const char* on_end) {
  for (const std::string vector : kVectors) {
    if (attach(on_end, (vector + "_exit").c_str())) attach(on_start, (vector + "_entry").c_str());
  }
}

bool BpfPrograms::attach_to_event(const char* program, std::uint64_t event) {
  for (int cpu = 0; cpu < static_cast<int>(possible_cpu_count()); ++cpu) {
    Descriptor hook = open_software_event(event, cpu);
    if (!hook && errno == ENODEV) continue;  // the CPU is offline
    if (!hook || ioctl(hook.get(), PERF_EVENT_IOC_SET_BPF, bpf_program__fd(state_->program(program))) != 0)
      return false;
    state_->hooks.push_back(std::move(hook));
  }
  return true;
}

// In reverse, so that nothing begins whose end would be missed.
void BpfPrograms::detach_all() noexcept {
  while (!state_->hooks.empty()) state_->hooks.pop_back();
}

void BpfPrograms::run_on(const char* program, unsigned cpu) const {
  bpf_test_run_opts options{.sz = sizeof options, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu};
  bpf_prog_test_run_opts(bpf_program__fd(state_->program(program)), &options);
}

}  // namespace hwtap::engine
