// A reader's hold on an engine: its catalogue, its handles, and following it through restarts.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "consumers/stream/handles/bindings.hpp"
#include "consumers/stream/handles/catalogue.hpp"
#include "consumers/stream/handles/fork_guard.hpp"
#include "consumers/stream/handles/hardware_view.hpp"
#include "consumers/stream/handles/reader_requests.hpp"
#include "consumers/stream/handles/set.hpp"
#include "consumers/stream/locator.hpp"

namespace hwtap::stream {

// What is behind an hwtap_reader: handles that outlast an engine. Any thread may call it. Its methods throw
// Failure, UsageError and shm::AttachError.
class Attachment {
 public:
  using Filter = std::function<bool(const shm::Metric&)>;

  explicit Attachment(Locator locator);

  const BindingTable& bindings() const noexcept { return table_; }
  const Locator& locator() const noexcept { return locator_; }
  ReaderRequests& requests() noexcept { return requests_; }

  hwtap_metric find(const Pattern& pattern);
  std::vector<hwtap_metric> list(const Pattern& pattern, const Filter& filter = {});
  const Set& prepare(Metrics metrics);
  Miss explain_miss(const Pattern& pattern);
  const Entry& describe(hwtap_metric handle);
  std::vector<shm::Source> sources();
  const hwtap_hardware& hardware();
  std::string path();

  // Changes whenever the catalogue does.
  std::uint64_t generation();

  bool alive();

  // A vendor's library may take seconds to start. This waits up to five, or until `meanwhile` throws.
  // It returns a line for standard error if that was not enough.
  std::string await_sources(const std::function<void()>& meanwhile = {});

  // True if there was a new engine to follow. Throws if there is no live one.
  bool refresh();

  // Like refresh(), but it does not throw: for a tool that shows stale values until an engine returns.
  bool follow();

 private:
  // One segment that this reader has attached to. Old ones stay, blanked, until the reader closes.
  struct AttachedSegment {
    std::unique_ptr<shm::SegmentReader> segment;
    std::deque<Binding> bindings;
    std::unique_ptr<HardwareView> view;  // once it has been asked for
  };

  struct Ring {
    std::span<const std::byte> bytes;
    bool touched = false;
  };

  struct HandleState {
    Ring* ring = nullptr;  // null while this engine has no such metric
    bool wanted = false;
  };

  shm::SegmentReader& segment() { return *segments_.back().segment; }
  const Binding* keep(const Binding& placed);
  void replan_sets();
  void read_new_groups();
  void want(hwtap_metric handle);
  void follow_clock();
  const shm::SegmentReader* take_successor();

  BindingTable table_;  // must come first: the inline read in quick_read.h looks for it there
  std::mutex mutex_;
  Locator locator_;
  Catalogue catalogue_;
  std::deque<AttachedSegment> segments_;
  std::uint64_t run_ = 0;
  std::uint64_t last_run_ = 0;
  std::uint64_t generation_ = 0;
  std::deque<Ring> rings_;
  std::vector<HandleState> states_;  // by handle - 1
  std::map<std::vector<hwtap_metric>, Set> sets_;
  std::optional<ForkGuard> fork_guard_;
  ReaderRequests requests_{*this};
};

}  // namespace hwtap::stream
