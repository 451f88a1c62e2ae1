#include "consumers/tools/cli/connection.hpp"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <unordered_set>
#include <utility>

namespace hwtap::cli {
namespace {

std::unique_ptr<stream::Attachment> attach_running(const Request& request) {
  if (!request.engine_options.empty()) return nullptr;
  const stream::Locator locator(request.segment ? request.segment->c_str() : nullptr);
  try {
    auto reader = std::make_unique<stream::Attachment>(locator);
    // A dead engine is what the doctor is there to find.
    if (!locator.named() && !reader->alive() && request.command != Command::doctor) reader.reset();
    return reader;
  } catch (const shm::AttachError&) {
    if (locator.named()) throw;
    return nullptr;
  }
}

// Groups are declared in whatever order their threads ran. Within a group, the order is the kernel's.
void sort_by_group(stream::Attachment& reader, std::vector<hwtap_metric>& metrics) {
  std::ranges::stable_sort(metrics, [&](hwtap_metric a, hwtap_metric b) {
    const stream::Entry& first = reader.describe(a);
    const stream::Entry& second = reader.describe(b);
    if (model::is_engines(first.metric) != model::is_engines(second.metric))
      return model::is_engines(second.metric);
    return strverscmp(first.group.c_str(), second.group.c_str()) < 0;
  });
}

// Each source may add to what it matches. Both vendors' do to gpu.*, and all to engine.*.
bool spans_sources(const model::Pattern& pattern) {
  const std::string source = pattern.name().substr(0, pattern.name().find('.'));
  return source == "gpu" || source == "engine" || source.find_first_of("*?[") != std::string::npos;
}

}  // namespace

Connection::Connection(const Request& request) : reader_(attach_running(request)) {
  if (reader_) return;
  std::vector<std::string> options = request.engine_options;
  const bool follows = request.command == Command::run || request.command == Command::record;
  if (follows) options.insert(options.end(), {"--usual-period", "10ms"});
  const std::string& segment = engine_.emplace(options, follows && !request.words.empty()).segment();
  reader_ = std::make_unique<stream::Attachment>(stream::Locator(segment.c_str()));
}

std::vector<hwtap_metric> Connection::select(const std::vector<model::Pattern>& patterns) {
  if (patterns.empty()) await_sources();
  std::vector<hwtap_metric> selected;
  std::unordered_set<hwtap_metric> seen;
  for (const model::Pattern& pattern : patterns.empty() ? std::vector{model::Pattern("*")} : patterns) {
    std::vector<hwtap_metric> found = reader_->list(pattern);
    sort_by_group(*reader_, found);
    std::ranges::copy_if(found, std::back_inserter(selected),
                         [&](hwtap_metric metric) { return seen.insert(metric).second; });
  }
  return selected;
}

void Connection::await_sources() {
  if (engine_ && !std::exchange(awaited_, true)) std::cerr << reader_->await_sources();
}

void Connection::require(const std::vector<model::Pattern>& patterns) {
  for (const model::Pattern& pattern : patterns) {
    if (spans_sources(pattern) || reader_->list(pattern).empty()) await_sources();
    if (reader_->list(pattern).empty()) throw NoSuchMetric(reader_->explain_miss(pattern).text());
  }
}

}  // namespace hwtap::cli
