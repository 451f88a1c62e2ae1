// The loops behind RegisterReader. Each is unrolled for its length, so that a layout loaded at run time costs
// little more than code written for it.
#pragma once

#include "engine/decode/registers.hpp"

namespace hwtap::engine {

inline constexpr std::size_t kLongestPass = 12;

// Each returns the loop for `count` loads, from 1 to kLongestPass.
Pass::Run whole_dwords_pass(std::size_t count);  // big-endian
Pass::Run cut_dwords_pass(std::size_t count);    // big-endian, each with a Cuts
Pass::Run splits_pass(std::size_t count);        // big-endian

// Makes one load of any kind.
bool any_load_pass(const volatile std::byte* base, const Pass& pass) noexcept;

// Cuts more values out of a word that an earlier pass has loaded.
bool more_cuts_pass(const volatile std::byte* base, const Pass& pass) noexcept;

}  // namespace hwtap::engine
