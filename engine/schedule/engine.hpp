#pragma once

#include "engine/schedule/supervisor.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// Its threads never end, so it must never be destroyed. The process ends with retire() and _exit().
class Engine {
 public:
  // Creates the segment, still nameless, and starts the pinned thread.
  Engine(const Settings& settings, const Root& root, const CpuChoice& cpus, const shm::Hardware& hardware,
         const std::string& segment_path);
  ~Engine() = delete;

  // Names the segment and returns, once every group has been tried or nearly a second has passed.
  void start();

  void tend() { publisher_.tend(); }
  bool beating() noexcept { return publisher_.beating(); }
  void retire() noexcept { publisher_.retire(); }
  Warnings& warnings() noexcept { return warnings_; }

 private:
  Settings settings_;
  Root root_;
  Warnings warnings_;
  Publisher publisher_;
  Lanes lanes_;
  std::optional<Countdown> surveyed_;
  std::optional<Countdown> tried_;
};

}  // namespace hwtap::engine
