// The engine that a command reads: the one named, one that is running, or a private one.
#pragma once

#include "consumers/stream/handles/attachment.hpp"
#include "consumers/tools/cli/request.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::cli {

// A pattern matches nothing.
class NoSuchMetric : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Connection {
 public:
  explicit Connection(const Request& request);

  stream::Attachment& reader() { return *reader_; }
  bool is_private() const { return engine_.has_value(); }
  launch::PrivateEngine* private_engine() { return engine_ ? &*engine_ : nullptr; }

  // What the patterns match, each metric once, in the patterns' order. With no pattern, all.
  std::vector<hwtap_metric> select(const std::vector<model::Pattern>& patterns);

  // A vendor's library may take seconds to start. This waits for those of a private engine, once.
  void await_sources();

  // Throws NoSuchMetric.
  void require(const std::vector<model::Pattern>& patterns);

 private:
  std::optional<launch::PrivateEngine> engine_;
  std::unique_ptr<stream::Attachment> reader_;
  bool awaited_ = false;
};

}  // namespace hwtap::cli
