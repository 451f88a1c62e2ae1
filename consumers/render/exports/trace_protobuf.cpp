// Perfetto's own format, on protozero. The field numbers are those of its protos/perfetto/trace/.
#include <protozero/pbf_writer.hpp>

#include "base/text.hpp"
#include "consumers/render/exports/trace.hpp"

namespace hwtap::render {
namespace {

using protozero::pbf_writer;

constexpr protozero::pbf_tag_type kPacket = 1;  // of Trace
constexpr protozero::pbf_tag_type kSnapshot = 6, kTimestampClock = 58, kTimestamp = 8, kSequence = 10,
                                  kEvent = 11,
                                  kDescriptor = 60;                                      // TracePacket
constexpr protozero::pbf_tag_type kUuid = 1, kTrackName = 2, kParent = 5, kCounter = 8;  // TrackDescriptor
constexpr protozero::pbf_tag_type kUnitName = 6;                                         // CounterDescriptor
constexpr protozero::pbf_tag_type kType = 9, kTrack = 11, kEventName = 23, kValue = 44;  // TrackEvent
constexpr protozero::pbf_tag_type kClocks = 1, kPrimaryClock = 2;                        // ClockSnapshot
constexpr protozero::pbf_tag_type kClockId = 1, kClockTime = 2;                          // its Clock
constexpr std::uint32_t kRealtime = 1, kMonotonic = 3;                                   // BuiltinClock
enum class EventType : std::int32_t { begin = 1, end = 2, instant = 3, counter = 4 };

// Names the trace's clock, and ties it to the wall clock, so that Perfetto can merge it with other traces.
std::string clock_packet(const Recordings& recordings) {
  const std::int64_t wall_ns = origin_of(recordings);
  std::string bytes;
  {
    pbf_writer trace(bytes);
    pbf_writer packet(trace, kPacket);
    packet.add_uint32(kSequence, 1);
    pbf_writer snapshot(packet, kSnapshot);
    snapshot.add_uint32(kPrimaryClock, kMonotonic);
    for (const auto& [id, time_ns] :
         {std::pair(kMonotonic, wall_ns - trace_wall_offset_ns(recordings)), {kRealtime, wall_ns}}) {
      pbf_writer clock(snapshot, kClocks);
      clock.add_uint32(kClockId, id);
      clock.add_uint64(kClockTime, time_ns);
    }
  }
  return bytes;
}

class ProtobufTrace : public TraceSink {
 public:
  // `tracks` counts the tracks of all nodes, so that each gets an id of its own.
  ProtobufTrace(const stream::RecordingIndex& recording, std::int64_t wall_offset_ns,
                const Patterns& patterns, std::uint64_t& tracks, const Write& write)
      : TraceSink(recording, wall_offset_ns, patterns),
        tracks_(tracks),
        write_(write),
        node_(add_track(0, escaped_name(recording.start.host))) {}

  void thread(std::uint32_t track, std::uint32_t pid, std::uint32_t tid) override {
    threads_[track] = {
        add_track(node_, "thread " + std::to_string(tid) + " of process " + std::to_string(pid))};
  }

 private:
  struct Thread {
    std::uint64_t track = 0;
    std::uint64_t slow_track = 0;
    std::int64_t slow_until_ns = 0;
  };

  void write_mark(const Mark& mark) override {
    if (!threads_.contains(mark.track)) thread(mark.track, 0, 0);
    Thread& thread = threads_[mark.track];
    if (mark.kind == MarkKind::begin)
      return write_event(EventType::begin, thread.track, mark.time_ns, name_of(mark));
    if (mark.kind != MarkKind::slow) return write_event(EventType::end, thread.track, mark.time_ns);
    // Slices on one track must nest, so a mark that overlaps the last gets a new one. Perfetto merges tracks
    // of one name.
    if (thread.slow_track == 0 || mark.begin_ns <= thread.slow_until_ns)
      thread.slow_track = add_track(thread.track, "slow marks");
    thread.slow_until_ns = mark.time_ns;
    slice(thread.slow_track, name_of(mark), mark.begin_ns, mark.time_ns);
  }

  void write_slice(const Lane& lane, std::uint64_t& place, const std::string& text, std::int64_t begin_ns,
                   std::int64_t end_ns) override {
    if (place == 0)
      place =
          add_track(lane.thread_track ? threads_[*lane.thread_track].track : track_of(lane.group), lane.name);
    slice(place, text, begin_ns, end_ns);
  }

  std::uint64_t track_of(const std::string& group) {
    if (group.empty()) return node_;
    std::uint64_t& track = groups_[group];
    return track != 0 ? track : track = add_track(node_, group);
  }

  void write_packet(const auto& fill) {
    bytes_.clear();
    {
      pbf_writer trace(bytes_);
      pbf_writer packet(trace, kPacket);
      packet.add_uint32(kSequence, 1);
      fill(packet);
    }
    write_(bytes_);
  }

  // Returns the new track's id. A track with a unit is a counter track.
  std::uint64_t add_track(std::uint64_t parent, const std::string& name, const std::string& unit = "") {
    write_packet([&](pbf_writer& packet) {
      pbf_writer track(packet, kDescriptor);
      track.add_uint64(kUuid, ++tracks_);
      track.add_string(kTrackName, valid_utf8(name));
      if (parent != 0) track.add_uint64(kParent, parent);
      if (!unit.empty()) pbf_writer(track, kCounter).add_string(kUnitName, valid_utf8(unit));
    });
    return tracks_;
  }

  void write_event(EventType type, std::uint64_t track, std::int64_t time_ns, const std::string& name = "",
                   double value = 0) {
    write_packet([&](pbf_writer& packet) {
      packet.add_uint64(kTimestamp, trace_ns(time_ns));
      packet.add_uint32(kTimestampClock, kMonotonic);
      pbf_writer event(packet, kEvent);
      event.add_enum(kType, static_cast<std::int32_t>(type));
      event.add_uint64(kTrack, track);
      if (!name.empty()) event.add_string(kEventName, valid_utf8(name));
      if (type == EventType::counter) event.add_double(kValue, value);
    });
  }

  void slice(std::uint64_t track, const std::string& name, std::int64_t begin_ns, std::int64_t end_ns) {
    write_event(EventType::begin, track, begin_ns, name);
    write_event(EventType::end, track, end_ns);
  }

  void write_value(Counter& counter, std::int64_t time_ns, double value) override {
    if (counter.place == 0) counter.place = add_track(track_of(counter.group), counter.name, counter.unit);
    write_event(EventType::counter, counter.place, time_ns, "", value);
  }

  void write_instant(std::int64_t time_ns, const std::string& text) override {
    write_event(EventType::instant, node_, time_ns, text);
  }

  std::uint64_t& tracks_;
  const Write& write_;
  std::string bytes_;
  std::uint64_t node_;
  std::map<std::uint32_t, Thread> threads_;  // by the recording's track
  std::map<std::string, std::uint64_t> groups_;
};

}  // namespace

void export_pftrace(const Recordings& recordings, const Patterns& patterns, const Write& write) {
  std::uint64_t tracks = 0;
  const std::int64_t wall_offset_ns = trace_wall_offset_ns(recordings);
  write(clock_packet(recordings));
  for (const stream::RecordingIndex& recording : recordings)
    ProtobufTrace(recording, wall_offset_ns, patterns, tracks, write).write_all();
}

}  // namespace hwtap::render
