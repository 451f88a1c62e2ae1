// A summary as HTML, in a bounded size.
#pragma once

#include "consumers/render/job/job_report.hpp"
#include "consumers/render/phrases.hpp"

namespace hwtap::render {

// The heading, findings, regions and slow marks.
std::string overview_html(const Summary& summary);

// One name's slow marks and what differs around them. `lead` goes before the heading.
std::string contrast_html(const Contrast& contrast, const std::string& lead);

// The section on slow marks. `rankings` come from contrast_html(), and are the first few of `count`.
std::string slow_marks_html(const std::vector<std::string>& rankings, std::size_t count);

std::string metrics_html(const Summary& summary);

std::string job_html(const std::vector<Section>& sections);

}  // namespace hwtap::render
