#include "consumers/mpi/helper/reporter.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/inherited.hpp"
#include "base/text.hpp"
#include "consumers/stream/files/output_file.hpp"

namespace hwtap::mpi {
namespace {

using namespace std::chrono_literals;
using Path = std::filesystem::path;

constexpr std::int64_t kSecondNs = 1'000'000'000;

// Saves take at most this part of one CPU, and the whole job makes at most so many each second.
constexpr std::int64_t kSavesOnePartIn = 400;
constexpr std::int64_t kMostSavesEachSecond = 32;

// Rank 0's node saves this long after the others, so that it finds their latest.
constexpr std::int64_t kMergeLagNs = 150'000'000;

// Less than a rank waits in MPI_Abort, or a keeper after its rank's end.
constexpr std::int64_t kSavePatienceNs = 2'500'000'000;

// Slurm and Open MPI allow a second between a rank's death or SIGTERM, and their SIGKILL.
constexpr std::int64_t kAnswerPatienceNs = 700'000'000;

// Each look for the alarm is a request to a file server, so the nodes of a larger job do not look.
constexpr std::int64_t kAlarmLookPauseNs = 400'000'000;
constexpr std::uint32_t kMostAlarmedNodes = 64;

// What nodes claim: to print the report of a bad end, to have read all for it, and to write the last JSON.
constexpr const char* kAlarm = "alarm";
constexpr const char* kPrinted = "printed";
constexpr const char* kEnd = "end";

// In a job of so few nodes, each may merge all the others.
constexpr std::uint32_t kFewNodes = 8;

bool is_plain_file(const std::string& path) {
  struct stat status {};
  return path != "-" &&
         (stat(path.c_str(), &status) != 0 || (S_ISREG(status.st_mode) && given_descriptor(status) < 0));
}

// A link's target is replaced, and the link is kept.
Path resolved(const std::string& path) {
  constexpr int kMostLinks = 16;
  std::error_code error;
  Path target = std::filesystem::absolute(path, error);
  for (int i = 0; i < kMostLinks && std::filesystem::is_symlink(target, error); ++i)
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  return target;
}

Path stem_of_parts(const Options& options, bool beside_json) {
  if (!beside_json || !options.json_path) return Path(options.record_directory.value_or(".")) / ".hwtap";
  const Path json = resolved(*options.json_path);
  return json.parent_path() / ('.' + json.filename().native().substr(0, 200) + ".hwtap");
}

// Once a bad end has been told, there is no more to say. A launcher waits for whatever holds its ranks'
// output, and Hydra then takes the ranks that it has killed meanwhile into the job's exit status.
void let_go_of_streams() {
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), fd);
}

}  // namespace

Reporter::Reporter(const Options& options, const RankIdentity& self)
    : options_(options),
      self_(self),
      json_path_(options.json_path),
      can_replace_json_(json_path_ && is_plain_file(*json_path_)),
      parts_(stem_of_parts(options, can_replace_json_), self.job.key, self.node) {
  if (self.rank != 0 || !json_path_) return;
  try {
    prepare_json();
  } catch (const std::exception& error) {
    tell(fmt::format("hwtap: {}; the job runs on\n", error.what()));
    has_failed_ = true;
  }
}

// The first JSON says that nothing has come from any node. No earlier job's report must pass for this one's.
void Reporter::prepare_json() {
  const std::string path = json_path_.value_or("");
  json_path_.reset();
  std::error_code error;
  if (can_replace_json_) std::filesystem::create_directories(resolved(path).parent_path(), error);
  if (can_replace_json_ || std::filesystem::is_directory(path, error)) const stream::OutputFile tried(path);
  json_path_ = path;
  if (!can_replace_json_) return;
  parts_.remove_older();
  has_parts_ = self_.job.nodes > 1 && parts_.create();
  render::JobReport nothing_yet(false);
  nothing_yet.expect(self_.job);
  try {
    write_json(nothing_yet, false);
  } catch (const std::exception&) {
    std::filesystem::remove(resolved(path), error);
    throw;
  }
}

