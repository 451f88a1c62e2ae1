// A timeline of every CPU for one reader, which timeline.bpf.c writes for as long as this object lasts.
#pragma once

#include <sys/types.h>

#include "engine/bpf/programs.hpp"

namespace hwtap::engine {

struct TimelineReader {
  pid_t pid = 0;
  uid_t uid = 0;
  std::uint32_t pid_namespace = 0;  // its inode
  bool sees_other_users = false;
};

class TimelineHooks {
 public:
  // Throws std::runtime_error.
  explicit TimelineHooks(const TimelineReader& reader);

  // Of the array that shm/timeline_layout.h describes.
  int descriptor() const { return programs_.array_descriptor(); }

 private:
  BpfPrograms programs_;
};

}  // namespace hwtap::engine
