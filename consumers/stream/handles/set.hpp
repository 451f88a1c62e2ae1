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
                    hwtap_stamp* stamp) const noexcept {
    const Plan& plan = *plan_.load(std::memory_order_acquire);
    if (values == nullptr && raws != nullptr) return plan.read_raws(*this, plan, raws, statuses, stamp);
    return read_any(values, raws, statuses, stamp);
  }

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

  struct Plan;
  using ReadRaws = hwtap_status (*)(const Set&, const Plan&, std::uint64_t*, hwtap_status*,
                                    hwtap_stamp*) noexcept;

  struct Plan {
    ReadRaws read_raws = read_raws_of_any;  // for a caller that wants no doubles
    std::vector<const Binding*> bindings;
    const Binding* lead = nullptr;  // null unless all are in one ring
    bool side_by_side = false;      // two or more, as they lie in the slot
    std::vector<Member> members;
    std::vector<double> scales;
    std::vector<Causes> causes;
  };

  static bool read_quickly(const Plan& plan, Arrays out) noexcept;
  hwtap_status read_any(double* values, std::uint64_t* raws, hwtap_status* statuses,
                        hwtap_stamp* stamp) const noexcept;

  static hwtap_status read_raws_of_any(const Set& set, const Plan& plan, std::uint64_t* raws,
                                       hwtap_status* statuses, hwtap_stamp* stamp) noexcept;
  static hwtap_status read_neighbours_with_avx2(const Set& set, const Plan& plan, std::uint64_t* raws,
                                                hwtap_status* statuses, hwtap_stamp* stamp) noexcept;

  const BindingTable& table_;
  std::atomic<const Plan*> plan_{nullptr};
  std::vector<hwtap_metric> metrics_;
  std::deque<Plan> plans_;  // earlier ones stay: a signal handler may be in one
};

}  // namespace hwtap::stream