void Reporter::write_json(render::JobReport& job, bool is_last) const {
  if (!json_path_) return;
  const Path target = resolved(*json_path_);
  // A job of one node has the directory only while it writes, so that none is left if it is killed.
  const bool is_alone = self_.job.nodes == 1;
  const bool has_draft = can_replace_json_ && (is_alone ? parts_.create() : parts_.exists());
  // The directory goes once the last report is written, and no earlier one may then replace that.
  if (!is_last && can_replace_json_ && !has_draft && (has_parts_ || self_.node != 0)) return;
  try {
    stream::OutputFile file(has_draft ? parts_.draft().native() : *json_path_);
    if (struct stat old{}; has_draft && stat(target.c_str(), &old) == 0)
      chmod(parts_.draft().c_str(), old.st_mode & ACCESSPERMS);
    if (job.has_privileged_values()) file.keep_private();
    job.write_json([&](std::string_view piece) { file.add(piece); });
    file.flush();
  } catch (const stream::NoRoom&) {
    std::error_code error;
    if (has_draft) std::filesystem::remove(parts_.draft(), error);
    if (is_alone) parts_.remove();
    throw std::runtime_error("cannot write " + quote(*json_path_) + ": there is no room on its file system");
  }
  if (has_draft && !is_last && (parts_.is_claimed(kEnd) || !parts_.exists())) return;
  // A file that is mounted by itself, as into a container, can only be written in place.
  if (has_draft && rename(parts_.draft().c_str(), target.c_str()) != 0)
    std::filesystem::copy_file(parts_.draft(), target, std::filesystem::copy_options::overwrite_existing);
  if (is_alone) parts_.remove();
}

bool Reporter::speaks_for_job(bool has_cause) const {
  return self_.node == 0 || has_cause || self_.job.nodes <= kFewNodes;
}

void Reporter::save(const std::string& summary, Stage stage, bool merges) const {
  const bool is_shared = parts_.exists();
  if (is_shared) parts_.put(summary, stage);
  if (!merges || !can_replace_json_ || (!is_shared && self_.job.nodes > 1)) return;
  const bool is_complete = !is_shared || parts_.count(Stage::ended) >= self_.job.nodes;
  // While the node that prints is reading the directory, that one is to end it.
  if (is_shared && is_complete && (!parts_.is_claimed(kPrinted) || !parts_.claim(kEnd))) return;
  render::JobReport job(!options_.patterns.empty());
  parts_.merge_into(job, summary);
  write_json(job, is_shared && is_complete);
  if (is_complete) parts_.remove();
}

// The first node to come here prints the report. With no directory in common, each prints its own part.
void Reporter::meet_and_print(const std::string& summary, Stage stage, bool has_cause) const {
  const std::uint32_t nodes = self_.job.nodes;
  const bool speaks = speaks_for_job(has_cause);
  const std::int64_t deadline_ns = monotonic_ns() + kAnswerPatienceNs;
  const auto await = [&](const auto& condition) {
    while (!condition() && monotonic_ns() < deadline_ns)
      std::this_thread::sleep_for(10ms * std::min(1 + nodes / 32, 30U));
  };
  if (nodes > 1 && !can_replace_json_)
    speaks ? static_cast<void>(parts_.create()) : await([&] { return parts_.exists(); });
  const bool is_shared = parts_.exists();
  const bool is_first = speaks && (!is_shared || parts_.claim(kAlarm));
  if (is_shared) parts_.put(summary, stage);
  if (!is_first) return;
  if (is_shared) await([&] { return parts_.count(Stage::alarmed) >= nodes; });
  render::JobReport job(!options_.patterns.empty());
  parts_.merge_into(job, summary);
  if (!can_replace_json_) parts_.remove();
  if (can_replace_json_) parts_.claim(kPrinted);
  deliver(job, is_shared || self_.node == 0, false);
  // Slurm drops what a task wrote just before its end.
  std::this_thread::sleep_for(150ms);
}

// In a child, so that a file system that hangs does not stop this helper.
void Reporter::start_saver(const std::function<void()>& save) {
  const pid_t child = fork();
  saver_ = std::max(child, 0);
  if (child != 0) return;
  for (const int fd : open_descriptors()) {
    if (fd != STDOUT_FILENO && fd != STDERR_FILENO) close(fd);
  }
  reserve_standard_descriptors();
  try {
    save();
  } catch (const std::exception& error) {
    // The directory goes once another node has written the last report.
    if (!has_failed_ && (self_.job.nodes == 1 || parts_.exists()))
      tell(fmt::format("hwtap: {}; the job runs on\n", error.what()));
    _exit(1);
  }
  _exit(0);
}

