// Percentiles and slow marks' causes as JSON. docs/latency.md is the specification.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {

void add_percentiles(JsonWriter& json, const model::Percentiles& percentiles);
void add_blame(JsonWriter& json, const model::Blame& blame, const model::Summary& summary);

}  // namespace hwtap::render
