// The processes that have run lately. They are read only in updates in which their page is shown.
#pragma once

#include "consumers/stream/account/node_processes.hpp"

namespace hwtap::top {

class ProcessList {
 public:
  struct Row {
    stream::Activity activity;
    double seconds = 0;  // that the activity is of
  };

  void advance() { ++update_; }

  // Those that ran since the last update, the busiest first. If that had no reading, this waits a moment for
  // one.
  const std::vector<Row>& rows();

 private:
  std::optional<stream::NodeProcesses> node_;
  std::uint64_t update_ = 1;
  std::uint64_t read_in_update_ = 0;
  std::int64_t read_ns_ = 0;
  std::vector<Row> rows_;
};

}  // namespace hwtap::top
