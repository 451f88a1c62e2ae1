// Finds the rings to follow: those in a directory, or this process's own.
#pragma once

#include <list>
#include <memory>

#include "consumers/analysis/marks/mark_drain.hpp"
#include "shm/mapping.hpp"

namespace hwtap::analysis {

class Tracks {
 public:
  // With no directory, this process's threads, from now on.
  Tracks(std::optional<std::string> directory, Sink& sink)
      : directory_(std::move(directory)), sink_(sink), names_(sink) {}

  // Returns the most entries that any ring had.
  std::uint64_t collect();

  // Ends every track at that time.
  void seal(std::int64_t time_ns);

  void add_drains(std::vector<Drain*>& drains);

 private:
  struct Track {
    std::string path;
    std::optional<shm::Mapping> mapping;
    std::unique_ptr<MarkDrain> drain;
  };

  void find_own();
  void find_files();
  void retire_the_dead();

  std::optional<std::string> directory_;
  Sink& sink_;
  Names names_;
  std::list<Track> tracks_;
  std::set<std::string> open_paths_;
  std::uint32_t count_ = 0;
  std::uint64_t unusable_ = 0;
  std::int64_t checked_ns_ = 0;
  bool begun_ = false;
};

}  // namespace hwtap::analysis
