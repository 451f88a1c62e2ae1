// A segment's hardware description, in the structs of the C interface.
#pragma once

#include <hwtap/hwtap.h>

#include "shm/hardware.hpp"

namespace hwtap::stream {

class HardwareView {
 public:
  explicit HardwareView(shm::Hardware hardware);
  HardwareView(const HardwareView&) = delete;
  HardwareView& operator=(const HardwareView&) = delete;

  const hwtap_hardware& described() const noexcept { return described_; }

 private:
  // The C interface hands out arrays of pointers, so that a later release can lengthen each struct.
  template <class Item>
  struct List {
    std::vector<Item> items;
    std::vector<const Item*> pointers;

    template <class From, class Convert>
    const Item* const* fill(const std::vector<From>& all, Convert convert) {
      items.reserve(all.size());
      pointers.reserve(all.size());
      for (const From& one : all) pointers.push_back(&items.emplace_back(convert(one)));
      return pointers.data();
    }
  };

  shm::Hardware hardware_;
  List<hwtap_cache> caches_;
  List<hwtap_tlb> tlbs_;
  List<hwtap_core_kind> core_kinds_;
  List<hwtap_cpu> cpus_;
  List<hwtap_device> devices_;
  hwtap_hardware described_{};
};

}  // namespace hwtap::stream
