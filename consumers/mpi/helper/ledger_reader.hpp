// Reads one rank's ledger, while the rank runs and after it has died. A stray write may have damaged any of
// it.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "consumers/model/rank_records.hpp"
#include "consumers/mpi/helper/ledger.h"

namespace hwtap::mpi {

class LedgerReader {
 public:
  // Maps it through the rank's descriptor. That fails if /proc does not show the rank under this pid.
  LedgerReader(pid_t process, int descriptor, std::uint64_t key, std::uint32_t rank);

  explicit operator bool() const { return ledger_ != nullptr; }
  bool has_fate() const { return __atomic_load_n(&ledger_->fate, __ATOMIC_ACQUIRE) != LEDGER_RUNNING; }
  bool has_aborted() const { return LEDGER_LOAD(ledger_->fate) >= LEDGER_ABORTED; }

  // For a rank that has gone: whether it never came back from the handling of an error in its last call.
  bool died_in_error() const;

  // The rank's state as of that tick, or as of its own end. With `with_functions`, it has what was added to
  // them since the last such call.
  model::RankState state(std::uint64_t now_ticks, bool with_functions);

  // By the path of the region that was the innermost.
  std::map<std::vector<std::string>, std::vector<model::MpiFunction>> functions_in_regions() const;
  bool lacks_regions() const { return LEDGER_LOAD(ledger_->lacks_regions) != 0; }

  // Lets a rank that is in MPI_Abort go on.
  void release_abort() { LEDGER_STORE(ledger_->abort_is_reported, 1); }

 private:
  struct Unmap {
    void operator()(ledger* memory) const;
  };

  // The sums of one function's cells.
  struct Sums {
    std::uint64_t calls = 0;
    std::uint64_t ticks = 0;
    std::uint64_t bytes = 0;
    std::array<std::uint64_t, LEDGER_SIZE_BUCKETS> sizes{};

    void add(const ledger_cell& cell);
  };

  void each_cell(const auto& take) const;
  std::string name_of(std::uint32_t function) const;
  model::MpiFunction rise_of(std::uint32_t function, const Sums& before, const Sums& now) const;

  // `all` comes with the calls that are open.
  void add_functions(model::RankState& state, std::map<std::uint32_t, Sums> all);
  std::int64_t ns_of(std::uint64_t ticks) const;

  std::unique_ptr<ledger, Unmap> ledger_;
  ledger_moment mapped_ = ledger_now();
  double tick_ns_ = 1;
  std::map<std::uint32_t, Sums> told_;
  double file_share_ = 0;  // of its time in MPI
};

}  // namespace hwtap::mpi
