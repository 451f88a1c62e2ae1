// hwtap serve: the HTTP server for Prometheus.
#pragma once

#include <chrono>

#include "consumers/stream/handles/attachment.hpp"

namespace hwtap::prometheus {

// Serves /metrics at `listen` until SIGINT or SIGTERM. A fast gauge's minimum and maximum cover `window`.
// `announce` gets a line with the URL, once the server listens.
void serve(stream::Attachment& reader, const model::Patterns& patterns, const std::string& listen,
           std::chrono::nanoseconds window, void (*announce)(std::string_view));

}  // namespace hwtap::prometheus
