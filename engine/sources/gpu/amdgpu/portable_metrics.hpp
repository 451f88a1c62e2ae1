// gpu.* from whichever of an AMD GPU's own metrics it has.
#pragma once

#include "engine/sources/gpu/amdgpu/card.hpp"

namespace hwtap::engine::amdgpu {

class PortableMetrics {
 public:
  // Appends its own fields. The rest are the GPU's. `revision` is 0.0 while nothing has been read.
  PortableMetrics(const Card& card, gpu_metrics::Revision revision, std::vector<Field>& fields);

  // `cells` are those of all the fields, and the GPU's own have been set.
  void fill(const Cells& cells) noexcept;

 private:
  // The elements of one metric, and what turns their mean into the portable unit.
  struct Input {
    std::vector<std::size_t> places;
    double factor = 1;

    Reading mean(const Cells& cells) const noexcept;
  };

  struct Residency {
    std::size_t place;
    std::uint64_t reason;
    Reading last;
  };

  Reading reasons(const Cells& cells) noexcept;
  Reading reasons_from_bits(const Cells& cells) const noexcept;
  Reading reasons_from_residency(const Cells& cells) noexcept;

  std::size_t first_cell_;
  bool overstates_hotspot_;
  bool shares_numbering_;
  Input power_, energy_, busy_, clock_, temperature_, hotspot_, independent_bits_, own_bits_, tick_;
  std::vector<Residency> residencies_;
  std::optional<std::uint64_t> last_tick_;
  Reading last_reasons_;
};

}  // namespace hwtap::engine::amdgpu
