#include "engine/access/ethtool.hpp"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "shm/layout.hpp"

namespace hwtap::engine {

Ethtool::Ethtool(std::string interface)
    : interface_(std::move(interface)), socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {}

Ethtool::~Ethtool() {
  if (pages_ != nullptr) munmap(pages_, bytes_);
}

int Ethtool::request(void* buffer) const noexcept {
  ifreq request{};
  interface_.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(buffer);
  return ioctl(socket_.get(), SIOCETHTOOL, &request) == 0 ? 0 : errno;
}

unsigned Ethtool::index() const noexcept {
  ifreq request{};
  interface_.copy(request.ifr_name, IFNAMSIZ - 1);
  return ioctl(socket_.get(), SIOCGIFINDEX, &request) == 0 ? request.ifr_ifindex : 0;
}

// Older kernels copy out as many statistics as the driver has now, whatever was asked for. So the buffer ends
// in a guard page, which turns such an overrun into EFAULT.
bool Ethtool::reserve(std::size_t bytes) noexcept {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  bytes = shm::round_up(bytes, page) + page;
  if (bytes <= bytes_) return true;
  void* pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  if (pages_ != nullptr) munmap(pages_, bytes_);
  pages_ = pages;
  bytes_ = bytes;
  return mprotect(pages_, bytes_ - page, PROT_READ | PROT_WRITE) == 0;
}

int Ethtool::count(std::uint32_t& count) const noexcept {
  alignas(ethtool_sset_info) std::array<std::byte, sizeof(ethtool_sset_info) + 8> buffer{};
  auto* info = reinterpret_cast<ethtool_sset_info*>(buffer.data());
  info->cmd = ETHTOOL_GSSET_INFO;
  info->sset_mask = 1U << ETH_SS_STATS;
  const int error = request(info);
  // With no statistics the kernel clears the mask, and writes no count.
  std::memcpy(&count, &buffer[sizeof *info], sizeof count);
  return error == EOPNOTSUPP ? 0 : error;
}

int Ethtool::names(std::vector<std::string>& names) {
  names.clear();
  if (const int error = count(count_); error != 0 || count_ == 0) return error;
  if (count_ > kMostStatistics) return E2BIG;
  if (!reserve(sizeof(ethtool_gstrings) + std::size_t{count_} * ETH_GSTRING_LEN)) return ENOMEM;
  auto* strings = static_cast<ethtool_gstrings*>(pages_);
  strings->cmd = ETHTOOL_GSTRINGS;
  strings->string_set = ETH_SS_STATS;
  strings->len = count_;
  const int error = request(strings);
  if (error != 0 && error != EFAULT) return error;
  if (error == EFAULT || strings->len != count_) return EAGAIN;
  const char* name = reinterpret_cast<const char*>(strings + 1);
  for (; names.size() < count_; name += ETH_GSTRING_LEN)
    names.emplace_back(name, strnlen(name, ETH_GSTRING_LEN));
  return 0;
}

int Ethtool::values(std::span<const std::uint64_t>& values) noexcept {
  if (pages_ == nullptr || count_ == 0 || count_ > kMostStatistics) return EAGAIN;
  auto* statistics = static_cast<ethtool_stats*>(pages_);
  statistics->cmd = ETHTOOL_GSTATS;
  // The kernel overwrites this count. Newer kernels answer a wrong count with success and no data.
  statistics->n_stats = count_;
  const int error = request(statistics);
  if (error != 0 && error != EFAULT && error != EOPNOTSUPP) return error;
  if (error != 0 || statistics->n_stats != count_) return EAGAIN;
  values = {reinterpret_cast<const std::uint64_t*>(statistics + 1), count_};
  return 0;
}

}  // namespace hwtap::engine
