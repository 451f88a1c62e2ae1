#include "engine/probe/cells.hpp"

#include <utility>

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

void Cells::renew() const noexcept {
  for (const Address& address : addresses_) {
    if (*address.cause == Cause::ok) *address.cause = CellBlock::kRenewed;
  }
}

void Cells::renew_even_if_failed() const noexcept {
  for (const Address& address : addresses_)
    *address.cause = *address.cause == Cause::ok ? CellBlock::kRenewed : Cause::gap;
}

Cells Cells::slice(std::size_t first, std::size_t count) const {
  const auto addresses = std::span(addresses_).subspan(first, count);
  const auto owners = std::span(owners_).subspan(first, count);
  Cells part;
  part.addresses_.assign(addresses.begin(), addresses.end());
  part.owners_.assign(owners.begin(), owners.end());
  return part;
}

void Cells::push_back(std::shared_ptr<CellBlock> block, std::size_t index) {
  addresses_.push_back({&block->raws[index], &block->causes[index]});
  owners_.push_back(std::move(block));
}

// Until it is declared, the cell has a block of its own, so that set() need not tell the two kinds apart.
std::uint32_t Cells::add(Field field) {
  const auto index = static_cast<std::uint32_t>(size());
  added_.push_back(std::move(field));
  push_back(std::make_shared<CellBlock>(1), 0);
  fail(index, Cause::gone);
  return index;
}

void Cells::declare_added(MetricSink& sink, const std::string& group) {
  if (added_.empty()) return;
  const Cells declared = sink.declare(group, std::exchange(added_, {}), MetricSink::Scope::mixed);
  const std::size_t first = size() - declared.size();
  for (std::size_t i = 0; i < declared.size(); ++i) {
    declared.set(i, reading(first + i));
    addresses_[first + i] = declared.addresses_[i];
    owners_[first + i] = declared.owners_[i];
  }
  declared.renew();
}

}  // namespace hwtap::engine
