#include "engine/schedule/self_probe.hpp"

#include <array>
#include <map>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

struct Figure {
  const char* name;
  Costs::Figure Costs::*member;
  Kind kind;
  bool is_time;
  const char* help;
};

constexpr std::array<Figure, 7> kFigures{{
    {"reads", &Costs::reads, Kind::counter, false, "Samples taken"},
    {"read_time", &Costs::read_ns, Kind::counter, true,
     "Time from the start to the end of each read, summed"},
    {"read_time_max", &Costs::longest_read_ns, Kind::gauge, true, "The longest read since the last sample"},
    {"lateness", &Costs::late_ns, Kind::counter, true, "Time from each deadline to its read, summed"},
    {"lateness_max", &Costs::latest_ns, Kind::gauge, true, "The latest start since the last sample"},
    {"missed_ticks", &Costs::missed_ticks, Kind::counter, false, "Deadlines skipped for being late"},
    {"errors", &Costs::errors, Kind::counter, false, "Samples in which a value failed to read"},
}};

constexpr std::array kLaneNames{"starting", "pinned", "io_uring", "worker"};

class SelfProbe : public Probe {
 public:
  SelfProbe(Lanes& lanes, const std::atomic<bool>& reports_tasks)
      : lanes_(lanes), reports_tasks_(reports_tasks) {}

  void sample(MetricSink& sink) override {
    if (cpu_time_.empty()) {
      const Field field{{.name = "engine.cpu_time",
                         .kind = Kind::counter,
                         .unit = "seconds",
                         .scale = 1e-9,
                         .help = "CPU time of all the engine's threads",
                         .role = Role::engine_cpu_time}};
      cpu_time_ = sink.declare_one("engine", field);
    }
    cpu_time_.set(0, {static_cast<std::uint64_t>(clock_ns(CLOCK_PROCESS_CPUTIME_ID))});
    if (!reports_tasks_) return;
    if (const auto tasks = lanes_.running(version_)) follow(*tasks);
    for (Row& row : rows_) report(row, sink);
  }

 private:
  struct Row {
    std::shared_ptr<Task> task;
    Cells cells;  // the figures, the period, then the lane
  };

  // Makes a row for each task. A task that had one keeps its cells.
  void follow(const Tasks& tasks) {
    std::map<const Task*, Cells> known;
    for (Row& row : rows_) known[row.task.get()] = std::move(row.cells);
    rows_.clear();
    for (const auto& task : tasks) rows_.push_back({task, std::move(known[task.get()])});
  }

  static Cells declare(const Task& task, MetricSink& sink) {
    const shm::Labels labels{{"group", task.name()}};
    std::vector<Field> fields;
    for (const Figure& figure : kFigures) {
      const bool per_read = figure.is_time && figure.kind == Kind::counter;
      fields.push_back({{.name = std::string("engine.") + figure.name,
                         .labels = labels,
                         .kind = figure.kind,
                         .unit = figure.is_time ? "seconds" : "",
                         .scale = figure.is_time ? 1e-9 : 1,
                         .help = figure.help,
                         .divisor = per_read ? 0 : shm::kNoDivisor}});
    }
    fields.push_back({{.name = "engine.period",
                       .labels = labels,
                       .unit = "seconds",
                       .scale = 1e-9,
                       .help = "Time between deadlines"}});
    fields.push_back({{.name = "engine.lane",
                       .labels = labels,
                       .kind = Kind::bits,
                       .help = "Where the group is read",
                       .bit_names = {kLaneNames.begin(), kLaneNames.end()}}});
    // A privileged group's name may hold privileged text.
    for (Field& field : fields) field.metric.flags |= task.is_privileged() ? shm::kPrivileged : shm::kNoFlags;
    return sink.declare("engine." + task.name(), fields, MetricSink::Scope::mixed);
  }

  static void report(Row& row, MetricSink& sink) {
    const Lane lane = row.task->lane();
    if (lane == Lane::ended) {
      row.cells = {};
      return;
    }
    if (row.cells.empty()) row.cells = declare(*row.task, sink);
    std::size_t next = 0;
    for (const Figure& figure : kFigures) {
      Costs::Figure& value = row.task->costs().*figure.member;
      constexpr auto relaxed = std::memory_order_relaxed;
      row.cells.set(next++, {figure.kind == Kind::gauge ? value.exchange(0, relaxed) : value.load(relaxed)});
    }
    row.cells.set(next++, {static_cast<std::uint64_t>(row.task->period().count())});
    row.cells.set(next, {std::uint64_t{1} << static_cast<int>(lane)});
  }

  Lanes& lanes_;
  const std::atomic<bool>& reports_tasks_;
  std::uint64_t version_ = 0;
  std::vector<Row> rows_;
  Cells cpu_time_;
};

}  // namespace

Plan plan_self(Lanes& lanes, const Settings& settings, const std::atomic<bool>& reports_tasks) {
  return {.name = "engine",
          .probe = std::make_unique<SelfProbe>(lanes, reports_tasks),
          // Reading the process's CPU time is a system call, which a spinning thread must not make.
          .blocking = settings.spin ? Blocking::in_sample : Blocking::never,
          .minimum_period = std::chrono::milliseconds(100),
          .leisurely = true,
          .privileged = false};
}

}  // namespace hwtap::engine
