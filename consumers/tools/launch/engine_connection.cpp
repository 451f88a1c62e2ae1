#include "consumers/tools/launch/engine_connection.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/render/units.hpp"
#include "consumers/stream/handles/failure.hpp"

namespace hwtap::launch {
namespace {

// Whether a source that starts late may add matches. Both vendors' sources add to gpu.*, and all to engine.*.
bool spans_sources(const model::Pattern& pattern) {
  const std::string source = pattern.name().substr(0, pattern.name().find('.'));
  return source == "gpu" || source == "engine" || source.find_first_of("*?[") != std::string::npos;
}

}  // namespace

EngineConnection::EngineConnection(const EngineSpec& spec, const EngineUse& use)
    : requested_period_(spec.requested_period) {
  if (spec.options.empty()) {
    const stream::Locator locator = spec.locator();
    try {
      if (reader_.emplace(locator).alive() || locator.named() || use.accepts_dead_engine) {
        if (use.wants_details) reader_->requests().start_sources_for(model::Pattern("*"));
        return;
      }
    } catch (const shm::AttachError&) {
      if (locator.named()) throw;
    }
    reader_.reset();
  }
  std::vector<std::string> options = spec.options;
  if (use.usual_period != nullptr) options.insert(options.end(), {"--usual-period", use.usual_period});
  if (use.resting_period != nullptr) options.insert(options.end(), {"--resting-period", use.resting_period});
  if (use.is_beside_command) options.emplace_back("--hurry");
  if (!use.wants_details) options.emplace_back("--defer-details");
  engine_.emplace(options, use.is_beside_command);
  reader_.emplace(stream::Locator(engine_->segment().c_str()));
}

void EngineConnection::await_sources() {
  if (engine_ && !std::exchange(awaited_, true)) tell(reader_->await_sources());
}

std::optional<std::string> EngineConnection::late_sources() {
  std::vector<std::string> late;
  for (const shm::Source& source : reader_->sources()) {
    if (source.is_starting()) late.push_back(printable(source.name));
  }
  if (late.empty()) return std::nullopt;
  return "The run did not wait for " + join(late, " or ") +
         " to start, so it lacks some or all of what that measures; name such a metric with -m to wait.";
}

std::vector<hwtap_metric> EngineConnection::matching(const model::Patterns& patterns) {
  std::vector<hwtap_metric> metrics;
  for (const model::Pattern& pattern : patterns)
    std::ranges::copy(reader_->list(pattern), std::back_inserter(metrics));
  return metrics;
}

std::optional<std::string> EngineConnection::hold_requested_period(const model::Patterns& patterns) {
  if (!requested_period_) return std::nullopt;
  const auto text = [](std::int64_t time_ns) { return render::readable(seconds_of(time_ns), "seconds"); };
  const std::string asked = "A period of " + text(requested_period_->count()) + " was asked for, but ";
  try {
    const shm::Answer answer =
        reader_->requests().request_period(matching(patterns), requested_period_->count());
    if (answer.outcome == shm::Answer::Outcome::granted) return std::nullopt;
    const std::string range = answer.longest_ns == answer.shortest_ns ? "" : " to " + text(answer.longest_ns);
    return asked + "the engine granted " + text(answer.shortest_ns) + range +
           ", within its sources' minimums, its request_budget and its capacity.";
  } catch (const stream::Failure& failure) {
    return asked + failure.what() + '.';
  }
}

void EngineConnection::require(const model::Patterns& patterns) {
  for (const model::Pattern& pattern : patterns) {
    reader_->requests().start_sources_for(pattern);
    if (spans_sources(pattern) || reader_->list(pattern).empty()) await_sources();
    if (reader_->list(pattern).empty()) throw NoSuchMetric(reader_->explain_miss(pattern).text());
  }
}

}  // namespace hwtap::launch
