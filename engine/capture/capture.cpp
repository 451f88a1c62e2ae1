#include "engine/capture/capture.hpp"

#include <fmt/format.h>

#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "engine/access/access_observer.hpp"
#include "engine/capture/archive.hpp"
#include "engine/capture/scrub.hpp"
#include "engine/hardware/describe.hpp"
#include "engine/sources/table.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr auto kPatience = std::chrono::seconds(5);

// What the source on this thread says of its values.
enum class Standing { ordinary, privileged, published };
thread_local Standing standing = Standing::ordinary;

struct Seen {
  std::string content;
  Standing standing = Standing::ordinary;
};

// Never destroyed, since a thread may be stuck in a read for good.
class Recorder : public AccessObserver {
 public:
  void saw(const std::string& path, std::optional<std::string_view> content) override {
    const std::scoped_lock lock(mutex_);
    Seen& known = files_[path];
    if (content) known.content = *content;
    known.standing = std::max(known.standing, standing);
  }

  std::map<std::string, Seen> files() {
    const std::scoped_lock lock(mutex_);
    return files_;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Seen> files_;
};

class NullSink : public MetricSink {
 public:
  std::vector<Cell> declare(const std::string& /*group*/, std::span<const Field> fields,
                            Scope /*scope*/) override {
    auto& [raws, causes] = groups_.emplace_back(fields.size(), fields.size());
    std::vector<Cell> cells;
    cells.reserve(fields.size());
    for (std::size_t i = 0; i < fields.size(); ++i) cells.emplace_back(&raws[i], &causes[i]);
    return cells;
  }
  void fail(Cause /*cause*/) noexcept override {}
  bool held_a_counter() const noexcept override { return false; }

 private:
  std::deque<std::pair<std::vector<std::uint64_t>, std::vector<Cause>>> groups_;
};

// The sources themselves do the reading, so it wakes and disturbs no more than sampling does.
void sample_once(const Source& source, const Settings& settings) {
  const Root root(settings.root);
  const auto section = settings.sections.find(std::string(source.name));
  const SourceSettings own = section == settings.sections.end() ? SourceSettings{} : section->second;
  std::map<std::string, std::string> notes;
  std::any kept;
  DiscoveryContext survey{root, settings, own, notes, kept};
  if (source.values == Source::Values::privileged) standing = Standing::privileged;
  if (own.sampling.is_public) standing = Standing::published;
  source.discover(survey);
  for (const Plan& plan : survey.plans) {
    for (std::size_t i = 0; KeptFile* file = plan.probe->file(i); ++i) file->read(monotonic_ns());
    NullSink sheet;
    plan.probe->sample(sheet);
  }
}

// Returns the names of those that did not finish.
std::vector<std::string> sample_all(Settings settings) {
  settings.is_private = true;  // for its own control group
  std::map<std::string, std::future<void>> samples;
  for (const Source& source : all_sources()) {
    if (source.from != Source::From::root || !why_off(source, settings, Root(settings.root)).empty())
      continue;
    std::packaged_task<void()> task([source, settings] { sample_once(source, settings); });
    samples[std::string(source.name)] = task.get_future();
    std::thread(std::move(task)).detach();
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::vector<std::string> unfinished;
  for (const auto& [name, sample] : samples) {
    if (sample.wait_until(deadline) != std::future_status::ready) unfinished.push_back(name);
  }
  return unfinished;
}

struct Kept {
  std::map<std::string, std::string> files;
  std::size_t withheld = 0;
  bool is_private = false;  // it has some file of a privileged source
};

// A capture is made to be sent away, so it holds what an ordinary user's would.
Kept without_closed_files(const Root& root, const std::map<std::string, Seen>& seen) {
  Kept kept;
  ExposureJudge judge(root / "");
  for (const auto& [path, file] : seen) {
    const Exposure exposure = file.standing == Standing::published ? Exposure::open : judge.of(path);
    const bool is_open = exposure == Exposure::open;
    if (exposure != Exposure::closed_way) kept.files[path] = is_open ? file.content : "";
    if (file.content.empty()) continue;
    kept.withheld += is_open ? 0 : 1;
    kept.is_private |= is_open && file.standing == Standing::privileged;
  }
  return kept;
}

std::string stem_of(const std::string& archive) {
  Path stem = Path(archive).filename();
  while (stem.extension() == ".gz" || stem.extension() == ".tgz" || stem.extension() == ".tar")
    stem = stem.stem();
  return stem.empty() || stem.native().starts_with('.') || stem == Path(archive).filename() ? "capture"
                                                                                            : stem.native();
}

}  // namespace

std::string capture(const Settings& settings, const std::string& archive) {
  const Root root(settings.root);
  Archive output(archive, stem_of(archive));
  static auto* const recorder = new Recorder;
  AccessObserver::present_one = recorder;
  describe_hardware(root);
  for (const Path& glob : topology_files()) {
    for (const Path& file : expand(root / "", glob)) text_of(file);
  }
  const std::vector<std::string> unfinished = sample_all(settings);
  const Kept kept = without_closed_files(root, recorder->files());
  const Tree tree = scrubbed(tree_of(root, kept.files));
  output.write(tree, kept.is_private);

  std::vector<std::string> left_out;
  for (const Source& source : all_sources()) {
    if (source.from != Source::From::root) left_out.emplace_back(source.name);
  }
  std::string report = fmt::format(
      "Saved {} entries, with no serial numbers or network addresses. To replay them:\n"
      "  tar xzf FILE && hwtap get --root {}\nThese sources cannot be replayed: {}.\n",
      tree.size(), printable(stem_of(archive)), join(left_out, ", "));
  if (kept.withheld > 0) {
    report += fmt::format(
        "Left out what {} files hold, since ordinary users may not read them; public = true in a source's "
        "section keeps it.\n",
        kept.withheld);
  }
  if (!unfinished.empty())
    report += "These did not answer in time, and are incomplete: " + join(unfinished, ", ") + ".\n";
  return report;
}

}  // namespace hwtap::engine
