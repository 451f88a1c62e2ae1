// For old segments, whose source records have no `awaits_read` and say it in the words of the reason.
#pragma once

#include <string_view>

namespace hwtap::shm {

inline bool tells_of_awaited_read(std::string_view reason) {
  return reason.starts_with("the first read of ");
}

}  // namespace hwtap::shm
