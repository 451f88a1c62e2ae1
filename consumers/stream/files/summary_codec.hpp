// A summary as bytes, for its way from a node of a job to the helper that writes the report. The bytes are
// never stored, so their format changes freely with the model.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::stream {

// Leaves out the figures that no report shows.
std::string encode_summary(model::Summary summary);

// Nothing if the bytes are not those of a summary. Throws if they are another build's, or damaged.
std::optional<model::Summary> decode_summary(std::string_view bytes);

}  // namespace hwtap::stream
