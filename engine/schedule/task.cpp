#include "engine/schedule/task.hpp"

#include <algorithm>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

// Only the task's lane adds to a figure or raises it, so these two need no locked instruction.
void add(Costs::Figure& figure, std::int64_t amount) noexcept {
  figure.store(figure.load(relaxed) + static_cast<std::uint64_t>(amount), relaxed);
}

void raise(Costs::Figure& figure, std::int64_t level) noexcept {
  if (static_cast<std::uint64_t>(level) > figure.load(relaxed)) figure.store(level, relaxed);
}

}  // namespace

void Task::set_period(Duration period) noexcept {
  if (wanted_period_.exchange(period, relaxed) == period) return;
  const std::scoped_lock lock(demand_mutex_);
  if (on_demand_) on_demand_(is_wanted());
}

void Task::start(Plan& plan) noexcept {
  const std::scoped_lock lock(demand_mutex_);
  on_demand_ = std::move(plan.on_demand);
  if (on_demand_) on_demand_(is_wanted());
  probe_ = std::move(plan.probe);
  unread_ = true;
  cancelled_.store(false, relaxed);
  lane_.store(Lane::starting, relaxed);
}

void Task::declare_if_unread() {
  const std::unique_lock lock(first_sample_mutex_, std::try_to_lock);
  if (!lock || !unread_.exchange(false)) return;
  probe_->declare_unread(sink_);
  sink_.announce();
}

std::string Task::take_first_sample() {
  tick_ns_ = monotonic_ns();
  const std::int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  begin(tick_ns_);
  read_files(began_ns_);
  const std::scoped_lock lock(first_sample_mutex_);
  unread_ = false;
  // A sample that took too long is withheld, and the first is worth a second try at once.
  if (const std::int64_t end_ns = finish(); sink_.was_overdue()) run(tick_ns_ = end_ns);
  note_cost(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
  const KeptFile* first = file(0);
  if (first == nullptr || !probe_->problem().empty()) return probe_->problem();
  if (first->cause() != Cause::ok) return first->explain();
  return has_metrics() ? "" : quote(first->path()) + " has no row that is understood and wanted";
}

std::optional<Duration> Task::time_kernel_reads(Duration enough) noexcept {
  for (std::size_t i = 0; const KeptFile* kept = file(i); ++i) {
    if (!kept->is_the_kernels()) return std::nullopt;
  }
  constexpr int kTries = 5;
  std::int64_t least_ns = INT64_MAX;
  for (int i = 0; i < kTries && least_ns > enough.count(); ++i) {
    // CPU time, because at start-up many threads want the same CPU and the wall clock would count the wait.
    const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    read_files(monotonic_ns());
    least_ns = std::min(least_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
  }
  if (file(0) == nullptr) return Duration::zero();
  // The first sample also declared its metrics, so this is nearer the truth. Parsing costs less than reading.
  note_cost(2 * least_ns);
  return Duration(least_ns);
}

// The estimate falls at once and rises slowly, since a sample that was preempted says nothing of its cost.
void Task::note_cost(std::int64_t cost_ns) noexcept {
  const std::int64_t usual_ns = usual_cost_ns_.load(relaxed);
  usual_cost_ns_.store(usual_ns == 0 ? cost_ns : std::min(cost_ns, usual_ns + usual_ns / 4 + 1), relaxed);
}

void Task::ask(std::shared_ptr<SampleTicket> ticket) {
  const std::scoped_lock lock(tickets_mutex_);
  if (ticket) new_tickets_.push_back(std::move(ticket));
  is_asked_.store(true, relaxed);
  // Pairs with enter(): either the asker sees the task's lane and wakes it, or that lane sees the request.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void Task::take_tickets() noexcept {
  const std::scoped_lock lock(tickets_mutex_);
  is_asked_.store(false, relaxed);
  // A sample that its lane gave up leaves its tickets in hand.
  if (tickets_in_hand_.empty()) tickets_in_hand_.swap(new_tickets_);
  tickets_in_hand_.insert(tickets_in_hand_.end(), new_tickets_.begin(), new_tickets_.end());
  new_tickets_.clear();
}

void Task::finish_tickets() noexcept {
  for (const auto& ticket : tickets_in_hand_) ticket->finish_one();
  tickets_in_hand_.clear();
}

void Task::enter(Lane lane) noexcept {
  // Ticks are on multiples of the period, so that groups which are due together share one wake-up.
  tick_ns_ = (std::max(monotonic_ns(), began_ns_ + period_ns_ / 2) / period_ns_ + 1) * period_ns_;
  if (reading_since_ns_.exchange(0, relaxed) != 0) is_asked_.store(true, relaxed);  // another lane gave it up
  lane_.store(lane, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool Task::end() noexcept {
  const std::int64_t now_ns = monotonic_ns();
  take_tickets();
  sink_.publish(now_ns, now_ns);
  finish_tickets();
  probe_.reset();
  // Release: whoever starts the task again sees the sink as this lane left it.
  lane_.store(Lane::ended, std::memory_order_release);
  return true;
}

// Moves on from a tick that has come, and past any that were missed.
void Task::move_tick(std::int64_t now_ns) noexcept {
  const std::int64_t late_ns = now_ns - tick_ns_;
  if (late_ns >= period_ns_) [[unlikely]] {
    add(costs_.missed_ticks, late_ns / period_ns_);
    tick_ns_ += late_ns / period_ns_ * period_ns_;
  }
  tick_ns_ += period_ns_;
  add(costs_.late_ns, late_ns);
  raise(costs_.latest_ns, late_ns);
}

void Task::begin(std::int64_t now_ns) noexcept {
  if (now_ns >= tick_ns_) [[likely]]
    move_tick(now_ns);
  if (is_asked_.load(relaxed)) [[unlikely]] {
    take_tickets();
    // The lane read its clock earlier, and the sample must not seem to have begun before it was asked for.
    now_ns = std::max(now_ns, monotonic_ns());
  }
  if (const std::int64_t wanted_ns = period().count(); wanted_ns != period_ns_) [[unlikely]] {
    period_ns_ = wanted_ns;
    sink_.set_period(Duration(wanted_ns));
    tick_ns_ = (now_ns / period_ns_ + 1) * period_ns_;
  }
  began_ns_ = now_ns;
  reading_since_ns_.store(now_ns, relaxed);
}

void Task::read_files(std::int64_t now_ns) noexcept {
  for (std::size_t i = 0; KeptFile* kept = file(i); ++i) kept->read(now_ns);
}

std::int64_t Task::finish() noexcept {
  // If memory runs out here the engine ends. Readers then see stale values, and never a part of a sample.
  probe_->sample(sink_);
  const std::int64_t end_ns = monotonic_ns();
  if (sink_.publish(began_ns_, end_ns)) add(costs_.errors, 1);
  reading_since_ns_.store(0, relaxed);
  if (!tickets_in_hand_.empty()) [[unlikely]]
    finish_tickets();
  add(costs_.reads, 1);
  add(costs_.read_ns, end_ns - began_ns_);
  raise(costs_.longest_read_ns, end_ns - began_ns_);
  return end_ns;
}

std::int64_t Task::run(std::int64_t now_ns) noexcept {
  begin(now_ns);
  if (file(0) != nullptr) {
    probe_->warm();
    sink_.warm();
  }
  read_files(now_ns);
  return finish();
}

}  // namespace hwtap::engine
