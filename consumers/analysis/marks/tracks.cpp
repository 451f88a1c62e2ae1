#include "consumers/analysis/marks/tracks.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "consumers/analysis/marks/threads.hpp"
#include "shm/support/descriptor.hpp"

namespace hwtap::analysis {
namespace {

constexpr std::int64_t kCheckEveryNs = 50'000'000;

Descriptor open_ring(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
}

}  // namespace

void Tracks::find_own() {
  for (const MarkRing* ring : own_rings(count_))
    tracks_.push_back({.drain = std::make_unique<MarkDrain>(*ring, count_++, begun_, names_, sink_)});
  begun_ = true;
}

void Tracks::find_files() {
  unusable_ = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory_.value_or(""), error), end; entry != end;
       entry.increment(error)) {
    const std::string path = entry->path();
    if (open_paths_.contains(path)) continue;
    ++unusable_;
    const Descriptor file = open_ring(path);
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || status.st_size != sizeof(MarkRing)) continue;
    shm::Mapping mapping(file.get(), sizeof(MarkRing), shm::Mapping::Access::read);
    const auto& ring = *reinterpret_cast<const MarkRing*>(mapping.data());
    if (ring.magic.load(std::memory_order_acquire) != MarkRing::kMagic) continue;
    --unusable_;
    open_paths_.insert(path);
    tracks_.push_back(
        {path, std::move(mapping), std::make_unique<MarkDrain>(ring, count_++, true, names_, sink_)});
  }
}

// So that a command of many short processes does not fill /dev/shm.
void Tracks::retire_the_dead() {
  for (Track& track : tracks_) {
    if (!track.mapping || flock(open_ring(track.path).get(), LOCK_SH | LOCK_NB) != 0) continue;
    track.drain->seal(shm::monotonic_ns());
    track.mapping.reset();
    if (unlink(track.path.c_str()) == 0) open_paths_.erase(track.path);
  }
  tracks_.remove_if([](const Track& track) {
    return track.drain->is_sealed() && track.drain->next_ns() == Drain::kNothing;
  });
}

std::uint64_t Tracks::collect() {
  directory_ ? find_files() : find_own();
  std::uint64_t most = 0;
  for (const Track& track : tracks_) most = std::max(most, track.drain->collect());
  if (const std::int64_t now_ns = shm::monotonic_ns(); now_ns - checked_ns_ > kCheckEveryNs) {
    checked_ns_ = now_ns;
    retire_the_dead();
  }
  return most;
}

void Tracks::seal(std::int64_t time_ns) {
  directory_ ? find_files() : find_own();
  for (const Track& track : tracks_) track.drain->seal(time_ns);
  if (unusable_ > 0) sink_.loss({.marks = unusable_});
}

void Tracks::add_drains(std::vector<Drain*>& drains) {
  for (const Track& track : tracks_) drains.push_back(track.drain.get());
}

}  // namespace hwtap::analysis
