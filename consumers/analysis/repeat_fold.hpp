// Folds the summaries of a command's repeats into the spread of each figure.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

using namespace model;

class RepeatFold {
 public:
  explicit RepeatFold(unsigned asked) { repeats_.asked = asked; }

  void add(const Summary& summary);

  // The number, from 1, of the repeat with the median length. There must have been one.
  unsigned median() const;

  // Adds the repeats to the median's summary, with every repeat's findings and blind spots in place of its
  // own.
  Summary finish(Summary of_median);

 private:
  // A repeat that was cut off says nothing of how long the command takes.
  bool is_whole(const Repeat& repeat) const { return repeat.status == repeats_.all[0].status; }
  void add_to_spreads(const Summary& summary);

  Repeats repeats_;
  std::vector<Unchecked> not_checked_;
  bool privileged_ = false;
};

}  // namespace hwtap::analysis
