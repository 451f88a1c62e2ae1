// A summary as HTML, in a bounded size.
#pragma once

#include "consumers/analysis/output.hpp"
#include "consumers/job/job.hpp"

namespace hwtap::recording {

// The heading, findings, regions and slow marks.
std::string overview_html(const analysis::Summary& summary);

std::string metrics_html(const analysis::Summary& summary);

std::string job_html(const std::vector<job::Section>& sections);

}  // namespace hwtap::recording
