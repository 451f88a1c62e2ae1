#include "consumers/mpi/helper/rank_watch.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "consumers/stream/process.hpp"

namespace hwtap::mpi {
namespace {

// How a process ended that its parent has reaped already. Linux keeps that since 6.15, and older headers lack
// the call: this is the first version of struct pidfd_info, with PIDFD_GET_INFO and PIDFD_INFO_EXIT.
std::optional<int> kept_wait_status(int handle) {
  constexpr std::uint64_t kExitInfo = 1 << 3;
  struct Info {
    std::uint64_t mask = kExitInfo;
    std::uint64_t cgroup = 0;
    std::array<std::uint32_t, 11> ids{};
    std::int32_t wait_status = 0;
  } info;
  static_assert(sizeof info == 64);
  if (ioctl(handle, _IOWR(0xFF, 11, Info), &info) != 0 || (info.mask & kExitInfo) == 0) return std::nullopt;
  return info.wait_status;
}

// The last number of a zombie's stat file.
std::optional<int> wait_status_in(std::string_view stat) {
  const std::vector<std::int64_t> numbers =
      stream::numbers_in(stat.substr(std::min(stat.rfind(' '), stat.size())));
  return numbers.empty() ? std::nullopt : std::optional(static_cast<int>(numbers[0]));
}

// A launcher's SIGKILL takes the keeper too, though perhaps a moment later.
bool outlives(pid_t keeper, bool after_a_moment) {
  if (after_a_moment) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const std::optional<stream::TaskStat> stat =
      stream::parse_stat(stream::kernel_text(stream::proc_path(keeper, "stat")));
  return stat && !stat->has_ended();
}

}  // namespace

void RankWatch::add(const model::Rank& rank, int ledger_descriptor, KeeperAddress keeper) {
  const auto pid = static_cast<pid_t>(rank.pid);
  LedgerReader ledger(pid, ledger_descriptor, key_, rank.rank);
  if (!ledger) return;
  ranks_.push_back({{rank.rank, pid},
                    std::move(ledger),
                    stream::handle_of(pid),
                    {stream::proc_path(pid, "stat"), 0},
                    hold_keeper(keeper),
                    keeper.pid});
}

std::vector<stream::RankProcess> RankWatch::processes() const {
  std::vector<stream::RankProcess> all;
  all.reserve(ranks_.size());
  for (const Watched& rank : ranks_) all.push_back(rank.process);
  return all;
}

std::vector<int> RankWatch::descriptors() const {
  std::vector<int> all;
  for (const Watched& rank : ranks_) {
    if (rank.handle && rank.gone_ticks == 0) all.push_back(rank.handle.get());
  }
  return all;
}

bool RankWatch::notice_end(Watched& rank, bool& may_linger) {
  const std::string text = rank.stat_file.read();
  const std::optional<stream::TaskStat> stat = stream::parse_stat(text);
  if (!rank.handle && stat && !(stat->has_ended() && stat->threads <= 1)) return false;
  rank.gone_ticks = ledger_ticks();
  rank.wait_status = stat && stat->has_ended() ? wait_status_in(text) : kept_wait_status(rank.handle.get());
  if (rank.ledger.has_fate()) return false;
  const int how = rank.wait_status.value_or(SIGKILL);
  const int signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
  rank.was_swept =
      signal == SIGKILL && rank.keeper && !outlives(rank.keeper_pid, std::exchange(may_linger, false));
  // Only with an error's own ways to end does that count as the cause.
  rank.has_failed = rank.ledger.died_in_error() && (signal == 0 || signal == SIGKILL || signal == SIGABRT);
  const bool is_from_outside = signal == SIGKILL ? rank.was_swept || !rank.keeper
                                                 : signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
  has_cause_ |= rank.has_failed || !is_from_outside;
  if (!status_ && rank.wait_status) status_ = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
  return true;
}

bool RankWatch::notice_ends() {
  std::vector<pollfd> handles;
  handles.reserve(ranks_.size());
  for (const Watched& rank : ranks_)
    handles.push_back({rank.gone_ticks == 0 ? rank.handle.get() : -1, POLLIN});
  poll(handles.data(), handles.size(), 0);
  bool has_news = false;
  bool may_linger = true;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    Watched& rank = ranks_[i];
    if (!rank.has_aborted && rank.ledger.has_aborted()) has_news = has_cause_ = rank.has_aborted = true;
    if (rank.gone_ticks == 0 && (!rank.handle || handles[i].revents != 0))
      has_news |= notice_end(rank, may_linger);
  }
  return has_news;
}

bool RankWatch::have_all_gone() const {
  return std::ranges::all_of(ranks_, [](const Watched& rank) { return rank.gone_ticks != 0; });
}

bool RankWatch::have_all_finalized() const {
  return !ranks_.empty() && std::ranges::all_of(ranks_, [](const Watched& rank) {
    return rank.ledger.has_fate() && !rank.ledger.has_aborted();
  });
}

void RankWatch::release(bool all) {
  for (Watched& rank : ranks_) {
    if (rank.has_aborted) rank.ledger.release_abort();
    if (all || rank.has_aborted || rank.gone_ticks != 0) rank.keeper = {};
  }
}

void RankWatch::tell(stream::Sink& sink, bool with_functions) {
  using Fate = model::RankState::Fate;
  for (Watched& rank : ranks_) {
    if (rank.is_told) continue;
    const bool has_gone = rank.gone_ticks != 0;
    rank.is_told = has_gone || rank.ledger.has_fate();
    model::RankState state =
        rank.ledger.state(has_gone ? rank.gone_ticks : ledger_ticks(), with_functions || rank.is_told);
    if (has_gone && state.fate == Fate::running) {
      const int how = rank.wait_status.value_or(0);
      state.fate = !rank.wait_status ? Fate::vanished : WIFSIGNALED(how) ? Fate::signalled : Fate::exited;
      state.code = WIFSIGNALED(how) ? WTERMSIG(how) : WEXITSTATUS(how);
      if (rank.was_swept) state.fate = Fate::swept;
      if (rank.has_failed) state.fate = Fate::failed;
    }
    sink.rank_state(state);
  }
}

void RankWatch::tell_regions(stream::Sink& sink, stream::MarkFeed& marks) const {
  for (const Watched& rank : ranks_) {
    for (auto& [path, functions] : rank.ledger.functions_in_regions()) {
      model::Spent spent{.pid = static_cast<std::uint32_t>(rank.process.pid), .name = marks.number_of(path)};
      for (const model::MpiFunction& one : functions)
        spent.mpi_ns = std::min(spent.mpi_ns + one.time_ns, model::kLatestNs);
      spent.functions = std::move(functions);
      if (spent.name != 0) sink.spent(spent);
    }
  }
}

bool RankWatch::lacks_regions() const {
  return std::ranges::any_of(ranks_, [](const Watched& rank) { return rank.ledger.lacks_regions(); });
}

bool RankWatch::is_fellow(pid_t process) {
  constexpr std::size_t kMostKept = 4096;
  if (fellows_.size() >= kMostKept) fellows_.clear();
  const auto [known, is_new] = fellows_.try_emplace(process);
  if (is_new) {
    known->second = stream::kernel_text(stream::proc_path(process, "maps"))
                        .find(fmt::format("/memfd:" HWTAP_LEDGER_NAME "{:x} ", key_)) != std::string::npos;
  }
  return known->second;
}

}  // namespace hwtap::mpi
