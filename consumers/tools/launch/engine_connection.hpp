// How every command reaches an engine: the one named, one that is running, or else a private one.
#pragma once

#include "consumers/stream/handles/attachment.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::launch {

// What the user has said about the engine.
struct EngineSpec {
  std::optional<std::string> segment;
  std::vector<std::string>
      options;  // hwtapd's, as name, value, name, value; any of them means a private engine

  stream::Locator locator() const { return stream::Locator(segment ? segment->c_str() : nullptr); }
};

class NoSuchMetric : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class EngineConnection {
 public:
  // `diagnose` accepts a dead engine that nobody named. The last two make a private engine sample faster.
  enum class Purpose { read, diagnose, follow_node, follow_command };

  // Throws if a named engine cannot be opened, or a private one cannot start. A named engine may be dead.
  explicit EngineConnection(const EngineSpec& spec, Purpose purpose = Purpose::read);

  stream::Attachment& reader() { return *reader_; }
  bool is_private() const { return engine_.has_value(); }
  PrivateEngine* private_engine() { return engine_ ? &*engine_ : nullptr; }

  // Waits, once, for a private engine's sources, since a vendor's library may take seconds to start.
  void await_sources();

  // Throws NoSuchMetric for a pattern that matches nothing, even once the sources have started.
  void require(const model::Patterns& patterns);

 private:
  std::optional<PrivateEngine> engine_;
  std::optional<stream::Attachment> reader_;
  bool awaited_ = false;
};

}  // namespace hwtap::launch
