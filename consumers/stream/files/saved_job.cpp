#include "consumers/stream/files/saved_job.hpp"

namespace hwtap::stream {
namespace {

// Far more than MPI has, and than a name or a verdict takes.
constexpr std::size_t kMostSavedFunctions = 4096;
constexpr std::size_t kLongestSavedName = 64;
constexpr std::size_t kLongestSavedVerdict = 4000;

// Null is no value. Anything else that is no number throws.
double number_or(const nlohmann::json& item, const char* key, double otherwise) {
  const auto found = item.find(key);
  return found == item.end() || found->is_null() ? otherwise : found->get<double>();
}

void add_function(const nlohmann::json& item, model::SavedJob& job) {
  if (job.functions.size() == kMostSavedFunctions) return;
  job.functions[item.at("name").get<std::string>().substr(0, kLongestSavedName)] = {
      item.at("calls"), item.at("seconds"), number_or(item, "bytes", 0)};
}

}  // namespace

bool is_jobs_verdict(const nlohmann::json& verdict) {
  return verdict.is_object() && verdict.value("split", nlohmann::json()).contains("computing");
}

void add_verdict(const nlohmann::json& verdict, model::SavedJob& job) {
  if (!verdict.is_object()) return;
  job.limit = verdict.value("limit", "").substr(0, kLongestSavedName);
  job.verdict_text = verdict.value("text", "").substr(0, kLongestSavedVerdict);
  if (!is_jobs_verdict(verdict)) return;
  model::RankSplit& split = job.split.emplace();
  for (const model::RankPart& part : model::kRankParts) split.*part.seconds = verdict["split"].at(part.key);
}

void want_job_members(SummaryMembers& wanted, model::SavedJob& job) {
  wanted.lengths["ranks"] = &job.ranks;
  wanted.lengths["nodes"] = &job.nodes;
  for (const model::JobEfficiency& one : model::kJobEfficiencies) wanted.numbers[one.key] = &(job.*one.share);
  wanted.lists["mpi_functions"] = [&job](const nlohmann::json& item) { add_function(item, job); };
  wanted.objects["ending"] = [&job](const nlohmann::json&) { job.ended_badly = true; };
  wanted.objects["mpi_seconds"] = [&job](const nlohmann::json& spread) {
    job.mpi_seconds = number_or(spread, "mean", model::kNoNumber);
  };
}

}  // namespace hwtap::stream
