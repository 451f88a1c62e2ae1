// Chrome's trace event format, which Perfetto opens as it is.
#include <fmt/compile.h>

#include "base/text.hpp"
#include "consumers/render/exports/trace.hpp"

namespace hwtap::render {
namespace {

// Each node gets a range of pids wider than Linux's own, and its groups take pids from the end of that range.
constexpr std::uint64_t kPidsOfANode = 1 << 23;
constexpr std::uint64_t kFirstMadeUpId = 1 << 22;  // above any thread's

class JsonTrace : public TraceSink {
 public:
  JsonTrace(const Recordings& all, std::uint64_t node, const Patterns& patterns, JsonWriter& json)
      : TraceSink(all[node], all, patterns),
        host_(escaped_name(all[node].start.host)),
        base_(node * kPidsOfANode),
        json_(json) {
    pid_of("");
  }

  void thread(std::uint32_t track, std::uint32_t pid, std::uint32_t tid) override {
    threads_[track] = {base_ + pid, tid};
  }

 private:
  void write_mark(const Mark& mark) override {
    const auto [pid, tid] = threads_[mark.track];
    if (mark.kind == MarkKind::slow) {
      // Slow marks may overlap regions and each other, which the format allows only for asynchronous slices.
      ++slow_marks_;
      for (const auto& [phase, time_ns] : {std::pair("b", mark.begin_ns), {"e", mark.time_ns}}) {
        json_.begin_object().add("ph", phase).add("cat", "slow").add("id", base_ << 17 | slow_marks_);
        json_.add("name", name_of(mark)).add("pid", pid).add("tid", tid).add("ts", time_of(time_ns)).end();
      }
    } else if (mark.kind != MarkKind::begin) {
      slice(name_of(mark), pid, tid, mark.begin_ns, mark.time_ns);
    }
  }

  void write_slice(const Lane& lane, std::uint64_t& place, const std::string& text, std::int64_t begin_ns,
                   std::int64_t end_ns) override {
    const std::uint64_t pid = lane.thread_track ? threads_[*lane.thread_track].first : pid_of(lane.group);
    if (place == 0) {
      place = base_ + kFirstMadeUpId + lanes_++;
      begin("M", "thread_name", pid).add("tid", place).key("args").begin_object();
      const std::string whose =
          lane.thread_track ? " of thread " + std::to_string(threads_[*lane.thread_track].second) : "";
      json_.add("name", lane.name + whose).end().end();
    }
    slice(text, pid, place, begin_ns, end_ns);
  }

  // The format has only processes to group tracks by.
  std::uint64_t pid_of(const std::string& group) {
    const auto [found, is_new] = groups_.try_emplace(group, base_ + kPidsOfANode - 1 - groups_.size());
    if (is_new) {
      begin("M", "process_name", found->second).key("args").begin_object();
      json_.add("name", host_ + ' ' + (group.empty() ? "counters" : group)).end().end();
    }
    return found->second;
  }

  static Digits microseconds(std::int64_t time_ns) {
    return {fmt::format(FMT_COMPILE("{}.{:03}"), time_ns / 1000, time_ns % 1000)};
  }
  Digits time_of(std::int64_t time_ns) const { return microseconds(trace_ns(time_ns)); }
  std::uint64_t node_pid() const { return base_ + kPidsOfANode - 1; }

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
        .add("pid", node_pid())
        .add("ts", time_of(time_ns))
        .end();
  }

  std::string host_;
  std::uint64_t base_;
  JsonWriter& json_;
  std::map<std::uint32_t, std::pair<std::uint64_t, std::uint32_t>> threads_;  // pid and tid, by track
  std::map<std::string, std::uint64_t> groups_;                               // their pids
  std::uint64_t lanes_ = 0;
  std::uint64_t slow_marks_ = 0;
};

}  // namespace

void export_perfetto(const Recordings& recordings, const Patterns& patterns, const Write& write) {
  JsonWriter json(write);
  json.begin_object().add("displayTimeUnit", "ms").key("traceEvents").begin_list();
  for (std::size_t node = 0; node < recordings.size(); ++node)
    JsonTrace(recordings, node, patterns, json).write_all();
  json.end(true).end().finish();
}

}  // namespace hwtap::render
