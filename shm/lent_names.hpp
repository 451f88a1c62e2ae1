// A run lends its command a segment and a directory for marks, in HWTAP_SEGMENT and HWTAP_MARKS. Launchers
// copy the environment to other nodes and to batch jobs, where those must count as unset. The paths
// themselves say that they are lent, so that a name which the user gave is never taken for one:
//
//   /dev/shm/hwtap.UID.private.NUMBER[TAGS]       a private engine's segment
//   /dev/shm/hwtap.UID.marks.XXXXXX/SECRET[TAGS]  a directory for marks
//   /run/hwtap/./segment                          a shared engine, which the run found in a default place
#pragma once

#include <string>
#include <string_view>

namespace hwtap::shm {

// The end of a private path that begins with `prefix`: this process's Slurm job, and the node if others may
// see the directory.
std::string private_tags(std::string_view prefix);

// Whether the path is private to a run on another node, to one that has ended, or to one that only submitted
// this batch job. It allocates nothing.
bool is_of_a_distant_run(const char* path) noexcept;

// The same file, spelled so that a reader goes on to its own default places if no engine runs there.
std::string lent_default(const std::string& path);

struct InheritedSegment {
  std::string name;       // empty if HWTAP_SEGMENT is unset, or counts as unset
  bool is_named = false;  // false for a default place
};

// Empty in a set-id program, whose user must not choose what it trusts.
InheritedSegment inherited_segment();

}  // namespace hwtap::shm
