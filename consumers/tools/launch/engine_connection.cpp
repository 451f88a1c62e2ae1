#include "consumers/tools/launch/engine_connection.hpp"

#include <utility>

#include "base/error.hpp"

namespace hwtap::launch {
namespace {

// Whether a source that starts late may add matches. Both vendors' sources add to gpu.*, and all to engine.*.
bool spans_sources(const model::Pattern& pattern) {
  const std::string source = pattern.name().substr(0, pattern.name().find('.'));
  return source == "gpu" || source == "engine" || source.find_first_of("*?[") != std::string::npos;
}

}  // namespace

EngineConnection::EngineConnection(const EngineSpec& spec, Purpose purpose) {
  if (spec.options.empty()) {
    const stream::Locator locator = spec.locator();
    try {
      if (reader_.emplace(locator).alive() || locator.named() || purpose == Purpose::diagnose) return;
    } catch (const shm::AttachError&) {
      if (locator.named()) throw;
    }
    reader_.reset();
  }
  std::vector<std::string> options = spec.options;
  if (purpose == Purpose::follow_node || purpose == Purpose::follow_command)
    options.insert(options.end(), {"--usual-period", "10ms"});
  engine_.emplace(options, purpose == Purpose::follow_command);
  reader_.emplace(stream::Locator(engine_->segment().c_str()));
}

void EngineConnection::await_sources() {
  if (engine_ && !std::exchange(awaited_, true)) tell(reader_->await_sources());
}

void EngineConnection::require(const model::Patterns& patterns) {
  for (const model::Pattern& pattern : patterns) {
    if (spans_sources(pattern) || reader_->list(pattern).empty()) await_sources();
    if (reader_->list(pattern).empty()) throw NoSuchMetric(reader_->explain_miss(pattern).text());
  }
}

}  // namespace hwtap::launch
