// programs.hpp for a build that had no libbpf or no Clang. No BpfPrograms can be made.
#include <stdexcept>

#include "engine/bpf/programs.hpp"

namespace hwtap::engine {

struct BpfPrograms::State {};

bool may_use_bpf() { return true; }
unsigned possible_cpu_count() { return 1; }

BpfPrograms::BpfPrograms(Set, std::uint32_t, std::span<const std::byte>) {
  throw std::runtime_error("this hwtapd was built without BPF; install libbpf and Clang, and build it again");
}
BpfPrograms::~BpfPrograms() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static)
void* BpfPrograms::array() const { return nullptr; }
int BpfPrograms::array_descriptor() const { return -1; }
bool BpfPrograms::attach(const char*, const char*) { return false; }
void BpfPrograms::attach_to_vectors(const char*, const char*) {}
bool BpfPrograms::attach_to_event(const char*, std::uint64_t) { return false; }
void BpfPrograms::detach_all() noexcept {}
void BpfPrograms::run_on(const char*, unsigned) const {}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace hwtap::engine
