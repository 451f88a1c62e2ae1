#include "shm/clock.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "base/descriptor.hpp"

namespace hwtap::shm {

constinit GetTime get_time_directly = clock_gettime;

namespace {

// At load, before any thread can be reading.
[[gnu::constructor]] void find_vdso_clock() noexcept {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
#if defined(__aarch64__)
  void* found = vdso == nullptr ? nullptr : dlvsym(vdso, "__kernel_clock_gettime", "LINUX_2.6.39");
#elif defined(__x86_64__)
  void* found = vdso == nullptr ? nullptr : dlvsym(vdso, "__vdso_clock_gettime", "LINUX_2.6");
#else
  void* found = nullptr;  // elsewhere the vDSO may not follow the C calling convention
#endif
  if (found != nullptr) get_time_directly = reinterpret_cast<GetTime>(found);
}

std::string first_line(const char* path) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  std::array<char, 128> buffer{};
  if (!file || read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return {};
  const std::string text(buffer.data());
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::optional<std::int64_t> known_namespace_offset_ns() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFA;  // PROC_TIME_INIT_INO, in linux/proc_ns.h
  struct stat own {};
  struct stat childrens {};
  if (stat("/proc/self/ns/time", &own) != 0) {
    // With /proc there, the kernel has no time namespaces.
    return access("/proc/self/ns", F_OK) == 0 ? std::optional(0) : std::nullopt;
  }
  if (own.st_ino == kInitialNamespace) return 0;
  // The file has the offsets that a child would get, as "monotonic SECONDS NANOSECONDS".
  if (stat("/proc/self/ns/time_for_children", &childrens) != 0 || childrens.st_ino != own.st_ino)
    return std::nullopt;
  const std::string row = first_line("/proc/self/timens_offsets");
  const std::size_t numbers = row.find(' ');
  if (numbers == std::string::npos) return std::nullopt;
  char* rest = nullptr;
  const std::int64_t seconds = std::strtoll(row.c_str() + numbers, &rest, 10);
  return seconds * 1'000'000'000 + std::strtoll(rest, nullptr, 10);
}

std::string boot_id() { return first_line("/proc/sys/kernel/random/boot_id"); }

}  // namespace hwtap::shm
