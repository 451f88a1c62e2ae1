#include "consumers/stream/timeline/switch_records.hpp"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstring>

#include "shm/clock.hpp"

namespace hwtap::stream {
namespace {

using model::Event;

// Every record has this length, so that the ring can be searched. A sample has its id, time and CPU in that
// order, and a switch has its time, CPU and id.
struct PerfRecord {
  perf_event_header header;
  std::array<std::uint64_t, 3> words;

  bool is_switch() const { return header.type == PERF_RECORD_SWITCH; }
  bool is_switch_out() const { return is_switch() && (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0; }
  std::int64_t time_ns() const { return static_cast<std::int64_t>(words[is_switch() ? 0 : 1]); }
  std::int32_t cpu() const { return static_cast<std::int32_t>(words[is_switch() ? 1 : 2]); }
};

Descriptor open_fault_event(pid_t thread, std::uint64_t event) {
  perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = event};
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  attributes.exclude_kernel = attributes.exclude_hv = attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.context_switch = event == PERF_COUNT_SW_PAGE_FAULTS;
  return Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

class PerfRing {
 public:
  explicit PerfRing(const std::byte* memory)
      : page_(*reinterpret_cast<const perf_event_mmap_page*>(memory)), data_(memory + page_.data_offset) {}

  std::uint64_t head() const {
    return __atomic_load_n(&page_.data_head, __ATOMIC_ACQUIRE) / sizeof(PerfRecord);
  }

  // The kernel writes a little ahead of its head.
  std::uint64_t oldest() const {
    const std::uint64_t kept = page_.data_size / sizeof(PerfRecord) - 4;
    return std::max(head(), kept) - kept;
  }

  PerfRecord at(std::uint64_t number) const {
    PerfRecord record;
    std::memcpy(&record, data_ + number * sizeof record % page_.data_size, sizeof record);
    return record;
  }

  // The first record at this time or after it.
  std::uint64_t first_from(std::int64_t time_ns, std::uint64_t high) const {
    std::uint64_t low = std::min(oldest(), high);
    while (low < high) {
      const std::uint64_t middle = low + (high - low) / 2;
      if (at(middle).time_ns() < time_ns) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  const perf_event_mmap_page& page_;
  const std::byte* data_;
};

// Takes a thread's records in order, from the last before a mark to the first after it.
class RunsAndFaults {
 public:
  RunsAndFaults(const MarkedSpan& mark, std::uint64_t fault_starts_id)
      : mark_(mark), fault_starts_id_(fault_starts_id) {}

  void take(const PerfRecord& record, std::int64_t record_ns) {
    const std::int64_t time_ns = std::clamp(record_ns, mark_.begin_ns, mark_.end_ns);
    if (record.is_switch_out()) {
      const bool is_preempted = (record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
      end_run(time_ns, record.cpu(), is_preempted ? Event::Exit::preempted : Event::Exit::slept);
    } else if (record.is_switch()) {
      running_since_ns_ = time_ns;
    } else if (record.words[0] == fault_starts_id_) {
      fault_since_ns_ = time_ns;
    } else if (const std::int64_t since_ns = std::exchange(fault_since_ns_, kNever); since_ns < time_ns) {
      append_joined(events_, {since_ns, time_ns, -1, Event::Kind::page_fault});
    }
  }

  std::vector<Event> finish() {
    end_run(mark_.end_ns, mark_.cpu, Event::Exit::unknown);
    return std::move(events_);
  }

 private:
  static constexpr std::int64_t kNever = INT64_MAX;

  void end_run(std::int64_t time_ns, std::int32_t cpu, Event::Exit exit) {
    if (const std::int64_t since_ns = std::exchange(running_since_ns_, kNever); since_ns <= time_ns)
      events_.push_back({since_ns, time_ns, cpu, Event::Kind::task_ran, {.tid = mark_.tid}, exit});
  }

  const MarkedSpan& mark_;
  std::uint64_t fault_starts_id_;
  std::int64_t running_since_ns_ = mark_.begin_ns;
  std::int64_t fault_since_ns_ = kNever;
  std::vector<Event> events_;
};

}  // namespace

SwitchRecords::SwitchRecords(pid_t thread, std::size_t bytes) {
  const std::optional<std::int64_t> offset_ns = shm::known_namespace_offset_ns();
  if (!offset_ns) return;
  clock_offset_ns_ = *offset_ns;
  events_[0] = open_fault_event(thread, PERF_COUNT_SW_PAGE_FAULTS);
  was_refused_ = !events_[0] && (errno == EACCES || errno == EPERM || errno == ENOSYS);
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  for (; events_[0] && !memory_ && bytes >= 4 * page_bytes; bytes /= 2)
    memory_ = map_ring(events_[0], page_bytes + bytes);
  if (!memory_ || ioctl(events_[0].get(), PERF_EVENT_IOC_ID, &fault_starts_id_) != 0) return;
  events_[1] = open_fault_event(thread, PERF_COUNT_SW_PAGE_FAULTS_MIN);
  events_[2] = open_fault_event(thread, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
  const auto joins_ring = [&](const Descriptor& event) {
    return ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, events_[0].get()) == 0;
  };
  if (joins_ring(events_[1]) && joins_ring(events_[2])) began_ns_ = monotonic_ns();
}

std::optional<model::MarkTimeline> SwitchRecords::timeline_of(const MarkedSpan& mark) const {
  if (mark.begin_ns < began_ns_) return std::nullopt;
  const PerfRing ring(memory_.get());
  const std::uint64_t head = ring.head();
  const std::uint64_t inside = ring.first_from(mark.begin_ns - clock_offset_ns_, head);
  const std::uint64_t first = std::max<std::uint64_t>(inside, 1) - 1;
  RunsAndFaults maker(mark, fault_starts_id_);
  for (std::uint64_t number = std::max(first, ring.oldest()); number < head; ++number) {
    const PerfRecord record = ring.at(number);
    if (record.header.size != sizeof record) return std::nullopt;
    const std::int64_t time_ns = record.time_ns() + clock_offset_ns_;
    // A thread that was off its CPU as the records began has no record of leaving it.
    if (number == 0 && record.is_switch() && !record.is_switch_out() && time_ns > mark.begin_ns)
      return std::nullopt;
    maker.take(record, time_ns);
    if (time_ns > mark.end_ns) break;
  }
  model::MarkTimeline timeline{model::Evidence::switches, mark.tid, true, maker.finish()};
  // Whatever the kernel has reached since may have been read half written.
  std::atomic_thread_fence(std::memory_order_acquire);
  if (const std::uint64_t oldest = ring.oldest(); oldest > first) {
    const std::int64_t sound_ns =
        std::clamp(ring.at(oldest + 1).time_ns() + clock_offset_ns_, mark.begin_ns, mark.end_ns);
    timeline.events.push_back({mark.begin_ns, sound_ns, -1, Event::Kind::lost});
  }
  return timeline;
}

}  // namespace hwtap::stream
