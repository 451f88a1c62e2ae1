// Debian's peers, as scripts/install-deps unpacks them. Each listens on loopback or on a socket of its own,
// runs on the first CPU, and throws if it does not start.
#pragma once

#include <span>

#include "ticks.hpp"

namespace hwtap::bench {

// One connection, which stays open between requests.
class Client {
 public:
  explicit Client(std::uint16_t port);
  explicit Client(const std::string& socket_path);

  // The reply, up to where `whole` says that it ends. Empty on failure.
  std::string ask(std::string_view request, const std::function<bool(std::string_view)>& whole) const;

  // How many bytes came. With `gzip`, it sends the header that Prometheus does.
  std::size_t scrape(bool gzip = false) const;

 private:
  Descriptor socket_;
};

class NodeExporter : public test::Process {
 public:
  static constexpr std::uint16_t kPort = 19100;
  static constexpr std::array kFive{"cpu", "meminfo", "vmstat", "netdev", "diskstats"};

  explicit NodeExporter(std::span<const char* const> collectors);
};

// With no writer.
class Collectd : test::Scratch, public test::Process {
 public:
  Collectd(Duration period, const test::Words& plugins);

  // Of the unixsock plugin.
  std::string socket() const { return path() + "/socket"; }
};

// Its Linux agent is a shared object, within pmcd or within this process.
class Pcp {
 public:
  enum class Through { pmcd, this_process };

  Pcp(Through through, std::vector<const char*> names);
  Pcp(const Pcp&) = delete;
  Pcp& operator=(const Pcp&) = delete;
  ~Pcp();

  // How many values came.
  int fetch();

 private:
  test::Scratch scratch_;
  std::optional<test::Process> pmcd_;
  int context_ = -1;
  std::vector<unsigned> ids_;
};

}  // namespace hwtap::bench
