#include "engine/schedule/request_desk.hpp"

#include <algorithm>
#include <utility>

#include "engine/schedule/grants.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;
using Outcome = shm::Answer::Outcome;

// Periods may take this much of the budget, so that some is always left for the edges of runs.
constexpr double kPeriodsPart = 0.8;

// Samples on request may save up the budget of this many seconds.
constexpr double kSecondsSaved = 2;

// A task may be sampled on request twice in its minimum period, for a run's two edges, and save up this many.
constexpr double kSamplesSaved = 12;

// Whoever asks often must leave room in the history for this many samples of other readers'.
constexpr std::uint64_t kSlotsLeftForOthers = 16;

// What a sample costs outside the read itself: its share of a wake-up, and cold caches.
constexpr Duration kCostOfATurn = 5us;

Duration cost_of(const Task& task) {
  // A mapped register's minimum is far below the cost of a wake-up, but its thread then has no time to sleep.
  return task.usual_cost() + std::min(kCostOfATurn, task.pace().minimum_period);
}

double in_seconds(Duration time) { return seconds_of(time.count()); }

Duration period_wanted(const Pace& pace, std::int64_t asked_ns) {
  if (asked_ns == shm::kDemandPeriod) return pace.wakeful_period();
  return std::clamp(Duration(asked_ns), std::min(pace.minimum_period, pace.period), pace.period);
}

bool has_hung(const Task& task) {
  const std::int64_t since_ns = task.reading_since_ns();
  return since_ns != 0 && Duration(monotonic_ns() - since_ns) > shm::kSamplePatience;
}

}  // namespace

