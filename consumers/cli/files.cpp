// The commands that read what runs have written.
#include <filesystem>

#include "base/out_of_memory.hpp"
#include "base/text.hpp"
#include "consumers/cli/runs.hpp"
#include "consumers/compare/compare.hpp"
#include "consumers/recording/exports.hpp"
#include "consumers/recording/report.hpp"

namespace hwtap::cli {
namespace {

using recording::OutputFile;

void refuse_if_memory_runs_out(const Request& request) {
  exit_if_memory_runs_out("hwtap: there is not enough memory for " + quote(request.words[0]) +
                          (request.words.size() > 1 ? " and " + quote(request.words[1]) : "") +
                          "; choose fewer metrics with -m, or raise ulimit -v");
}

std::vector<recording::RecordingIndex> open_recordings(const Request& request,
                                                       std::vector<recording::Unreadable>& unreadable) {
  refuse_if_memory_runs_out(request);
  std::vector<recording::RecordingIndex> recordings =
      recording::index_recordings(request.words[0], &unreadable);
  recording::require_matches(recordings, request.patterns);
  for (const recording::RecordingIndex& one : recordings) {
    if (!one.warning.empty()) tell("hwtap: warning: " + one.warning + '\n');
    if (one.is_apart)
      tell("hwtap: warning: " + quote(one.path) +
           " is from another time than the rest; is it of another job?\n");
  }
  for (const recording::Unreadable& one : unreadable)
    tell("hwtap: warning: left out, since " + one.why + '\n');
  return recordings;
}

}  // namespace

int export_recording(const Request& request) {
  std::vector<recording::Unreadable> unreadable;
  const std::vector<recording::RecordingIndex> recordings = open_recordings(request, unreadable);
  OutputFile out(request.output.value_or("-"));
  (request.format == Format::csv ? recording::export_csv : recording::export_perfetto)(recordings,
                                                                                       request.patterns, out);
  return 0;
}

int report(const Request& request) {
  std::vector<recording::Unreadable> unreadable;
  const std::vector<recording::RecordingIndex> recordings = open_recordings(request, unreadable);
  std::optional<OutputFile> json;
  if (request.json_path) json.emplace(*request.json_path);
  OutputFile page(request.output.value_or("report.html"));
  recording::write_report(recordings, unreadable, std::filesystem::is_directory(request.words[0]),
                          request.patterns, page, json ? &*json : nullptr);
  if (!request.output) tell("Wrote report.html.\n");
  return 0;
}

int compare_runs(const Request& request) {
  refuse_if_memory_runs_out(request);
  const compare::Comparison comparison =
      compare::compare(request.words[0], request.words[1], request.patterns);
  OutputFile out("-");
  if (request.format == Format::json) {
    compare::write_comparison_json(comparison, [&](std::string_view piece) { out.add(piece); });
  } else {
    out.add(compare::comparison_text(comparison, request.count.value_or(15)));
  }
  out.flush();
  return 0;
}

}  // namespace hwtap::cli
