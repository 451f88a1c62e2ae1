#include "engine/sources/cgroup/kills_below.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/decode/numbers.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine::cgroup {
namespace {

constexpr int kDeepest = 32;
constexpr std::int64_t kSettlingNs = 50'000'000;
constexpr int kDirectoryFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

// Reads the oom_kill row, which /proc/vmstat and memory.oom_control both have.
Reading kills_in(std::string_view text) noexcept {
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (take_word(line) == "oom_kill") return parse_number(line);
  }
  return {0, shm::Cause::empty};
}

}  // namespace

KillsBelow::KillsBelow(const Root& root, const Path& directory)
    : top_(open(directory.c_str(), kDirectoryFlags)) {
  if (root.has_sysfs()) vmstat_.emplace(root / "proc/vmstat");
}

std::uint64_t KillsBelow::count() {
  if (!may_have_risen()) return total_;
  lseek(top_.get(), 0, SEEK_SET);
  for (auto& [inode, known] : groups_) known.seen = false;
  visit_children(top_.get(), 1);
  std::erase_if(groups_, [](const auto& group) { return !group.second.seen; });
  return total_;
}

// A search costs several system calls for each group, so it is made only when the node has had a kill.
bool KillsBelow::may_have_risen() noexcept {
  struct stat status {};
  // A directory has two links, and one more for each directory in it.
  if (fstat(top_.get(), &status) != 0 || (status.st_nlink == 2 && groups_.empty())) return false;
  if (!vmstat_) return true;
  const std::int64_t now_ns = monotonic_ns();
  vmstat_->read(now_ns);
  const Reading node = kills_in(vmstat_->text());
  // The kernel raises the node's count just before the group's, so searches go on until one is made well
  // after.
  if (!node.ok() || std::exchange(node_kills_, node.raw) != node.raw) {
    is_search_due_ = true;
    settled_ns_ = now_ns + kSettlingNs;
  }
  return std::exchange(is_search_due_, now_ns < settled_ns_);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepest
void KillsBelow::visit_children(int directory, int depth) {
  // opendir() would allocate, and glibc 2.28 has no wrapper for this call.
  alignas(dirent64) std::array<char, 1024> entries{};
  for (ssize_t bytes = 0; (bytes = syscall(SYS_getdents64, directory, entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      offset += entry->d_reclen;
      const std::string_view name(static_cast<const char*>(entry->d_name));
      if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || name == "." || name == "..") continue;
      const Descriptor child(openat(directory, entry->d_name, kDirectoryFlags | O_NOFOLLOW));
      note_kills(child.get(), entry->d_ino);
      if (child && depth < kDeepest) visit_children(child.get(), depth + 1);
    }
  }
}

void KillsBelow::note_kills(int directory, ino_t inode) {
  const Descriptor file(openat(directory, "memory.oom_control", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 256> text{};
  const ssize_t bytes = file ? read(file.get(), text.data(), text.size()) : 0;
  const Reading kills = kills_in({text.data(), static_cast<std::size_t>(std::max<ssize_t>(bytes, 0))});
  if (kills.raw == 0 && !groups_.contains(inode)) return;
  Known& known = groups_[inode];
  known.seen = true;
  if (kills.raw <= known.kills || kills.raw > UINT32_MAX) return;
  total_ += kills.raw - std::exchange(known.kills, kills.raw);
}

}  // namespace hwtap::engine::cgroup
