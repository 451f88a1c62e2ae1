// The output of `hwtap compare`.
#pragma once

#include "consumers/model/comparison.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {

std::string comparison_text(const model::Comparison& comparison, std::size_t most_rows);
void write_comparison_json(const model::Comparison& comparison, const Write& write);

}  // namespace hwtap::render
