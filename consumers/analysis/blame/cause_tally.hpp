// Adds up time by cause and name.
#pragma once

#include <map>

#include "consumers/model/blame.hpp"

namespace hwtap::analysis {

class CauseTally {
 public:
  // Past a few hundred names, further ones count as having none.
  void add(const model::Blamed& what, std::int64_t time_ns, std::uint64_t count);

  // The largest first.
  std::vector<model::BlameShare> ranked() const;

 private:
  struct Row {
    model::BlameShare share;
    std::map<std::string, std::int64_t> by_call;
  };

  std::map<std::tuple<model::Delay, std::string, bool>, Row> rows_;
};

}  // namespace hwtap::analysis
