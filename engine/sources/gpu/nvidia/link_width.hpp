// How wide an NVIDIA card's PCIe link could be. NVML claims sixteen lanes for cards that are built with
// eight, and so does the PCIe capability of some.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/access/root.hpp"
#include "engine/decode/numbers.hpp"
#include "engine/probe/field.hpp"

namespace hwtap::engine::nvidia {

class WidestLink {
 public:
  WidestLink() = default;

  // Reads sysfs, which may wake the GPU. `device` is its directory there.
  WidestLink(std::string_view product, const Path& device);

  // Whether a look at the link could still change the answer. `claimed` is NVML's maximum.
  bool may_widen(std::uint64_t claimed) const noexcept { return widest_seen_ < claimed; }
  void saw(Reading width) noexcept;

  // The widest that the link could be. There is no value where a card that is built with eight lanes cannot
  // be told from one that has lost eight.
  Reading lanes(std::uint64_t claimed) const noexcept;

 private:
  std::vector<std::uint64_t> limits_;  // the lanes of the model, the card and the slot, where known
  bool confirmed_ = false;             // something other than NVML says how the card is built
  std::uint64_t widest_seen_ = 0;
};

}  // namespace hwtap::engine::nvidia
