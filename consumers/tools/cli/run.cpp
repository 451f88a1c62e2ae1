// hwtap run: summarizes a watched run, or the repeats of one.
#include <fcntl.h>
#include <sys/stat.h>

#include "consumers/analysis/follower.hpp"
#include "consumers/analysis/repeat_fold.hpp"
#include "consumers/render/summary_json.hpp"
#include "consumers/render/summary_text.hpp"
#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/summary_codec.hpp"
#include "consumers/tools/cli/commands.hpp"
#include "consumers/tools/cli/watched_run.hpp"
#include "consumers/tools/launch/failure.hpp"
#include "consumers/tools/launch/repeat_process.hpp"

namespace hwtap::cli {
namespace {

using TakeSummary = std::function<void(const model::Summary&)>;

// Writes a summary's text, and its JSON if that was asked for.
class SummaryOutput {
 public:
  explicit SummaryOutput(const Arguments& args) : wants_json_(args.json_path.has_value()) {
    try {
      if (args.json_path) json_.emplace(*args.json_path);
    } catch (const stream::NoRoom& error) {
      launch::tell_failure(error);
    }
  }

  void write(const model::Summary& summary) {
    tell('\n' + render::summary_text(summary));
    if (!json_) return;
    if (summary.privileged) json_->keep_private();
    render::JsonWriter writer([&](std::string_view piece) { json_->add(piece); });
    render::write_summary(writer, summary);
    writer.finish();
    json_->flush();
    is_written_ = true;
  }

  launch::Ending ending_after(const launch::Ending& ending) const {
    return wants_json_ && !is_written_ ? without_its_file(ending) : ending;
  }

 private:
  bool wants_json_;
  std::optional<stream::OutputFile> json_;
  bool is_written_ = false;
};

// The summaries of a command's repeats, in a file with no name, since only the median's will be needed whole.
class SummaryShelf {
 public:
  SummaryShelf() : file_(std::tmpfile(), std::fclose) {
    if (!file_) throw std::runtime_error("cannot make a file in /tmp for the repeats: " + error_text(errno));
    fcntl(fileno(file_.get()), F_SETFD, FD_CLOEXEC);
  }

  // For the process of one repeat.
  void put(const model::Summary& summary) const {
    const std::string bytes = stream::encode_summary(summary);
    if (pwrite(fileno(file_.get()), bytes.data(), bytes.size(), ends_.back()) == std::ssize(bytes)) return;
    const int error = errno;
    [[maybe_unused]] const int undone = ftruncate(fileno(file_.get()), ends_.back());
    throw std::runtime_error("cannot keep a repeat's summary in /tmp: " + error_text(error));
  }

  // Returns the number, from 1, of the summary that has been put since the last call, or 0 if there is none.
  unsigned take_new() {
    struct stat status {};
    if (fstat(fileno(file_.get()), &status) != 0 || status.st_size <= ends_.back()) return 0;
    ends_.push_back(status.st_size);
    return static_cast<unsigned>(ends_.size() - 1);
  }

  model::Summary get(unsigned number) const {
    std::string bytes(ends_.at(number) - ends_.at(number - 1), '\0');
    if (pread(fileno(file_.get()), bytes.data(), bytes.size(), ends_.at(number - 1)) != std::ssize(bytes))
      throw std::runtime_error("cannot read a repeat's summary back: " + error_text(errno));
    return stream::decode_summary(bytes).value();
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  std::vector<off_t> ends_{0};
};

void connect_for_summary(WatchedRun& watched, const Arguments& args) {
  // The edges tell all that most counters have to say of a run, so its own engine rests between them.
  watched.connect({.wants_details = args.json_path && args.patterns.empty(),
                   .usual_period = "10ms",
                   .resting_period = "1s"});
}

launch::Ending follow_to_summary(WatchedRun& watched, const Arguments& args, const TakeSummary& take) {
  analysis::Follower follower(args.patterns);
  if (!watched.follow({.wants_all = args.json_path.has_value()}, follower, [] { return true; }))
    return watched.ending();
  try {
    const model::Summary& whole = follower.finish();
    std::optional<model::Summary> cut;
    if (watched.has_failed()) {
      cut = whole;
      cut->cut_short = false;
      cut->end.status = watched.ending().status;
      cut->end.notes.emplace_back("hwtap failed before the command ended, and all figures stop there.");
    }
    take(cut ? *cut : whole);
  } catch (const std::exception& error) {
    launch::tell_failure(error);
  }
  return watched.ending();
}

launch::Ending summarize(const Arguments& args) {
  WatchedRun watched(args);
  connect_for_summary(watched, args);
  SummaryOutput output(args);
  return output.ending_after(
      follow_to_summary(watched, args, [&](const model::Summary& summary) { output.write(summary); }));
}

launch::Ending summarize_repeats(const Arguments& args) {
  launch::RepeatProcess process(args.words);
  SummaryOutput output(args);
  SummaryShelf shelf;
  analysis::RepeatFold repeats(*args.repeats);
  launch::Ending ending;
  std::optional<int> first_status;
  for (unsigned done = 0; done < *args.repeats && !process.was_interrupted(); ++done) {
    ending = process.run([&] {
      WatchedRun watched(args);
      connect_for_summary(watched, args);
      return follow_to_summary(watched, args, [&](const model::Summary& summary) { shelf.put(summary); });
    });
    const unsigned number = shelf.take_new();
    if (number == 0) break;
    repeats.add(shelf.get(number));
    if (!first_status) first_status = ending.status;
    // A command that always fails in one way, as under timeout, is still worth repeating.
    if (ending.signal != 0 || ending.status != *first_status) break;
  }
  try {
    if (first_status) {
      model::Summary summary = repeats.finish(shelf.get(repeats.median()));
      summary.by_patterns = !args.patterns.empty();
      output.write(summary);
    }
  } catch (const std::exception& error) {
    launch::tell_failure(error);
  }
  if (ending.status == 0) ending.status = first_status.value_or(0);
  return output.ending_after(ending);
}

}  // namespace

int run(const Arguments& args) {
  return end_as(args.repeats > 1U ? summarize_repeats(args) : summarize(args));
}

}  // namespace hwtap::cli
