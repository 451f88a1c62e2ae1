#include "engine/schedule/lanes.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace hwtap::engine {
namespace {

// A read on the pinned thread may take up to a quarter of the fastest period there.
constexpr int kReadsPerPeriod = 4;

}  // namespace

void Lanes::reserve_pinned(Duration period) {
  const std::scoped_lock lock(mutex_);
  fastest_pinned_period_ = std::min(fastest_pinned_period_, period);
}

FirstRead Lanes::start(const std::shared_ptr<Task>& task, Plan& plan) {
  const auto result = std::make_shared<std::promise<std::string>>();
  FirstRead first_read = result->get_future();
  // The task gets its probe only once a thread is certain, so the read waits for this lock.
  const std::scoped_lock lock(mutex_);
  workers_.run_once([this, task, blocking = plan.blocking, cost = plan.cost, result] {
    { const std::scoped_lock started(mutex_); }
    result->set_value(task->take_first_sample());
    assign_lane(task, blocking, cost);
  });
  std::erase_if(tasks_, [](const auto& known) { return known->has_ended(); });
  task->start(plan);
  tasks_.push_back(task);
  ++version_;
  return first_read;
}

bool Lanes::suits_pinned_lane(Task& task, Duration sample_cost) {
  std::unique_lock lock(mutex_);
  const Duration fastest = fastest_pinned_period_;
  lock.unlock();
  const Duration period = task.pace().wakeful_period();
  const Duration allowed = std::min(fastest, period) / kReadsPerPeriod - sample_cost;
  const std::optional<Duration> files_cost = task.time_kernel_reads(allowed);
  // The fastest task, if it reads only memory, has no better place however long it takes.
  const bool sets_the_pace = task.file(0) == nullptr && period <= fastest;
  return files_cost && (sets_the_pace || *files_cost <= allowed);
}

void Lanes::stop(Task& task) {
  task.cancel();
  task.ask(nullptr);
  heed_requests(std::array{&task});
}

// A task that is between lanes is seen by the one that takes it.
void Lanes::heed_requests(std::span<Task* const> asked) {
  const auto has_any = [&](Lane lane) {
    return std::ranges::any_of(asked, [&](const Task* task) { return task->lane() == lane; });
  };
  if (has_any(Lane::pinned)) pinned_.wake();
  if (has_any(Lane::io_uring)) io_uring_.wake();
  if (has_any(Lane::worker)) workers_.heed_requests();
}

void Lanes::assign_lane(const std::shared_ptr<Task>& task, Blocking blocking, Duration sample_cost) {
  if (blocking == Blocking::never && suits_pinned_lane(*task, sample_cost)) return pinned_.adopt(task);
  const KeptFile* first = task->file(0);
  const bool suits_io_uring = blocking != Blocking::in_sample && first != nullptr && first->suits_io_uring();
  if (!suits_io_uring || !io_uring_.adopt(task)) workers_.adopt(task);
}

std::optional<Tasks> Lanes::running(std::uint64_t& version) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(version, version_) == version_) return std::nullopt;
  return tasks_;
}

}  // namespace hwtap::engine
