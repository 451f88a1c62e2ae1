// Preloaded into hwtapd, this gives the loopback interface the statistics in the file $FAKE_STATISTICS.
// Each line there is a value, a space and a name. No other interface has any.
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

void answer(char* buffer) {
  std::ifstream file(std::getenv("FAKE_STATISTICS"));  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::uint64_t> values;
  std::string names;
  std::uint64_t value = 0;
  for (std::string name; file >> value && std::getline(file.ignore(), name);) {
    values.push_back(value);
    name.resize(ETH_GSTRING_LEN);
    names += name;
  }
  std::uint32_t command = 0;
  std::memcpy(&command, buffer, sizeof command);
  const auto count = static_cast<std::uint32_t>(values.size());
  if (command == ETHTOOL_GSSET_INFO) std::memcpy(buffer + sizeof(ethtool_sset_info), &count, sizeof count);
  if (command == ETHTOOL_GSTRINGS) names.copy(buffer + sizeof(ethtool_gstrings), names.size());
  if (command == ETHTOOL_GSTATS)
    std::memcpy(buffer + sizeof(ethtool_stats), values.data(), count * sizeof value);
}

}  // namespace

// NOLINTNEXTLINE(cert-dcl50-cpp): it must have libc's signature
extern "C" int ioctl(int fd, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  auto* argument = va_arg(arguments, ifreq*);
  va_end(arguments);
  if (request != SIOCETHTOOL) return static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
  if (std::strcmp(argument->ifr_name, "lo") != 0) {
    errno = EOPNOTSUPP;
    return -1;
  }
  answer(argument->ifr_data);
  return 0;
}
