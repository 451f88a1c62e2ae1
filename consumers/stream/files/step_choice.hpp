// Chooses one step among the recordings in a directory, since figures of two steps must never be added up.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hwtap::stream {

struct StepChoice {
  std::optional<std::string> wanted;  // JOB.STEP or STEP; without it, the step that began last
  std::vector<std::string> notes;     // for the user: what was chosen, and what was left out
};

// Those of `files` that belong to the chosen step, in their order. Some may be unreadable. Throws if the
// wanted step is not there.
std::vector<std::string> files_of_step(const std::vector<std::string>& files, StepChoice& choice);

}  // namespace hwtap::stream
