// A tree for --root of a server with 384 CPUs: two sockets of 96 cores with two threads each, six NUMA nodes,
// four network ports and six NVMe disks. The files have the formats of Linux 6.1 on x86.
#pragma once

#include <cstdint>
#include <string>

#include "tests/support/scratch.hpp"

namespace hwtap::test {

class LargeNode {
 public:
  static constexpr int kCpus = 384;
  static constexpr int kNodes = 6;

  // Each queue of a port or a disk has an interrupt. They are numbered from kFirstQueueIrq, ports first.
  static constexpr int kQueues = 4 * 64 + 6 * 128;
  static constexpr int kFirstQueueIrq = 100;

  // Each queue's interrupt has arrived on `cpus_per_queue` CPUs, as when a balancer has moved it about.
  explicit LargeNode(int cpus_per_queue = 2);

  const std::string& path() const { return root_.path(); }

  // Writes the tables of /proc again, as they are after one more second of work. In that second each CPU has
  // 90 ticks of user time and 10 idle, 1000 timer interrupts and as many timer softirqs, and 50 timeslices.
  // Queue Q has 7 interrupts on CPU Q % kCpus.
  void advance();

 private:
  void write_cpu(int cpu) const;
  void write_nodes() const;
  void write_devices() const;
  std::string stat() const;
  std::string interrupts() const;
  std::string softirqs() const;
  std::string schedstat() const;

  Scratch root_{"/dev/shm"};
  int cpus_per_queue_;
  std::uint64_t uptime_seconds_ = 99'999;  // the constructor makes it 100,000
};

}  // namespace hwtap::test
