// For segments whose source records end before `awaits_read`. Their format put that fact in the reason's
// words.
#pragma once

#include <string_view>

namespace hwtap::shm {

inline bool tells_of_awaited_read(std::string_view reason) {
  return reason.starts_with("the first read of ");
}

}  // namespace hwtap::shm
