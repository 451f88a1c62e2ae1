#include "consumers/mpi/helper/node_follower.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <fstream>
#include <sstream>

#include "base/device_ids.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/mpi/helper/channel.hpp"
#include "consumers/stream/files/job_directory.hpp"
#include "consumers/stream/files/summary_codec.hpp"
#include "consumers/stream/process.hpp"
#include "consumers/tools/launch/slurm.hpp"

namespace hwtap::mpi {
namespace {

// The most that a recording loses, if its helper is killed while it waits for a region's name.
constexpr std::int64_t kLongestUnrecordedNs = 30'000'000'000;

// For regions. Each sample delays the rank that shares its CPU, and through that rank the whole job.
constexpr std::int64_t kJobsFinePeriodNs = 100'000'000;

// Moves this process to the CPUs that the launcher has and no rank does, if there are any. A private engine
// inherits them.
void move_off_the_ranks(const std::set<unsigned>& taken, pid_t rank) {
  std::ifstream status(fmt::format("/proc/{}/status", rank));
  pid_t launcher = rank;
  for (std::string word; status >> word && (word != "PPid:" || !(status >> launcher));) continue;
  std::array<cpu_set_t, 8> spare{};
  for (const unsigned cpu : stream::allowed_cpus(launcher)) {
    if (!taken.contains(cpu)) CPU_SET_S(cpu, sizeof spare, spare.data());
  }
  sched_setaffinity(0, sizeof spare, spare.data());
}

std::optional<Gpu> gpu_of(const shm::Metric& metric) {
  if (metric.device.kind != shm::DeviceKind::gpu) return std::nullopt;
  return Gpu{bare_uuid(shm::label_of(metric, "uuid")), std::string(shm::label_of(metric, "pci"))};
}

}  // namespace

NodeFollower::NodeFollower(const Options& options, std::set<unsigned> cpus, pid_t first_pid)
    : options_(options),
      cpus_(std::move(cpus)),
      first_pid_(first_pid),
      follower_(options.patterns),
      named_(sinks_, options.record_directory ? kLongestUnrecordedNs : model::kLatestNs) {
  move_off_the_ranks(cpus_, first_pid);
  try {
    // A recording needs its timeline. Otherwise the job's own engine rests between the job's edges.
    survey_engine(engine_.emplace(
        options.engine, launch::EngineUse{.wants_details = options.patterns.empty() &&
                                                           (options.json_path || options.record_directory),
                                          .resting_period = options.record_directory ? nullptr : "1s"}));
  } catch (const std::exception& error) {
    if (engine_ && engine_->is_private()) engine_.reset();
    notes_.push_back(std::string("It has no engine: ") + error.what() + '.');
  }
}

// A named engine that is missing may yet start. No other engine may stand in for a private one that failed.
stream::Locator NodeFollower::node_engine() {
  if (engine_) return engine_->reader().locator();
  const stream::Locator named = options_.engine.locator();
  return options_.engine.options.empty() && named.named() ? named : stream::Locator("/dev/null");
}

void NodeFollower::survey_engine(launch::EngineConnection& engine) {
  stream::Attachment& reader = engine.reader();
  if (!reader.alive()) throw std::runtime_error("that of " + quote(reader.path()) + " is dead or stopped");
  engine.await_sources();
  if (engine.is_private()) engine.private_engine()->require_spare_tasks("the job's");
  const auto is_product = [](const shm::Metric& metric) { return metric.role == shm::Role::product; };
  for (const hwtap_metric handle : reader.list(model::Pattern("*"), is_product)) {
    const shm::Metric& metric = reader.describe(handle).metric;
    if (const auto gpu = gpu_of(metric))
      (shm::label_of(metric, "vendor") == "amd" ? amd_ : nvidia_).push_back(*gpu);
  }
  for (Gpus* gpus : {&nvidia_, &amd_}) std::ranges::sort(*gpus, {}, &Gpu::pci);
  for (const model::Pattern& pattern : options_.patterns) {
    reader.requests().start_sources_for(pattern);
    if (reader.list(pattern).empty()) notes_.push_back("No metric matches " + quote(pattern.text()) + '.');
  }
  if (const auto shortfall = engine.hold_requested_period({})) notes_.push_back(*shortfall);
  if (engine.is_private()) ran_on_.insert(reader.hardware().sampler_cpu);
  if (const int cpu = reader.hardware().sampler_cpu; cpus_.contains(cpu))
    notes_.push_back(fmt::format("The sampler had to share CPU {} with a rank.", cpu));
}

// Chooses the metrics of the job's own CPUs and GPUs, each GPU from one engine, and those of the whole node.
std::vector<stream::EngineChoice> NodeFollower::choose_metrics() {
  Gpus own;
  std::set<std::string> addresses;
  bool several_engines = false;
  for (const LocalRank& local : ranks_) {
    own.insert(own.end(), local.gpus.begin(), local.gpus.end());
    addresses.insert(local.rank.gpus.begin(), local.rank.gpus.end());
    several_engines |= !local.segment.empty();
  }
  const auto admitter = [&](const Gpus& gpus, bool with_the_rest) {
    return [=, cpus = cpus_](shm::Metric& metric) {
      const auto gpu = gpu_of(metric);
      if (!gpu) return with_the_rest && model::is_on(metric, cpus);
      // Each engine numbers its GPUs from 0, so they are numbered again, by address.
      if (several_engines)
        std::ranges::find(metric.labels, metric.device.key, &shm::Label::key)->value =
            std::to_string(std::distance(addresses.begin(), addresses.find(gpu->pci)));
      return gpu->is_among(gpus);
    };
  };
  std::vector<stream::EngineChoice> engines{{node_engine(), admitter(own, true)}};
  for (const LocalRank& local : ranks_) {
    if (!local.segment.empty())
      engines.push_back({stream::Locator(local.segment.c_str()), admitter(local.covered, false)});
  }
  return engines;
}

void NodeFollower::start_recording() {
  if (!options_.record_directory) return;
  try {
    sinks_.add(recorder_.emplace(
        stream::create_node_recording(*options_.record_directory, launch::slurm_identity(), options_.force)
            .file));
  } catch (const std::exception& error) {
    notes_.push_back(std::string("It was not recorded: ") + error.what() + '.');
    tell(fmt::format("hwtap: {}\n", error.what()));
  }
}

std::string NodeFollower::start(std::vector<LocalRank> ranks) {
  ranks_ = std::move(ranks);
  for (const LocalRank& local : ranks_) {
    if (local.segment.empty() && !local.covered.empty())
      notes_.push_back(fmt::format("No engine could see the GPU of rank {}.", local.rank.rank));
  }
  sinks_.add(follower_);
  start_recording();
  std::optional<std::string> marks;
  try {
    marks = marks_.emplace().path();
  } catch (const std::exception& error) {
    notes_.push_back(std::string("Its regions and marks are missing: ") + error.what() + '.');
  }
  const bool has_own_period = (engine_ && engine_->is_private()) || options_.engine.requested_period;
  const stream::FeedOptions feed_options{
      .marks_directory = marks,
      .patterns = options_.patterns,
      .fine_period_ns = has_own_period ? shm::kNoPeriod : kJobsFinePeriodNs,
      // A timeline has the system calls and faults only of its reader's descendants, which the ranks are not.
      .evidence = model::Evidence::switches};
  feed_.emplace(choose_metrics(), feed_options, named_)
      .start(
          {.command = stream::command_of(first_pid_),
           .cgroups = engine_ && engine_->is_private() ? std::vector<std::string>() : stream::cgroups_of(0),
           .notes = notes_,
           .job = launch::slurm_identity()});
  cpu_before_ns_ = stream::cpu_time_ns(RUSAGE_SELF);
  overhead_.emplace(engine_ ? engine_->private_engine() : nullptr);
  return marks.value_or("");
}

void NodeFollower::follow() {
  for (std::chrono::nanoseconds pause{}; feed_ && !rank_speaks_within(pause, feed_->doorbell());) {
    if (const int cpu = sched_getcpu(); cpu >= 0) ran_on_.insert(cpu);
    pause = feed_->poll();
    if (recorder_) recorder_->flush_if_due();
  }
}

std::string NodeFollower::finish(const std::vector<std::string>& totals, bool overview_only) {
  model::End end{.time_ns = monotonic_ns(),
                 .follower_cpu_ns = stream::cpu_time_ns(RUSAGE_SELF) - cpu_before_ns_,
                 .cpus = cpus_};
  if (overhead_) end.overhead = overhead_->so_far();
  if (feed_ && !totals.empty()) feed_->sample_end(end.time_ns);
  std::set<unsigned>& shared = end.overhead.shared_cpus;
  std::ranges::set_intersection(ran_on_, cpus_, std::inserter(shared, shared.end()));
  bool has_spawned = false;
  for (std::size_t i = 0; i < std::min(totals.size(), ranks_.size()); ++i) {
    model::Rank& rank = ranks_[i].rank;
    std::int64_t cpu_ns = 0;
    bool spawned = false;
    std::istringstream(totals[i]) >> rank.rank >> rank.time_ns >> rank.mpi_ns >> rank.calls >> cpu_ns >>
        spawned;
    has_spawned |= spawned;
    end.cpu_ns = end.cpu_ns.value_or(0) + cpu_ns;
    sinks_.rank(rank);
  }
  // With no totals the job was killed, and its recording is to read as cut short.
  if (feed_ && totals.empty()) feed_->poll();
  if (feed_ && !totals.empty()) feed_->finish(end);
  named_.flush();
  model::Summary summary = follower_.finish();
  for (std::string& note : named_.notes()) summary.start.notes.push_back(std::move(note));
  if (has_spawned)
    summary.start.notes.emplace_back("The processes that it started with MPI_Comm_spawn ran unwatched.");
  if (recorder_) {
    recorder_->flush();
    if (recorder_->error() != 0)
      summary.start.notes.push_back("Its recording stopped early: " + error_text(recorder_->error()) + '.');
  }
  for (model::Figures& figures : summary.metrics)
    figures.shown &= !overview_only || model::is_in_overview(*figures.metric);
  return stream::encode_summary(std::move(summary));
}

}  // namespace hwtap::mpi
