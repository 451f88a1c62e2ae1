// Parsers for the values that both an option and a key can give. Each throws UsageError, and the caller adds
// the option's name or the key's line.
#pragma once

#include <string_view>

#include "engine/config/settings.hpp"

namespace hwtap::engine {

using Names = std::vector<std::string>;

Duration parse_period(std::string_view text);
Readers parse_readers(std::string_view text);
TimelineReaders parse_timeline_readers(std::string_view text);
unsigned parse_cpu(std::string_view text);
std::string parse_name(std::string_view typed);

// The member of `known` that `word` spells, in any letter case. `what` is a noun for the message.
std::string choose(std::string_view word, const Names& known, std::string_view what);

// The sources that `items` name. Each item may itself be a list with commas.
std::set<std::string> parse_sources(const Names& items, const Names& known);

}  // namespace hwtap::engine
