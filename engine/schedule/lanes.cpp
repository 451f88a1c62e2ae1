#include "engine/schedule/lanes.hpp"

namespace hwtap::engine {
namespace {

// A read on the pinned thread may take up to this part of the fastest period there.
constexpr int kShareOfPeriod = 4;

}  // namespace

void Lanes::expect(Duration period) {
  const std::scoped_lock lock(mutex_);
  fastest_pinned_ = std::min(fastest_pinned_, period);
}

Trial Lanes::start(const std::shared_ptr<Task>& task, Plan plan) {
  const auto result = std::make_shared<std::promise<std::string>>();
  Trial trial = result->get_future();
  // The read waits for this lock, so that a task is started only if there is a thread for it.
  const std::scoped_lock lock(mutex_);
  workers_.run_once([this, task, blocking = plan.blocking, cost = plan.cost, result] {
    { const std::scoped_lock started(mutex_); }
    result->set_value(task->try_once());
    settle(task, blocking, cost);
  });
  std::erase_if(tasks_, [](const auto& known) { return known->lane() == Lane::ended; });
  task->start(std::move(plan.probe));
  tasks_.push_back(task);
  ++version_;
  return trial;
}

void Lanes::settle(const std::shared_ptr<Task>& task, Blocking blocking, Duration sample_cost) {
  if (const auto cost = blocking == Blocking::never ? task->time_files() : std::nullopt) {
    const std::scoped_lock lock(mutex_);
    // Registers that set the pace have no better place, however long they take.
    const bool sets_the_pace = task->file(0) == nullptr && task->period() <= fastest_pinned_;
    if (sets_the_pace || *cost + sample_cost <= std::min(fastest_pinned_, task->period()) / kShareOfPeriod) {
      return pinned_.adopt(task);
    }
  }
  const KeptFile* first = task->file(0);
  if (blocking == Blocking::in_sample || first == nullptr || !first->suits_io_uring() || !ring_.adopt(task))
    workers_.adopt(task);
}

std::optional<Tasks> Lanes::running(std::uint64_t& version) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(version, version_) == version_) return std::nullopt;
  return tasks_;
}

}  // namespace hwtap::engine
