// A summary as HTML, in a bounded size.
#pragma once

#include "consumers/render/phrases.hpp"

namespace hwtap::render {

// The heading, verdict, latencies, findings and regions.
std::string overview_html(const Summary& summary);

std::string metrics_html(const Summary& summary);

}  // namespace hwtap::render
