// Version 1 counts a kill for lack of memory only in the victim's own group, where version 2 counts it in
// each group above too. This adds up the groups below one, so that both versions give the same figure.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "engine/access/kept_file.hpp"
#include "engine/access/root.hpp"

namespace hwtap::engine::cgroup {

class KillsBelow {
 public:
  KillsBelow(const Root& root, const Path& directory);

  // The kills so far, with those of groups that have since been removed. Allocates only for a group's first
  // kill.
  std::uint64_t count();

 private:
  struct Known {
    std::uint64_t kills = 0;
    bool seen = false;
  };

  bool may_have_risen() noexcept;
  void visit_children(int directory, int depth);
  void note_kills(int directory, ino_t inode);

  Descriptor top_;
  std::optional<KeptFile> vmstat_;  // only on a real kernel, where it tells when a search is needed
  std::uint64_t node_kills_ = 0;
  bool is_search_due_ = true;
  std::int64_t settled_ns_ = 0;  // when the last kill will have reached its group's count
  std::map<ino_t, Known> groups_;
  std::uint64_t total_ = 0;
};

}  // namespace hwtap::engine::cgroup
