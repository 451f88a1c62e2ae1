#include "consumers/stream/handles/attachment.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/stream/handles/failure.hpp"
#include "consumers/stream/handles/reads.hpp"

namespace hwtap::stream {
namespace {

// For a handle whose metric this engine lacks: one sample that says so, for as long as the engine lives.
Binding absent_binding() {
  static constexpr shm::RingShape kShape{.values = 1, .slots = 1};
  static const auto& words = []() -> const auto& {
    static std::array<shm::Word, kShape.bytes() / sizeof(shm::Word)> ring{};
    const std::array<std::uint64_t, 1> values{};
    const std::array<shm::Cause, 8> causes{shm::Cause::gone};
    shm::RingWriter(ring.data(), kShape).publish({.expiry_ns = shm::kNeverExpires}, values, causes);
    return ring;
  }
  ();
  Binding binding({words.data(), kShape.slots, kShape.slot_bytes()}, shm::Column::at(kShape, 0));
  binding.absent = true;
  return binding;
}

void touch_pages(std::span<const std::byte> bytes) {
  constexpr std::size_t kSmallestPage = 4096;
  const auto touch = [&](std::size_t offset) {
    (void)reinterpret_cast<const volatile shm::Word*>(&bytes[offset])->load(std::memory_order_relaxed);
  };
  for (std::size_t offset = 0; offset < bytes.size(); offset += kSmallestPage) touch(offset);
  touch(bytes.size() - sizeof(shm::Word));
}

}  // namespace

Attachment::Attachment(Locator locator) : locator_(std::move(locator)) {
  segments_.push_back({locator_.attach()});
  table_.set_segment(segment());
  requests_.aim_at(segment());
  fork_guard_.emplace(mutex_, [this] { follow_clock(); });
}

// A forked child has one thread, so here alone a binding may change.
void Attachment::follow_clock() {
  segment().forget_clock_offset();
  for (Binding& binding : segments_.back().bindings) {
    binding.watch(segment().alive_until_ns());
    binding.clock_offset_ns = segment().clock_offset_ns();
  }
}

const Binding* Attachment::keep(const Binding& placed) {
  Binding& binding = segments_.back().bindings.emplace_back(placed);
  binding.watch(segment().alive_until_ns());
  binding.clock_offset_ns = segment().clock_offset_ns();
  if (binding.run == 0) binding.run = run_ << kRunShift;
  return &binding;
}

void Attachment::replan_sets() {
  for (auto& [metrics, set] : sets_) set.follow_table();
}

void Attachment::read_new_groups() {
  bool replaced = false;
  while (const auto mapped = segment().next_group()) {
    const std::vector<hwtap_metric> handles = catalogue_.add(mapped->group, mapped->shape.slots);
    Ring& ring = rings_.emplace_back(Ring{mapped->ring_bytes});
    states_.resize(catalogue_.size());
    ++generation_;
    // A metric declared again starts a run of its own: its cursors and raw values mean nothing in the new
    // ring.
    const bool again =
        std::ranges::any_of(handles, [&](hwtap_metric one) { return states_[one - 1].ring != nullptr; });
    const std::uint64_t run = again ? ++last_run_ << kRunShift : 0;
    for (std::uint32_t i = 0; i < handles.size(); ++i) {
      const shm::Metric& metric = mapped->group.metrics[i];
      HandleState& state = states_[handles[i] - 1];
      state.ring = &ring;
      if (state.wanted) want(handles[i]);
      Binding binding(mapped->ring, shm::Column::at(mapped->shape, i));
      binding.is_signed = (metric.flags & shm::kSigned) != 0;
      binding.scale = metric.scale;
      binding.run = run;
      replaced |= table_.find(handles[i]) != nullptr;
      table_.set(handles[i], keep(binding));
    }
  }
  if (replaced) replan_sets();
}

// Takes the page faults of a metric's ring now, so that no read does.
void Attachment::want(hwtap_metric handle) {
  HandleState& state = states_[handle - 1];
  state.wanted = true;
  if (!std::exchange(state.ring->touched, true)) touch_pages(state.ring->bytes);
}

hwtap_metric Attachment::find(const Pattern& pattern) {
  const std::scoped_lock lock(mutex_);
  read_new_groups();
  hwtap_metric handle = catalogue_.exact(pattern);
  if (handle == 0) {
    std::vector<hwtap_metric> found = catalogue_.match(pattern);
    // A metric that has been replaced, as by a new xclbin or governor, must not make its successor ambiguous.
    const auto is_there = [&](hwtap_metric one) {
      return latest_cause(*table_.find(one)) != shm::Cause::gone;
    };
    if (found.size() > 1 && std::ranges::count_if(found, is_there) == 1) {
      found = {*std::ranges::find_if(found, is_there)};
    }
    if (found.empty())
      throw Failure(HWTAP_ERROR_NOT_FOUND, catalogue_.explain_miss(pattern, segment().sources()).text());
    if (found.size() > 1) {
      throw Failure(HWTAP_ERROR_AMBIGUOUS,
                    quote(pattern.text()) + " matches " + std::to_string(found.size()) +
                        " metrics, among them " + catalogue_.at(found[0]).full_name + " and " +
                        catalogue_.at(found[1]).full_name + "; add labels, or use hwtap_list");
    }
    handle = found[0];
  }
  want(handle);
  return handle;
}

std::vector<hwtap_metric> Attachment::list(const Pattern& pattern, const Filter& filter) {
  const std::scoped_lock lock(mutex_);
  read_new_groups();
  std::vector<hwtap_metric> found = catalogue_.match(pattern);
  if (filter) std::erase_if(found, [&](hwtap_metric one) { return !filter(catalogue_.at(one).metric); });
  for (const hwtap_metric handle : found) want(handle);
  return found;
}

const Set& Attachment::prepare(Metrics metrics) {
  const std::scoped_lock lock(mutex_);
  const hwtap_status status = check_group(table_, metrics);
  if (status == HWTAP_ERROR_GROUP) {
    throw Failure(status, "a set's metrics must be of one group; hwtap_describe gives each one's");
  }
  if (status != HWTAP_OK) throw UsageError("a set needs one or more metrics that this reader has found");
  return sets_.try_emplace({metrics.begin(), metrics.end()}, table_, metrics).first->second;
}

Miss Attachment::explain_miss(const Pattern& pattern) {
  const std::scoped_lock lock(mutex_);
  return catalogue_.explain_miss(pattern, segment().sources());
}

const Entry& Attachment::describe(hwtap_metric handle) {
  const std::scoped_lock lock(mutex_);
  return catalogue_.at(handle);
}

std::vector<shm::Source> Attachment::sources() {
  const std::scoped_lock lock(mutex_);
  // A run needs no catalogue, and a large machine's takes tens of megabytes.
  segment().find_sources();
  return segment().sources();
}

const hwtap_hardware& Attachment::hardware() {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<HardwareView>& view = segments_.back().view;
  if (!view) view = std::make_unique<HardwareView>(segment().hardware());
  return view->described();
}

std::string Attachment::path() {
  const std::scoped_lock lock(mutex_);
  return segment().path();
}

std::uint64_t Attachment::generation() {
  const std::scoped_lock lock(mutex_);
  read_new_groups();
  return generation_;
}

bool Attachment::alive() {
  const std::scoped_lock lock(mutex_);
  return segment().alive();
}

std::string Attachment::await_sources(const std::function<void()>& meanwhile) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  for (auto pause = 500us;; pause = std::min(2 * pause, 20'000us)) {
    std::vector<std::string> late;
    for (const shm::Source& source : sources()) {
      if (source.is_starting()) late.push_back(printable(source.name));
    }
    if (late.empty()) return "";
    if (std::chrono::steady_clock::now() >= deadline)
      return "hwtap: still starting after 5 s, so some metrics may be missing: " + join(late, ", ") + '\n';
    std::this_thread::sleep_for(pause);
    if (meanwhile) meanwhile();
  }
}

bool Attachment::follow() {
  try {
    return refresh();
  } catch (const std::runtime_error&) {
    return false;
  }
}

// The requests have a lock of their own, which is never taken along with this one's.
bool Attachment::refresh() {
  const shm::SegmentReader* successor = take_successor();
  if (successor != nullptr) requests_.aim_at(*successor);
  if (successor == nullptr) requests_.restore();
  return successor != nullptr;
}

const shm::SegmentReader* Attachment::take_successor() {
  const std::scoped_lock lock(mutex_);
  // With no live engine, a failure to attach says what is wrong.
  std::unique_ptr<shm::SegmentReader> found = locator_.successor_of(&segment(), !segment().alive());
  if (!found) {
    read_new_groups();
    if (segment().alive()) return nullptr;
    throw Failure(HWTAP_ERROR_NO_ENGINE,
                  "the engine of " + quote(segment().path()) + " has stopped; start hwtapd again");
  }

  segment().blank();
  segments_.push_back({std::move(found)});
  table_.set_segment(segment());
  run_ = ++last_run_;
  catalogue_.withdraw_all();
  for (HandleState& state : states_) state.ring = nullptr;
  rings_.clear();
  read_new_groups();
  const Binding* absent = keep(absent_binding());
  for (hwtap_metric handle = 1; handle <= states_.size(); ++handle) {
    if (states_[handle - 1].ring == nullptr) table_.set(handle, absent);
  }
  replan_sets();
  return &segment();
}

}  // namespace hwtap::stream