RequestDesk::RequestDesk(Publisher& publisher, Lanes& lanes, const Settings& settings)
    : publisher_(publisher),
      lanes_(lanes),
      bell_(settings.spin ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      budget_(settings.request_budget),
      cpu_seconds_(budget_, budget_ * kSecondsSaved) {}

void RequestDesk::follow_tasks() {
  const std::optional<Tasks> tasks = lanes_.running(tasks_version_);
  if (!tasks) return;
  std::map<std::string, Account> earlier = std::exchange(accounts_, {});
  for (const std::shared_ptr<Task>& task : *tasks) {
    if (auto known = earlier.extract(task->name()); known && known.mapped().task == task) {
      accounts_.insert(std::move(known));
    } else {
      const Allowance samples(2 / in_seconds(std::max<Duration>(task->pace().minimum_period, 1ns)),
                              kSamplesSaved);
      accounts_.insert_or_assign(task->name(), Account{task, samples});
    }
  }
  for (auto& [connection, hold] : holds_)
    std::erase_if(hold.terms, [&](const auto& term) { return !accounts_.contains(term.first); });
  settle_periods();
}

// The cheapest come first, so that a dear one does not use up what they need.
std::vector<RequestDesk::Account*> RequestDesk::accounts_of(Groups groups) {
  follow_tasks();
  const std::set<std::string> named = publisher_.tasks_of(groups);
  std::multimap<Duration, Account*> by_cost;
  for (auto& [name, account] : accounts_) {
    if (!account.task->has_ended() && (groups.empty() || named.contains(name)))
      by_cost.emplace(account.task->usual_cost(), &account);
  }
  std::vector<Account*> accounts;
  accounts.reserve(by_cost.size());
  for (const auto& [cost, account] : by_cost) accounts.push_back(account);
  return accounts;
}

Duration RequestDesk::period_held(const Task& task, const Hold* except) const {
  Duration period = task.pace().period;
  for (const auto& [connection, hold] : holds_) {
    const auto term = hold.terms.find(task.name());
    if (&hold != except && term != hold.terms.end()) period = std::min(period, term->second.granted);
  }
  return period;
}

double RequestDesk::share_held() const {
  double share = 0;
  for (const auto& [name, account] : accounts_) {
    const Task& task = *account.task;
    if (!task.has_ended()) share += extra_share(cost_of(task), task.pace().period, task.period());
  }
  return share;
}

// Gives each task the shortest period that is held of it. A shorter one must have been asked of it already.
void RequestDesk::settle_periods() {
  for (const auto& [name, account] : accounts_) account.task->set_period(period_held(*account.task));
  cpu_seconds_.set_rate(std::max(budget_ - share_held(), budget_ * (1 - kPeriodsPart)));
}

// At least as many as the task's history may still hold.
std::uint64_t RequestDesk::recent_samples(Account& account) const {
  const std::int64_t span =
      monotonic_ns() / std::max<std::int64_t>(account.task->pace().history.span.count(), 1);
  if (span != account.span) {
    account.in_span_before = span == account.span + 1 ? account.in_span : 0;
    account.in_span = 0;
    account.span = span;
  }
  return account.in_span + account.in_span_before;
}

// Whether the task may take a sample now, and go on at that period. If so, the sample is paid for.
bool RequestDesk::admit(Account& account, Duration period, bool asks_often) {
  const std::int64_t now_ns = monotonic_ns();
  const double cost = in_seconds(cost_of(*account.task));
  const bool is_dear = cost > budget_ * kSecondsSaved / 8;
  const std::uint64_t slots = recent_samples(account) + 1 + (asks_often ? kSlotsLeftForOthers : 0);
  if (!account.samples.admits(now_ns, asks_often) || !cpu_seconds_.admits(now_ns, asks_often || is_dear) ||
      !publisher_.keep_history(account.task->name(), period, slots))
    return false;
  account.samples.spend(1);
  cpu_seconds_.spend(cost);
  ++account.in_span;
  return true;
}

RequestDesk::Order RequestDesk::sample(const Asker& asker, Groups groups) {
  Outcome outcome = Outcome::granted;
  std::vector<Task*> asked;
  for (Account* account : accounts_of(groups)) {
    if (has_hung(*account->task)) {
      outcome = Outcome::late;
    } else if (admit(*account, account->task->period(), asker.asks_often)) {
      asked.push_back(account->task.get());
    } else {
      outcome = std::max(outcome, Outcome::limited);
    }
  }
  const auto ticket = std::make_shared<SampleTicket>(asked.size(), bell());
  for (Task* task : asked) task->ask(ticket);
  lanes_.heed_requests(asked);
  return {ticket, outcome};
}

// Decides the hold's terms for these tasks, each of which says what was asked.
void RequestDesk::grant(Hold& hold, const std::vector<Account*>& accounts, bool asks_often) {
  double share = budget_ * kPeriodsPart - share_held();
  std::vector<Bid> bids;
  for (const Account* account : accounts) {
    const Task& task = *account->task;
    const Bid& bid = bids.emplace_back(Bid{cost_of(task), period_held(task, &hold),
                                           period_wanted(task.pace(), hold.terms.at(task.name()).asked_ns)});
    share += extra_share(bid.cost, bid.present, task.period());
  }
  fit_within(bids, share);
  std::vector<Task*> hastened;
  for (std::size_t i = 0; i < bids.size(); ++i) {
    Account& account = *accounts[i];
    Task& task = *account.task;
    Duration period = bids[i].period;
    while (period < task.period() &&
           !publisher_.keep_history(task.name(), period, recent_samples(account) + 1))
      period = std::min(2 * period, task.period());
    if (period < task.period() && !admit(account, period, asks_often)) period = task.period();
    hold.terms.at(task.name()).granted = period;
    if (period >= task.period()) continue;
    // The sample at once is where the task takes up its new period.
    task.set_period(period);
    task.ask(nullptr);
    hastened.push_back(&task);
  }
  settle_periods();
  lanes_.heed_requests(hastened);
}

shm::Answer RequestDesk::hold(const Asker& asker, std::int64_t period_ns, Groups groups) {
  const std::vector<Account*> accounts = accounts_of(groups);
  Hold& hold = holds_.try_emplace(asker.connection, Hold{asker}).first->second;
  if (groups.empty()) hold.for_all_ns = period_ns;
  for (const Account* account : accounts) {
    // A term that was given up stays, so that review() does not take the task for a new one.
    const std::int64_t asked_ns = period_ns == shm::kNoPeriod ? shm::kLongestPeriodNs : period_ns;
    hold.terms.try_emplace(account->task->name(), Term{0, Duration::max()}).first->second.asked_ns = asked_ns;
  }
  grant(hold, accounts, asker.asks_often);
  if (groups.empty() && period_ns == shm::kNoPeriod) release(asker.connection);

  shm::Answer answer{.budget = static_cast<float>(budget_), .share = static_cast<float>(share_held())};
  for (const Account* account : accounts) {
    const Task& task = *account->task;
    const std::int64_t now_has_ns = task.period().count();
    answer.shortest_ns = answer.shortest_ns == 0 ? now_has_ns : std::min(answer.shortest_ns, now_has_ns);
    answer.longest_ns = std::max(answer.longest_ns, now_has_ns);
    if (period_ns == shm::kNoPeriod) continue;
    // Whoever asks for all groups expects each source's minimum to hold.
    const bool is_exact = !groups.empty() && period_ns != shm::kDemandPeriod;
    if (task.period() > (is_exact ? Duration(period_ns) : period_wanted(task.pace(), period_ns)))
      answer.outcome = Outcome::limited;
  }
  if (period_ns > 0 && answer.shortest_ns > period_ns) answer.outcome = Outcome::limited;
  return answer;
}

void RequestDesk::release(std::uint64_t connection) {
  if (holds_.erase(connection) > 0) settle_periods();
}

void RequestDesk::review() {
  if (holds_.empty()) return;
  const std::vector<Account*> accounts = accounts_of({});
  const bool is_over_budget = share_held() > budget_;
  for (auto& [connection, hold] : holds_) {
    std::vector<Account*> undecided;
    for (Account* account : accounts) {
      Task& task = *account->task;
      const bool is_new = hold.for_all_ns != shm::kNoPeriod &&
                          hold.terms.try_emplace(task.name(), Term{hold.for_all_ns, Duration::max()}).second;
      if (!hold.terms.contains(task.name())) continue;
      // A new group, or a new segment, has no long ring yet.
      const bool lacks_room = !publisher_.keep_history(task.name(), task.period(), recent_samples(*account));
      if (lacks_room) {
        hold.terms.at(task.name()).granted = Duration::max();
        task.set_period(period_held(task));
      }
      if (is_new || lacks_room || is_over_budget) undecided.push_back(account);
    }
    if (!undecided.empty()) grant(hold, undecided, false);
  }
}

shm::Answer RequestDesk::holders(const Asker& asker) {
  follow_tasks();
  shm::Answer answer{.budget = static_cast<float>(budget_), .share = static_cast<float>(share_held())};
  answer.asker_pid = static_cast<std::uint64_t>(asker.pid);
  for (const auto& [connection, hold] : holds_) {
    const bool may_know = asker.uid == 0 || asker.uid == geteuid() || asker.uid == hold.asker.uid;
    shm::Holder holder{.uid = hold.asker.uid,
                       .pid = may_know ? static_cast<std::uint32_t>(hold.asker.pid) : 0};
    double share = 0;
    for (const auto& [name, term] : hold.terms) {
      const Task& task = *accounts_.at(name).task;
      if (term.granted >= task.pace().period) continue;
      if (holder.tasks++ == 0 || term.granted.count() < holder.granted_ns) {
        holder.granted_ns = term.granted.count();
        holder.asked_ns = term.asked_ns > 0 ? term.asked_ns : task.pace().wakeful_period().count();
      }
      share += extra_share(cost_of(task), task.pace().period, term.granted);
    }
    holder.share = static_cast<float>(share);
    if (holder.tasks > 0) answer.holders.push_back(holder);
  }
  return answer;
}

}  // namespace hwtap::engine
