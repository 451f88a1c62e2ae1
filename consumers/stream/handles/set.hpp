// Metrics of one group, with their places worked out beforehand.
#pragma once

#include <atomic>

#include "consumers/stream/handles/reads.hpp"

namespace hwtap::stream {

class Set {
 public:
  Set(const BindingTable& table, Metrics metrics);

  // Plans the read again, after the table has replaced a binding. Other threads may go on reading meanwhile.
  void follow_table();

  hwtap_status read(double* values, std::uint64_t* raws, hwtap_status* statuses,
                    hwtap_stamp* stamp) const noexcept;

 private:
  struct Member {
    std::uint32_t word;
    bool is_signed;
    double scale;
  };

  struct Causes {
    std::uint32_t word;
    shm::WordPair mask;
  };

  struct Plan {
    std::vector<const Binding*> bindings;
    const Binding* lead = nullptr;  // null unless all are in one ring
    bool side_by_side = false;      // two or more, as they lie in the slot
    std::vector<Member> members;
    std::vector<double> scales;
    std::vector<Causes> causes;
  };

  static bool read_quickly(const Plan& plan, Arrays out) noexcept;

  const BindingTable& table_;
  std::atomic<const Plan*> plan_{nullptr};
  std::vector<hwtap_metric> metrics_;
  std::deque<Plan> plans_;  // earlier ones stay: a signal handler may be in one
};

}  // namespace hwtap::stream
