// Perfetto's own format, decoded by the field numbers of its protos. tests/released/README.md says what the
// recording holds.
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <protozero/pbf_reader.hpp>

#include "tests/support/process.hpp"
#include "tests/support/simulated_job.hpp"
#include "tests/support/slow_request.hpp"

namespace hwtap::test {
namespace {

// The last value of each field: a number, or the bytes of a text or a message.
struct Message {
  explicit Message(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      const unsigned field = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        texts[field] = reader.get_string();
      } else {
        numbers[field] = reader.wire_type() == protozero::pbf_wire_type::varint
                             ? static_cast<double>(reader.get_uint64())
                             : reader.get_double();
      }
    }
  }

  std::map<unsigned, std::string> texts;
  std::map<unsigned, double> numbers;
};

struct Pftrace {
  explicit Pftrace(const std::string& recording) {
    const Outcome exported = run({HWTAP, "export", "--pftrace", recording});
    EXPECT_EQ(exported.status, 0) << exported.err;
    for (protozero::pbf_reader trace(exported.out); trace.next(1);) {
      Message packet(trace.get_string());
      if (packet.texts.contains(6)) primary_clock = Message(packet.texts[6]).numbers[2];
      if (packet.texts.contains(11)) add_event(packet);
      if (!packet.texts.contains(60)) continue;
      Message track(packet.texts[60]);
      EXPECT_FALSE(tracks.contains(track.numbers[1])) << "two tracks have one uuid";
      tracks[track.numbers[1]] =
          tracks.at(track.numbers[5]) + '/' + track.texts[2] + Message(track.texts[8]).texts[6];
    }
  }

  void add_event(Message& packet) {
    EXPECT_EQ(packet.numbers[58], 3) << "BUILTIN_CLOCK_MONOTONIC";
    Message event(packet.texts.at(11));
    const std::string& track = tracks.at(event.numbers[11]);
    auto& stack = open[event.numbers[11]];
    if (event.numbers[9] == 4) values[track].push_back(event.numbers[44]);
    if (event.numbers[9] == 1) stack.emplace_back(event.texts[23], packet.numbers[8]);
    if (event.numbers[9] != 2) return;
    ASSERT_FALSE(stack.empty());
    nesting.push_back(stack.back().first + std::to_string(stack.size()));
    slices[track].emplace_back(stack.back().first, stack.back().second / 1e6,
                               (packet.numbers[8] - stack.back().second) / 1e6);
    stack.pop_back();
  }

  using Slice = std::tuple<std::string, double, double>;  // its begin and length are in milliseconds

  double primary_clock = 0;
  std::map<double, std::string> tracks{{0, ""}};  // each with its parents' names
  std::map<std::string, std::vector<double>> values;
  std::map<double, std::vector<std::pair<std::string, double>>> open;
  std::vector<std::string> nesting;  // each slice's name and depth
  std::map<std::string, std::vector<Slice>> slices;
};

TEST(Pftrace, HasTheRegionsMarksAndValuesOfTheRecording) {
  Pftrace trace(SOURCE_DIR "/tests/released/recording-1.hwtap");
  EXPECT_THAT(trace.nesting, testing::IsSupersetOf({"solve1", "step2", "step2", "step2", "slow1"}));
  EXPECT_THAT(trace.slices["/node1/Summary/slowest slow"],
              testing::ElementsAre(testing::FieldsAre("#1: unexplained", testing::_, 1)));
  EXPECT_THAT(trace.values["/node1/file.levelcelsius"], testing::ElementsAre(-12.5, 20.5));
}

TEST(Pftrace, HasEachSlowMarksCausesAndItsCpuOnTheMonotonicClock) {
  using testing::Contains;
  using Slice = Pftrace::Slice;
  const Scratch scratch;
  Pftrace trace(record_slow_requests(scratch));
  EXPECT_EQ(trace.primary_clock, 3);
  EXPECT_THAT(trace.slices["/node/thread 7 of process 7/causes"],
              Contains(Slice("preempted by 'gzip' (pid 9)", 1201, 6)));
  EXPECT_THAT(trace.slices["/node/CPU 3/tasks"], Contains(Slice("'gzip' (pid 9)", 1201, 6)));
  EXPECT_THAT(trace.slices["/node/CPU 3/interrupts"], Contains(Slice("the interrupt 'eth0'", 1301, 4)));
  EXPECT_THAT(trace.slices["/node/Summary/slowest request"],
              Contains(Slice("#2: the interrupt 'eth0'", 1300, 5)));
  EXPECT_TRUE(trace.values.contains("/node/CPU 2/cpu.time{cpu=2,mode=user}seconds/s"));
}

TEST(Pftrace, TheJsonTraceHasTheSame) {
  const Scratch scratch;
  const nlohmann::json trace =
      nlohmann::json::parse(run({HWTAP, "export", "--perfetto", record_slow_requests(scratch)}).out);
  std::map<nlohmann::json, std::string> groups;
  Words found;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["name"] == "process_name") groups[event["pid"]] = event["args"]["name"];
    if (event["name"] == "'gzip' (pid 9)")
      found.push_back(groups[event["pid"]] + ' ' + event["ts"].dump() + ' ' + event["dur"].dump());
  }
  EXPECT_EQ(found, Words{"node CPU 3 1201000.0 6000.0"});
}

// Past 512 nodes, ranges as wide as Linux's pids would no longer fit in Perfetto's 32 bits.
TEST(Pftrace, NoTwoOfManyNodesShareAnIdThoughTheirPidsAreTheSame) {
  constexpr std::size_t kNodes = 600;
  const Scratch scratch;
  const std::string job = record_job(scratch, "job", kNodes, {.length_ms = 250, .marks_regions = true});
  Pftrace trace(job);
  EXPECT_EQ(trace.values.size(), kNodes);
  EXPECT_EQ(trace.slices["/n599/thread 101 of process 101"].size(), 1);

  std::map<std::int64_t, std::string> processes;
  std::set<std::int64_t> named_tids;
  std::map<std::string, std::set<std::int64_t>> ids;  // by what they are the ids of
  const nlohmann::json events = nlohmann::json::parse(run({HWTAP, "export", "--perfetto", job}).out);
  for (const nlohmann::json& event : events["traceEvents"]) {
    ASSERT_LE(std::max(event["pid"].get<double>(), event.value("tid", 0.0)), INT32_MAX);
    if (event["name"] == "process_name")
      ASSERT_TRUE(processes.emplace(event["pid"], event["args"]["name"]).second);
    if (event["name"] == "thread_name") ASSERT_TRUE(named_tids.emplace(event["tid"]).second);
    if (event["ph"] == "C") ids["counter"].emplace(event["pid"]);
    if (event["ph"] == "b") ids["slow mark"].emplace(event["id"]);
    if (event["ph"] != "X" || event["name"] != "solve") continue;
    ids["process"].emplace(event["pid"]);
    ids["thread"].emplace(event["tid"]);
  }
  EXPECT_EQ(ids["counter"].size(), kNodes);
  for (const char* kind : {"process", "thread", "slow mark"}) ASSERT_EQ(ids[kind].size(), 2 * kNodes) << kind;
  EXPECT_EQ(processes[*ids["process"].rbegin()], "n599 rank 1199, process 101");
}

}  // namespace
}  // namespace hwtap::test
