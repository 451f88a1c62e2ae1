// Chrome's trace event format, which Perfetto opens as it is.
#include <fmt/compile.h>

#include "base/text.hpp"
#include "consumers/render/exports/trace.hpp"

namespace hwtap::render {
namespace {

// Perfetto keeps pids and tids in 32 bits, and takes one number for one task whatever its node. So the ids
// that a trace makes up are counted over all its nodes.
struct TraceIds {
  bool keeps_real_ones;          // as the trace of one node does
  std::uint64_t task = 1 << 22;  // above any that Linux gives
  std::uint64_t slow_mark = 0;
};

class JsonTrace : public TraceSink {
 public:
  JsonTrace(const stream::RecordingIndex& recording, std::int64_t wall_offset_ns, const Patterns& patterns,
            TraceIds& ids, JsonWriter& json)
      : TraceSink(recording, wall_offset_ns, patterns),
        host_(escaped_name(recording.start.host)),
        ids_(ids),
        json_(json),
        node_pid_(pid_of("")) {}

  void rank(const Rank& rank) override { ranks_[rank.pid] = rank.rank; }

  void thread(std::uint32_t track, std::uint32_t pid, std::uint32_t tid) override {
    Thread& thread = threads_[track] = {pid, tid, tid};
    if (ids_.keeps_real_ones) return;
    const auto rank = ranks_.find(pid);
    thread.pid = pid_of(rank == ranks_.end() ? fmt::format("process {}", pid)
                                             : fmt::format("rank {}, process {}", rank->second, pid));
    const auto [found, is_new] = tids_.try_emplace({pid, tid});
    if (is_new) found->second = add_thread(thread.pid, fmt::format("thread {}", tid));
    thread.tid = found->second;
  }

 private:
  struct Thread {
    std::uint64_t pid = 0;  // these two are the trace's
    std::uint64_t tid = 0;
    std::uint32_t real_tid = 0;
  };

  const Thread& thread_of(std::uint32_t track) {
    if (!threads_.contains(track)) thread(track, 0, 0);
    return threads_[track];
  }

  std::uint64_t add_thread(std::uint64_t pid, const std::string& name) {
    begin("M", "thread_name", pid).add("tid", ++ids_.task).key("args").begin_object();
    json_.add("name", name).end().end();
    return ids_.task;
  }

  void write_mark(const Mark& mark) override {
    const auto [pid, tid, real_tid] = thread_of(mark.track);
    if (mark.kind == MarkKind::slow) {
      // Slow marks may overlap regions and each other, which the format allows only for asynchronous slices.
      ++ids_.slow_mark;
      for (const auto& [phase, time_ns] : {std::pair("b", mark.begin_ns), {"e", mark.time_ns}}) {
        json_.begin_object().add("ph", phase).add("cat", "slow").add("id", ids_.slow_mark);
        json_.add("name", name_of(mark)).add("pid", pid).add("tid", tid).add("ts", time_of(time_ns)).end();
      }
    } else if (mark.kind != MarkKind::begin) {
      slice(name_of(mark), pid, tid, mark.begin_ns, mark.time_ns);
    }
  }

  void write_slice(const Lane& lane, std::uint64_t& place, const std::string& text, std::int64_t begin_ns,
                   std::int64_t end_ns) override {
    const std::uint64_t pid = lane.thread_track ? thread_of(*lane.thread_track).pid : pid_of(lane.group);
    if (place == 0) {
      const std::string whose =
          lane.thread_track ? " of thread " + std::to_string(thread_of(*lane.thread_track).real_tid) : "";
      place = add_thread(pid, lane.name + whose);
    }
    slice(text, pid, place, begin_ns, end_ns);
  }

  // The format has only processes to group tracks by.
  std::uint64_t pid_of(const std::string& group) {
    const auto [found, is_new] = groups_.try_emplace(group);
    if (is_new) {
      found->second = ++ids_.task;
      begin("M", "process_name", found->second).key("args").begin_object();
      json_.add("name", host_ + ' ' + (group.empty() ? "counters" : group)).end().end();
    }
    return found->second;
  }

  static Digits microseconds(std::int64_t time_ns) {
    return {fmt::format(FMT_COMPILE("{}.{:03}"), time_ns / 1000, time_ns % 1000)};
  }
  Digits time_of(std::int64_t time_ns) const { return microseconds(trace_ns(time_ns)); }

  JsonWriter& begin(const char* phase, std::string_view name, std::uint64_t pid) {
    return json_.begin_object().add("ph", phase).add("name", name).add("pid", pid);
  }

  void slice(std::string_view name, std::uint64_t pid, std::uint64_t tid, std::int64_t begin_ns,
             std::int64_t end_ns) {
    begin("X", name, pid).add("tid", tid).add("ts", time_of(begin_ns));
    json_.add("dur", microseconds(std::max<std::int64_t>(end_ns - begin_ns, 0))).end();
  }

  void write_value(Counter& counter, std::int64_t time_ns, double value) override {
    if (counter.place == 0) counter.place = pid_of(counter.group);
    begin("C", counter.name, counter.place).add("ts", time_of(time_ns));
    json_.key("args").begin_object().add(counter.unit, value).end().end();
  }

  void write_instant(std::int64_t time_ns, const std::string& text) override {
    json_.begin_object()
        .add("ph", "i")
        .add("s", "p")
        .add("name", text)
        .add("pid", node_pid_)
        .add("ts", time_of(time_ns))
        .end();
  }

  std::string host_;
  TraceIds& ids_;
  JsonWriter& json_;
  std::map<std::uint32_t, Thread> threads_;                                // by track
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> tids_;  // by the real pid and tid
  std::map<std::uint32_t, std::uint32_t> ranks_;                           // by pid
  std::map<std::string, std::uint64_t> groups_;                            // their pids
  std::uint64_t node_pid_;
};

}  // namespace

void export_perfetto(const Recordings& recordings, const Patterns& patterns, const Write& write) {
  JsonWriter json(write);
  json.begin_object().add("displayTimeUnit", "ms").key("traceEvents").begin_list();
  const std::int64_t wall_offset_ns = trace_wall_offset_ns(recordings);
  TraceIds ids{recordings.size() == 1};
  for (const stream::RecordingIndex& recording : recordings)
    JsonTrace(recording, wall_offset_ns, patterns, ids, json).write_all();
  json.end(true).end().finish();
}

}  // namespace hwtap::render
