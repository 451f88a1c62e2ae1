#include "engine/access/fwctl.hpp"

#include <endian.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

namespace hwtap::engine {
namespace {

// Debian 12's kernel headers are older than fwctl.
constexpr unsigned long kInfoIoctl = 0x9a00;
constexpr unsigned long kRpcIoctl = 0x9a01;
constexpr std::uint32_t kMlx5Device = 1;
constexpr std::uint32_t kReadOnlyScope = 1;

struct Info {
  std::uint32_t size = sizeof(Info);
  std::uint32_t flags = 0;
  std::uint32_t device_type = 0;
  std::uint32_t data_bytes = 0;
  std::uint64_t data = 0;
};

struct Rpc {
  std::uint32_t size = sizeof(Rpc);
  std::uint32_t scope = kReadOnlyScope;
  std::uint32_t in_bytes;
  std::uint32_t out_bytes;
  std::uint64_t in;
  std::uint64_t out;
};
static_assert(sizeof(Info) == 24 && sizeof(Rpc) == 32);

// Four dwords of command, two of the register's own header, then the counters.
constexpr std::size_t kFirstCounter = 6;
using Message = std::array<std::uint32_t, kFirstCounter + std::tuple_size_v<Fwctl::Counters>>;

Message request_for(CounterGroup which) noexcept {
  constexpr std::uint32_t kAccessRegister = 0x0805;
  constexpr std::uint32_t kRead = 1;  // 0 writes
  constexpr std::uint32_t kPpcnt = 0x5008;
  constexpr std::uint32_t kMpcnt = 0x9051;
  constexpr std::uint32_t kOwnPort = 1;
  const bool port = which.of == CounterGroup::Of::port;
  return {htobe32(kAccessRegister << 16),
          htobe32(kRead),
          htobe32(port ? kPpcnt : kMpcnt),
          0,
          htobe32((port ? kOwnPort << 16 : 0) | (which.group & 0x3fU)),
          htobe32(port ? which.priority & 0x1fU : 0)};
}

}  // namespace

int Fwctl::open(const std::string& path) noexcept {
  Descriptor file(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  Info info;
  if (!file || ioctl(file.get(), kInfoIoctl, &info) != 0) return errno;
  if (info.device_type != kMlx5Device) return ENOTTY;
  file_ = std::move(file);
  return 0;
}

int Fwctl::read(CounterGroup which, Counters& counters) const noexcept {
  const Message request = request_for(which);
  Message reply{};
  Rpc rpc{.in_bytes = sizeof request,
          .out_bytes = sizeof reply,
          .in = reinterpret_cast<std::uintptr_t>(request.data()),
          .out = reinterpret_cast<std::uintptr_t>(reply.data())};
  if (ioctl(file_.get(), kRpcIoctl, &rpc) != 0) return errno;
  // The ioctl succeeds whatever the firmware says.
  if (be32toh(reply[0]) >> 24 != 0) return EREMOTEIO;
  if (rpc.out_bytes < sizeof reply) return EMSGSIZE;
  // A real answer has zeros in its padding, so all ones is a failure. Its narrow counters would otherwise
  // pass for saturated.
  const auto is_all_ones = [](std::uint32_t dword) { return dword == UINT32_MAX; };
  if (std::all_of(reply.begin() + kFirstCounter, reply.end(), is_all_ones)) return EIO;
  std::copy(reply.begin() + kFirstCounter, reply.end(), counters.begin());
  return 0;
}

}  // namespace hwtap::engine
