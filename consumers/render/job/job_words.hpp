// The sentences on a job's findings, verdict and ending. Callers escape them for their output.
#pragma once

#include "consumers/model/job_findings.hpp"
#include "consumers/render/finding_text.hpp"

namespace hwtap::render {

// "n1, n2 and 6 more".
std::string hosts_text(const Hosts& hosts);

// "rank 3", "ranks 0-3,8", and past a few ranges "ranks 0,2,4 and 61 more".
std::string ranks_text(const RankSet& ranks);

// The finding's kind in JSON.
const char* job_finding_kind(const JobFinding& finding);
std::string job_finding_text(const JobFinding& finding);

std::string job_verdict_text(const JobVerdict& verdict, const JobTotals& job);

// How the job ended and who ended first, and then where its ranks were.
std::vector<std::string> ending_sentences(const JobEnding& ending, const JobTotals& job);

// The fate's name in JSON, such as "abort".
const char* fate_name(RankState::Fate fate);

}  // namespace hwtap::render
