// A summary as HTML, in a bounded size.
#pragma once

#include "consumers/analysis/output.hpp"
#include "consumers/job/job.hpp"

namespace hwtap::recording {

// The heading, findings, regions and slow marks.
std::string overview_html(const analysis::Summary& summary);

// `lead` goes before the heading.
std::string contrast_html(const analysis::Contrast& contrast, const std::string& lead);

// From the first few of `count` pieces of contrast_html.
std::string slow_marks_html(const std::vector<std::string>& rankings, std::size_t count);

std::string metrics_html(const analysis::Summary& summary);

std::string job_html(const std::vector<job::Section>& sections);

}  // namespace hwtap::recording
