// The words for a verdict and an account. Callers escape them for their output.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::render {

using namespace model;

// The limit's name in JSON, such as "waiting_for_cpu".
const char* limit_name(Verdict::Limit limit);

// "waiting for a CPU", for a place in kTimeParts.
const char* part_words(std::size_t part);

// "70 % running, 30 % blocked": whole percentages that add up to 100, each with its words.
std::string percentages_text(const std::vector<std::pair<std::string, double>>& parts);

// What limited the run, the split of its time, and what to try next.
std::string verdict_text(const Summary& summary);

// A heading and a sentence for each of the account's CPU time, memory and I/O.
std::vector<std::pair<std::string, std::string>> account_rows(const Account& account);

// What the run's account could not see, a clause for each blind spot.
std::vector<std::string> blind_spots_of(const Summary& summary);

}  // namespace hwtap::render
