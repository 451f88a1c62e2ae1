// Preloaded in place of the AMDGPU_INFO ioctl. It aborts on any request but a sensor's, and has no voltage.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>

// NOLINTNEXTLINE(cert-dcl50-cpp): it must have libc's signature
extern "C" int ioctl(int fd, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  auto* words = va_arg(arguments, std::uint32_t*);
  va_end(arguments);
  if ((request >> 8 & 0xff) != 'd') return static_cast<int>(syscall(SYS_ioctl, fd, request, words));
  if (request != 0x40206445 || words[2] != 4 || words[3] != 0x1d) std::abort();
  constexpr std::array<std::uint32_t, 6> kSensors{0, 1340, 2000, 61500, 97, 145};
  if (words[4] == 0 || words[4] >= kSensors.size()) {
    errno = EINVAL;
    return -1;
  }
  std::uint32_t* result = nullptr;
  std::memcpy(&result, words, sizeof result);
  *result = kSensors.at(words[4]);
  return 0;
}
