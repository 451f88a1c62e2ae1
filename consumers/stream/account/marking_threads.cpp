#include "consumers/stream/account/marking_threads.hpp"

namespace hwtap::stream {

void MarkingThreads::add(ThreadId id) {
  if (threads_.contains(id)) return;
  const WatchedProcess* process = tree_.find(id.process);
  if (process == nullptr) {
    constexpr std::size_t kMostRemembered = 4096;
    if (foreign_.size() >= kMostRemembered) foreign_.clear();
    foreign_.insert(id);
    return;
  }
  Followed followed{{proc_path(id.process, id.thread, "schedstat"), descriptor_limit_},
                    {proc_path(id.process, id.thread, "stat"), descriptor_limit_},
                    {proc_path(id.process, id.thread, "status"), descriptor_limit_},
                    tree_.looked_ns()};
  const std::optional<TaskStat> stat = parse_stat(followed.stat_file.read());
  if (!stat) return;
  constexpr std::int64_t kTickNs = 10'000'000;
  const std::int64_t born_ns = started_by_ns(*stat) - kTickNs;
  // A process that the tree has only just found was born within that look's interval, and so counts from 0.
  if (const auto known = process->threads().find(id.thread);
      known != process->threads().end() && tree_.looked_ns() - born_ns > 3 * kTickNs) {
    followed.times = known->second.times();
    followed.stat = known->second.stat();
  } else {
    followed.read_ns = std::max(born_ns, known == process->threads().end() ? followed.read_ns : 0);
  }
  threads_.emplace(id, std::move(followed));
}

std::vector<model::ThreadUsage> MarkingThreads::read(std::int64_t now_ns) {
  std::vector<model::ThreadUsage> found;
  for (auto one = threads_.begin(); one != threads_.end();) {
    Followed& thread = one->second;
    const std::optional<Schedstat> times = parse_schedstat(thread.times_file.read());
    const std::optional<TaskStat> stat = !times                   ? std::nullopt
                                         : *times == thread.times ? thread.stat
                                                                  : parse_stat(thread.stat_file.read());
    if (!stat || times->run_ns < thread.times.run_ns) {
      one = threads_.erase(one);
      continue;
    }
    const std::int64_t run_ns = times->run_ns - thread.times.run_ns;
    // Most intervals have no tick, and then the thread's whole life says how its time divides.
    const bool has_tick = stat->user_ns + stat->system_ns > thread.stat.user_ns + thread.stat.system_ns;
    const TaskStat& before = thread.stat;
    const std::int64_t user_ns = user_part(run_ns, stat->user_ns - (has_tick ? before.user_ns : 0),
                                           stat->system_ns - (has_tick ? before.system_ns : 0));
    found.push_back(
        {static_cast<std::uint32_t>(one->first.thread),
         std::min(std::exchange(thread.read_ns, now_ns), now_ns),
         now_ns,
         {user_ns, run_ns - user_ns, std::max<std::int64_t>(times->wait_ns - thread.times.wait_ns, 0),
          std::max<std::int64_t>(stat->minor_faults - before.minor_faults, 0),
          std::max<std::int64_t>(stat->major_faults - before.major_faults, 0)}});
    // The count at the start of a first interval is not known, so any switch in that may have been a sleep.
    const bool is_asleep = found.back().is_asleep = stat->state != 'R';
    const std::int64_t switches = times->slices - thread.times.slices + is_asleep;
    if (*times != thread.times) {
      const std::int64_t sleeps =
          number_after(thread.status_file.read(), "voluntary_ctxt_switches:").value_or(INT64_MAX);
      found.back().used.voluntary_switches = std::max<std::int64_t>(
          std::min(sleeps - std::exchange(thread.voluntary_switches, sleeps), switches), 0);
    }
    thread.times = *times;
    thread.stat = *stat;
    one = stat->has_ended() ? threads_.erase(one) : std::next(one);
  }
  return found;
}

}  // namespace hwtap::stream
