// How every command reaches an engine: the one named, one that is running, or else a private one.
#pragma once

#include "consumers/stream/handles/attachment.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::launch {

// What the user has said about the engine.
struct EngineSpec {
  std::optional<std::string> segment;
  std::optional<std::chrono::nanoseconds> requested_period;  // of that segment's engine
  std::vector<std::string>
      options;  // hwtapd's, as name, value, name, value; any of them means a private engine

  stream::Locator locator() const { return stream::Locator(segment ? segment->c_str() : nullptr); }
};

// What a command wants of an engine, which decides how a private one samples.
struct EngineUse {
  bool accepts_dead_engine = false;  // even one that nobody named
  bool is_beside_command = false;    // which must not wait for a slow source, or lose scratch space
  bool wants_details = true;         // the sources that no finding or overview uses

  // As hwtapd's --period takes them, or null for its default. The first is the period once a reader asks.
  const char* usual_period = nullptr;
  const char* resting_period = nullptr;
};

class NoSuchMetric : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class EngineConnection {
 public:
  // Throws if a named engine cannot be opened, or a private one cannot start. A named engine may be dead.
  explicit EngineConnection(const EngineSpec& spec, const EngineUse& use = {});

  stream::Attachment& reader() { return *reader_; }
  bool is_private() const { return engine_.has_value(); }
  PrivateEngine* private_engine() { return engine_ ? &*engine_ : nullptr; }

  // Waits, once, for a private engine's sources, since a vendor's library may take seconds to start.
  void await_sources();

  // A sentence for a summary, if some sources are still starting.
  std::optional<std::string> late_sources();

  // Throws NoSuchMetric for a pattern that matches nothing, even once the sources have started.
  void require(const model::Patterns& patterns);

  // Holds the period that the user asked of a named engine, for what the patterns match or else for all.
  // Returns a sentence if the engine grants less.
  std::optional<std::string> hold_requested_period(const model::Patterns& patterns);

  // The metrics that any of the patterns matches.
  std::vector<hwtap_metric> matching(const model::Patterns& patterns);

 private:
  std::optional<std::chrono::nanoseconds> requested_period_;
  std::optional<PrivateEngine> engine_;
  std::optional<stream::Attachment> reader_;
  bool awaited_ = false;
};

}  // namespace hwtap::launch
