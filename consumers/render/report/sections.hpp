// A summary as HTML, in a bounded size.
#pragma once

#include "consumers/render/job/job_report.hpp"
#include "consumers/render/phrases.hpp"

namespace hwtap::render {

// The heading, verdict, latencies, findings and regions.
std::string overview_html(const Summary& summary);

std::string metrics_html(const Summary& summary);

std::string job_html(const std::vector<Section>& sections);

}  // namespace hwtap::render
