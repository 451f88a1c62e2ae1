// Perfetto's own format, decoded by the field numbers of its protos. tests/released/README.md says what the
// recording holds.
#include <gmock/gmock.h>

#include <map>
#include <protozero/pbf_reader.hpp>

#include "tests/support/process.hpp"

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

TEST(Pftrace, HasTheRegionsMarksAndValuesOfTheRecording) {
  const Outcome exported =
      run({HWTAP, "export", "--pftrace", SOURCE_DIR "/tests/released/recording-1.hwtap"});
  ASSERT_EQ(exported.status, 0) << exported.err;
  std::map<double, std::string> tracks{{0, ""}};  // each with its parents' names
  std::map<std::string, std::vector<double>> values;
  std::map<double, std::vector<std::pair<std::string, double>>> open;
  std::vector<std::string> slices;
  double slow_ns = 0;
  for (protozero::pbf_reader trace(exported.out); trace.next(1);) {
    Message packet(trace.get_string());
    if (packet.texts.contains(60)) {
      Message track(packet.texts[60]);
      tracks[track.numbers[1]] =
          tracks.at(track.numbers[5]) + '/' + track.texts[2] + Message(track.texts[8]).texts[6];
      continue;
    }
    Message event(packet.texts.at(11));
    auto& stack = open[event.numbers[11]];
    if (event.numbers[9] == 4) values[tracks.at(event.numbers[11])].push_back(event.numbers[44]);
    if (event.numbers[9] == 1) stack.emplace_back(event.texts[23], packet.numbers[8]);
    if (event.numbers[9] != 2) continue;
    ASSERT_FALSE(stack.empty());
    slices.push_back(stack.back().first + std::to_string(stack.size()));
    if (stack.back().first == "slow") slow_ns = packet.numbers[8] - stack.back().second;
    stack.pop_back();
  }
  EXPECT_THAT(slices, testing::UnorderedElementsAre("solve1", "step2", "step2", "step2", "slow1"));
  EXPECT_EQ(slow_ns, 1e6);
  EXPECT_THAT(values["/node1/file.levelcelsius"], testing::ElementsAre(-12.5, 20.5));
}

}  // namespace
}  // namespace hwtap::test
