#include "consumers/stream/files/step_choice.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/stream/files/job_directory.hpp"
#include "consumers/stream/files/replay.hpp"

namespace hwtap::stream {
namespace {

struct RecordedStep {
  JobIdentity job;
  std::string program;
  std::int64_t wall_ns = 0;  // when its first node began
  std::set<std::string> files;
  std::string label;  // within its job

  std::string name() const { return job.id.empty() ? label : job.id + '.' + label; }
};

// In the order that they began. The files that cannot be read go into `unknown`.
std::vector<RecordedStep> steps_in(const std::vector<std::string>& files, std::vector<std::string>& unknown) {
  std::map<std::tuple<std::string, std::string, std::uint64_t>, RecordedStep> found;
  for (const std::string& file : files) {
    const std::optional<RecordedStart> one = start_of(file);
    if (!one) {
      unknown.push_back(file);
      continue;
    }
    const JobIdentity& job = one->start.job;
    // An mpirun may start its own node's ranks outside the step that it makes for the rest.
    RecordedStep& step = found[{job.id, job.ranks == 0 || job.key == 0 ? job.step : "", job.key}];
    if (step.files.empty() || step.job.step.empty()) step.job = job;
    if (step.program.empty() && !one->start.command.empty()) step.program = one->start.command[0];
    step.wall_ns = step.files.empty() ? one->wall_ns : std::min(step.wall_ns, one->wall_ns);
    step.files.insert(file);
  }
  std::vector<RecordedStep> steps;
  steps.reserve(found.size());
  for (auto& entry : found) steps.push_back(std::move(entry.second));
  std::ranges::stable_sort(steps, {}, &RecordedStep::wall_ns);
  std::map<std::string, unsigned> uses;
  for (RecordedStep& step : steps) {
    step.label = step.job.step.empty() ? "run" : step.job.step;
    if (const unsigned use = ++uses[step.name()]; use > 1) step.label += '-' + std::to_string(use);
  }
  return steps;
}

std::string step_text(const RecordedStep& step) {
  return printable(step.name()) + (step.program.empty() ? "" : " (" + quote(step.program) + ')');
}

std::string steps_text(const std::vector<RecordedStep>& steps, const RecordedStep* but) {
  constexpr std::size_t kMostNamed = 16;
  std::vector<std::string> texts;
  for (const RecordedStep& step : steps) {
    if (&step != but) texts.push_back(step_text(step));
  }
  if (texts.size() > kMostNamed) {
    const std::size_t more = texts.size() - kMostNamed;
    texts.erase(texts.begin(), texts.end() - kMostNamed);
    texts.push_back("and " + std::to_string(more) + " earlier");
  }
  return join(texts, ", ");
}

const RecordedStep& wanted_step(const std::vector<RecordedStep>& steps, const std::string& wanted) {
  const auto found = std::find_if(steps.rbegin(), steps.rend(), [&](const RecordedStep& step) {
    return step.name() == trim(wanted) || step.label == trim(wanted);
  });
  if (found != steps.rend()) return *found;
  throw UsageError("--step: no recording is of " + quote(wanted) + "; choose from " +
                   steps_text(steps, nullptr));
}

// Whether a file that cannot be read may be the step's, by its name.
bool may_belong_to(const RecordedStep& step, const std::string& file) {
  const std::string stem = std::filesystem::path(file).stem();
  if (step.job.nodes != 0 && step.files.size() >= step.job.nodes) return false;
  if (stem != host_in_name(file)) return stem == host_in_name(file) + '@' + step_tag(step.job);
  return std::ranges::none_of(step.files, [&](const std::string& own) { return host_in_name(own) == stem; });
}

}  // namespace

std::vector<std::string> files_of_step(const std::vector<std::string>& files, StepChoice& choice) {
  if (files.size() == 1 && !choice.wanted) return files;
  std::vector<std::string> unknown;
  const std::vector<RecordedStep> steps = steps_in(files, unknown);
  if (steps.empty()) return files;
  const RecordedStep& step = choice.wanted ? wanted_step(steps, *choice.wanted) : steps.back();
  if (steps.size() > 1 && (!choice.wanted || trim(*choice.wanted) != step.name())) {
    choice.notes.push_back("this is step " + step_text(step) + (choice.wanted ? "" : ", which began last") +
                           "; --step chooses another: " + steps_text(steps, &step));
  }
  std::set<std::string> chosen = step.files;
  for (const std::string& file : unknown) {
    if (may_belong_to(step, file)) {
      chosen.insert(file);
    } else {
      choice.notes.push_back("warning: " + quote(file) + " cannot be read, and is not of this step");
    }
  }
  std::vector<std::string> in_order = files;
  std::erase_if(in_order, [&](const std::string& file) { return !chosen.contains(file); });
  return in_order;
}

}  // namespace hwtap::stream