// Returns whether there is none any more.
bool Reporter::reap_saver() {
  int status = 0;
  rusage usage{};
  if (saver_ == 0) return true;
  if (wait4(saver_, &status, WNOHANG, &usage) == 0) return false;
  saver_ = 0;
  has_failed_ |= status != 0;
  cost_ns_ = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecondNs +
             (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
  return true;
}

void Reporter::stop_saving() {
  const std::int64_t deadline_ns = monotonic_ns() + kSavePatienceNs;
  while (!reap_saver() && monotonic_ns() < deadline_ns) std::this_thread::sleep_for(200us);
  if (saver_ != 0) kill(std::exchange(saver_, 0), SIGKILL);
}

std::int64_t Reporter::save_if_due(const Snapshot& snapshot) {
  const std::int64_t now_ns = monotonic_ns();
  const std::uint32_t nodes = self_.job.nodes;
  if (began_ns_ == 0) began_ns_ = due_ns_ = now_ns + (self_.node == 0 ? kMergeLagNs : 0);
  const bool looks_for_alarm = stage_ == Stage::running && nodes > 1 && nodes <= kMostAlarmedNodes;
  if (looks_for_alarm && now_ns >= alarm_look_ns_) {
    alarm_look_ns_ = now_ns + kAlarmLookPauseNs;
    if (parts_.is_claimed(kAlarm)) {
      stage_ = Stage::alarmed;
      stop_saving();
      start_saver([&] { save(snapshot(), stage_, false); });
      let_go_of_streams();
    }
  }
  const bool is_free = reap_saver();
  if (!can_replace_json_ || !json_path_) {
    due_ns_ = model::kLatestNs;
  } else if (now_ns >= due_ns_) {
    if (is_free) start_saver([&] { save(snapshot(), stage_, self_.node == 0); });
    // Every node keeps to whole seconds of the job's age.
    const std::int64_t pause_ns =
        std::max(kSavesOnePartIn * cost_ns_, nodes * kSecondNs / kMostSavesEachSecond);
    const std::int64_t seconds = std::max<std::int64_t>((pause_ns + kSecondNs / 2) / kSecondNs, 1);
    due_ns_ = began_ns_ + ((now_ns - began_ns_) / kSecondNs + seconds) * kSecondNs;
  }
  return looks_for_alarm ? std::min(due_ns_, alarm_look_ns_) : due_ns_;
}

void Reporter::raise_alarm(const Snapshot& snapshot, bool has_cause) {
  const bool is_news = std::exchange(stage_, Stage::alarmed) == Stage::running;
  if (!is_news && !can_replace_json_) return;
  stop_saving();
  start_saver([&] {
    is_news ? meet_and_print(snapshot(), stage_, has_cause)
            : save(snapshot(), stage_, speaks_for_job(has_cause));
  });
  stop_saving();
  let_go_of_streams();
}

// The file comes first, since nobody may be reading the ranks' output any more.
void Reporter::deliver(render::JobReport& job, bool with_json, bool is_last) const {
  std::string text = '\n' + render::sections_text(job.sections());
  try {
    if (with_json) write_json(job, is_last);
  } catch (const std::exception& error) {
    text += fmt::format("hwtap: {}\n", error.what());
  }
  tell(text);
}

void Reporter::report(render::JobReport& job) {
  deliver(job, true, true);
  parts_.remove();
}

void Reporter::report_bad_end(const std::string& summary, bool has_cause) {
  stop_saving();
  start_saver([&] {
    if (stage_ == Stage::running) meet_and_print(summary, Stage::ended, has_cause);
    if (!can_replace_json_ || (stage_ == Stage::running && self_.job.nodes == 1)) return;
    // The last node to end completes the JSON.
    save(summary, Stage::ended, false);
    if (speaks_for_job(has_cause) || parts_.count(Stage::ended) >= self_.job.nodes)
      save(summary, Stage::ended, true);
  });
  let_go_of_streams();
  // The keepers let go by themselves, and a large job takes a while to merge.
  if (saver_ != 0) waitpid(std::exchange(saver_, 0), nullptr, 0);
}

}  // namespace hwtap::mpi
