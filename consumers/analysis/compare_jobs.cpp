#include "consumers/analysis/compare_jobs.hpp"

#include <cmath>

namespace hwtap::analysis {
namespace {

double count_over(std::uint64_t count, std::uint64_t other) {
  return count == 0 || other == 0 ? kNoNumber : static_cast<double>(count) / static_cast<double>(other);
}

FunctionUse use_by_each_rank(const SavedJob& job, const std::string& name) {
  const auto found = job.functions.find(name);
  if (found == job.functions.end()) return {};
  const auto ranks = static_cast<double>(job.ranks);
  return {found->second.calls / ranks, found->second.seconds / ranks, found->second.bytes / ranks};
}

std::vector<JobComparison::Function> compare_functions(const SavedJob& good, const SavedJob& bad) {
  // A job with no list did not count its functions, which is not the same as calling none.
  if (good.functions.empty() || bad.functions.empty() || good.ranks == 0 || bad.ranks == 0) return {};
  std::set<std::string> names;
  for (const SavedJob* job : {&good, &bad}) {
    for (const auto& [name, use] : job->functions) names.insert(name);
  }
  std::vector<JobComparison::Function> functions;
  functions.reserve(names.size());
  for (const std::string& name : names)
    functions.push_back({name, use_by_each_rank(good, name), use_by_each_rank(bad, name)});
  std::ranges::stable_sort(functions, std::greater(), [](const JobComparison::Function& one) {
    return std::abs(one.bad.seconds - one.good.seconds);
  });
  return functions;
}

}  // namespace

JobComparison compare_jobs(const SavedJob& good, double good_seconds, const SavedJob& bad,
                           double bad_seconds) {
  JobComparison jobs{.good = good, .bad = bad, .functions = compare_functions(good, bad)};
  if (!good.ended_badly && !bad.ended_badly && good_seconds > 0 && bad_seconds > 0)
    jobs.speed_up = good_seconds / bad_seconds;
  jobs.is_sized_by_ranks = good.ranks > 0 && bad.ranks > 0;
  if (!jobs.is_sized_by_ranks) {
    jobs.size_ratio = count_over(bad.nodes, good.nodes);
  } else if (!good.lacks_nodes && !bad.lacks_nodes) {
    jobs.size_ratio = count_over(bad.ranks, good.ranks);
    const double density_ratio = count_over(bad.ranks * good.nodes, good.ranks * bad.nodes);
    if (!std::isnan(density_ratio)) jobs.density_ratio = density_ratio;
  }
  return jobs;
}

}  // namespace hwtap::analysis
