// Decides what readers' requests get, within the sources' minimums, the owner's budget and the room for
// history, and passes that on to the tasks.
#pragma once

#include <map>
#include <span>

#include "engine/schedule/allowance.hpp"
#include "engine/schedule/lanes.hpp"
#include "shm/requests.hpp"

namespace hwtap::engine {

struct Asker {
  std::uint64_t connection = 0;
  uid_t uid = 0;
  pid_t pid = 0;  // 0 if it is outside the engine's namespace
  bool asks_often = false;
};

// One thread at a time may call it. An empty list of groups means all.
class RequestDesk {
 public:
  using Groups = std::span<const std::string>;

  RequestDesk(Publisher& publisher, Lanes& lanes, const Settings& settings);

  // An eventfd that is written when a ticket is finished. A spinning thread makes no system call, so an
  // engine that has one rings no bell.
  int bell() const noexcept { return bell_.get(); }

  struct Order {
    std::shared_ptr<SampleTicket> ticket;
    shm::Answer::Outcome outcome;  // if the ticket is finished in time
  };

  Order sample(const Asker& asker, Groups groups);

  // Replaces what the connection holds of those groups.
  shm::Answer hold(const Asker& asker, std::int64_t period_ns, Groups groups);
  bool holds_any(std::uint64_t connection) const { return holds_.contains(connection); }
  void release(std::uint64_t connection);

  shm::Answer holders(const Asker& asker);

  // Extends the periods that are held to new tasks and groups, and cuts them back if reads have become
  // dearer.
  void review();

 private:
  // What requests have taken of one task.
  struct Account {
    std::shared_ptr<Task> task;
    Allowance samples;  // which its source's minimum period allows

    // Samples on request in this span of the task's history, and in the span before.
    std::int64_t span = 0;
    std::uint64_t in_span = 0;
    std::uint64_t in_span_before = 0;
  };

  struct Term {
    std::int64_t asked_ns;
    Duration granted;
  };

  struct Hold {
    Asker asker;
    std::int64_t for_all_ns = shm::kNoPeriod;  // for tasks that start later
    std::map<std::string, Term> terms;         // by task
  };

  void follow_tasks();
  std::vector<Account*> accounts_of(Groups groups);
  Duration period_held(const Task& task, const Hold* except = nullptr) const;
  double share_held() const;
  std::uint64_t recent_samples(Account& account) const;
  bool admit(Account& account, Duration period, bool asks_often);
  void grant(Hold& hold, const std::vector<Account*>& accounts, bool asks_often);
  void settle_periods();

  Publisher& publisher_;
  Lanes& lanes_;
  Descriptor bell_;
  double budget_;          // a share of a core
  Allowance cpu_seconds_;  // for samples on request
  std::uint64_t tasks_version_ = 0;
  std::map<std::string, Account> accounts_;  // by task
  std::map<std::uint64_t, Hold> holds_;      // by connection, and so the oldest first
};

}  // namespace hwtap::engine
