// The JSON writer, against another library's parser.
#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "consumers/render/json.hpp"

namespace hwtap::test {
namespace {

using render::JsonWriter;

TEST(JsonWriter, AnyBytesMakeAsciiThatParsesAndCannotEndAScript) {
  std::mt19937 random(7);  // NOLINT(*-msc*, bugprone-random-generator-seed): the same texts each time
  std::vector<std::string> texts(4000);
  for (std::string& text : texts) {
    while (random() % 40 != 0) text += static_cast<char>(random());
  }
  const std::string written =
      render::json_text([&](JsonWriter& out) { out.begin_object().add_list("texts", texts).end(); });
  ASSERT_GT(written.size(), 1U << 17) << "it is to span several flushes";
  EXPECT_TRUE(std::all_of(written.begin(), written.end() - 1,
                          [](char c) { return c >= ' ' && c <= '~' && c != '<'; }));
  const nlohmann::json parsed = nlohmann::json::parse(written).at("texts");
  ASSERT_EQ(parsed.size(), texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (std::ranges::all_of(texts[i], [](unsigned char byte) { return byte < 0x80; }))
      EXPECT_EQ(parsed[i], texts[i]);
  }
}

TEST(JsonWriter, KeepsEveryDigitAndGivesNullForNoNumber) {
  const auto write = [](JsonWriter& out) {
    out.begin_list()
        .begin_object()
        .add("count", UINT64_MAX)
        .add("rate", NAN)
        .add("name", "\xc3\xa9\xff")
        .end();
    out.begin_object().add("share", 0.1 * 3).add("ok", true).end().end();
  };
  const std::string first = R"({"count":18446744073709551615,"rate":null,"name":"\u00E9\\xff"})";
  const std::string second = R"({"share":0.3,"ok":true})";
  EXPECT_EQ(render::json_text(write), "[\n" + first + ",\n" + second + "]\n");
  EXPECT_EQ(render::json_text(write, JsonWriter::Layout::one_line), '[' + first + ',' + second + "]\n");
  EXPECT_EQ(render::json_text(write, JsonWriter::Layout::listing),
            "[\n  " + first + ",\n  " + second + "]\n");
}

}  // namespace
}  // namespace hwtap::test
