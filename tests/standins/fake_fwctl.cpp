// Preloaded into hwtapd, this answers fwctl's two ioctls on an ordinary file, as an adapter would.
// Any request that is not exactly a read of counters aborts the engine.
//
// Each group's first two dwords are 0xffff0000 + group and its priority. Groups 0x03 and 0x16 are refused.
// While the file is empty, the adapter is unplugged. While it has 248 bytes, they are every group's counters.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

using Message = std::array<unsigned char, 272>;

void require(bool condition) {
  if (!condition) std::abort();
}

int answer(int fd, const std::uint32_t* call) {
  require(call[0] == 32 && call[1] == 1 && call[2] == sizeof(Message) && call[3] == sizeof(Message));
  std::array<Message*, 2> buffers{};
  std::memcpy(buffers.data(), &call[4], sizeof buffers);
  const Message& request = *buffers[0];
  const unsigned char group = request[19];
  const unsigned char priority = request[23];
  const Message port{0x08, 0x05, 0, 0, 0, 0, 0, 1,     0, 0, 0x50, 0x08,
                     0,    0,    0, 0, 0, 1, 0, group, 0, 0, 0,    priority};
  const Message pcie{0x08, 0x05, 0, 0, 0, 0, 0, 1, 0, 0, 0x90, 0x51};
  require((request == port && group < 0x40 && priority < 8) || request == pcie);
  Message& reply = *buffers[1];
  reply = {};
  reply[0] = group == 0x03 || group == 0x16 ? 2 : 0;
  reply[24] = reply[25] = request == port ? 0xff : 0;
  reply[27] = group;
  reply[31] = priority;
  reply[35] = 9;
  constexpr ssize_t kCounterBytes = 248;
  if (lseek(fd, 0, SEEK_END) == kCounterBytes)
    require(pread(fd, &reply[24], kCounterBytes, 0) == kCounterBytes);
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(cert-dcl50-cpp): it must have libc's signature
extern "C" int ioctl(int fd, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  auto* argument = va_arg(arguments, std::uint32_t*);
  va_end(arguments);
  if (request >> 8 != 0x9a) return static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
  if (lseek(fd, 0, SEEK_END) == 0) {
    errno = ENODEV;
    return -1;
  }
  if (request == 0x9a01) return answer(fd, argument);
  require(request == 0x9a00 && argument[0] == 24 && argument[1] == 0);
  argument[2] = 1;
  return 0;
}
