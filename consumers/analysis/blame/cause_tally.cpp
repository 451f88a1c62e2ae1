#include "consumers/analysis/blame/cause_tally.hpp"

#include "consumers/model/records.hpp"

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostCauseRows = 256;
constexpr std::size_t kMostCallsOfARow = 64;

}  // namespace

void CauseTally::add(const model::Blamed& what, std::int64_t time_ns, std::uint64_t count) {
  const std::tuple key(what.cause, what.who.name, what.who.is_other_users);
  if (rows_.size() >= kMostCauseRows && !what.who.name.empty() && !rows_.contains(key))
    return add({what.cause, {}, what.call}, time_ns, count);
  Row& row = rows_.try_emplace(key, Row{{what}}).first->second;
  model::Actor& who = row.share.what.who;
  if (who.pid != what.who.pid) who.pid = 0;
  if (who.tid != what.who.tid) who.tid = 0;
  const auto add_to = [&](std::int64_t& total_ns) {
    total_ns = std::min(total_ns + time_ns, model::kLatestNs);
  };
  row.share.count += count;
  add_to(row.share.time_ns);
  if (row.by_call.size() < kMostCallsOfARow || row.by_call.contains(what.call))
    add_to(row.by_call[what.call]);
}

std::vector<model::BlameShare> CauseTally::ranked() const {
  std::vector<model::BlameShare> shares;
  shares.reserve(rows_.size());
  for (const auto& [key, row] : rows_) {
    const auto longest =
        std::ranges::max_element(row.by_call, {}, [](const auto& call) { return call.second; });
    shares.emplace_back(row.share).what.call = longest->first;
  }
  std::ranges::stable_sort(shares, std::greater(), &model::BlameShare::time_ns);
  return shares;
}

}  // namespace hwtap::analysis
