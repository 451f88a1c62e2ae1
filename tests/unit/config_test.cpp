#include <gmock/gmock.h>

#include "base/error.hpp"
#include "engine/config/config_file.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Config : public testing::Test {
 protected:
  Settings read(const std::string& text) const {
    return read_config(scratch_.write("a.toml", text), {"net", "file"});
  }

  std::string refusal(const std::string& text) const {
    try {
      read(text);
    } catch (const UsageError& error) {
      return error.what();
    }
    return "accepted";
  }

  test::Scratch scratch_;
};

TEST_F(Config, GivesTheSameSettingsAsPeopleReallySaveIt) {
  for (const char* text :
       {"wait = \"spin\"\nperiod = \"10ms\"\nreaders = \"everyone\"\n[source.net]\nexclude = [\"veth*\"]\n"
        "[[file]]\nname = \"a\"\npath = \"b\"\nkind = \"counter\"\n",
        "\xef\xbb\xbf\r\nWait = 'Spin'\r\n\r\nPERIOD = '10 MS'\r\nreaders=' Everyone'\r\n[Source.Net]\r\n"
        "Exclude = 'veth*'\r\n[[File]]\r\nName = 'a'\r\nPath = 'b '\r\nKind = 'COUNTER'"}) {
    const Settings settings = read(text);
    EXPECT_TRUE(settings.spin);
    EXPECT_EQ(settings.period(), 10ms);
    EXPECT_EQ(settings.readers.mode, 0644U);
    EXPECT_EQ(settings.sections.at("net").exclude, Names{"veth*"});
    ASSERT_EQ(settings.files.size(), 1U);
    EXPECT_EQ(settings.files[0].path, scratch_ / "b");
    EXPECT_EQ(settings.files[0].kind, shm::Kind::counter);
  }
}

TEST_F(Config, AnUnknownKeyGetsItsLineAndTheNearestKey) {
  EXPECT_THAT(refusal("\n\npeirod = '1s'"),
              HasSubstr("a.toml, line 3: unknown key 'peirod'; the nearest is 'period'"));
  EXPECT_THAT(refusal("[source.net]\nexclued = []"),
              HasSubstr("line 2: unknown key 'exclued'; the nearest is 'exclude'"));
  EXPECT_THAT(refusal("[source.nett]"), HasSubstr("line 1: unknown source 'nett'; the nearest is 'net'"));
  EXPECT_THAT(refusal("[[file]]\nnmae = 'a'"),
              HasSubstr("line 2: unknown key 'nmae'; the nearest is 'name'"));
}

TEST_F(Config, ABadValueGetsItsLineAndARemedy) {
  const std::string file = "[[file]]\nname = 'a'\npath = 'b'\n";
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"period = 10", "line 1: period: '10' has no unit"},
           {"period = 10ms", "durations in double quotes"},
           {"period = '2h'", "give 100ns to 1h"},
           {"wait = 'spni'", "the nearest is 'spin'"},
           {"readers = 'group:no-such-group'", "groupadd"},
           {"period = '1s'\nPeriod = '2s'", "line 2: 'Period' is there twice"},
           {"[file]", "[[file]]"},
           {"[[file]]\nname = 'a'", "line 1: this section has no path"},
           {file + file, "line 5: name: an earlier [[file]]"},
           {file + "scale = 0", "above 0"},
           {file + "bits = 32", "only a counter wraps"},
           {"[source.net]\nexclude = [1]", "list of texts"}}) {
    EXPECT_THAT(refusal(text), HasSubstr(expected)) << text;
  }
}

TEST_F(Config, InputPastALimitIsRefused) {
  EXPECT_THAT(refusal(std::string(1'100'000, '\n')), HasSubstr("1 MiB"));
  std::string dotted;
  std::string files;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  for (int i = 0; i < 1025; ++i) files += "[[file]]\n";
  EXPECT_THAT(refusal(dotted + "a = 1"), HasSubstr("8000 dots"));
  EXPECT_THAT(refusal(files), HasSubstr("the limit is 1024"));
}

TEST_F(Config, ItsTextCannotDriveATerminal) {
  EXPECT_THAT(refusal(R"("\u001b[2J" = 1)"), HasSubstr(R"('\x1b[2J')"));
}

}  // namespace
}  // namespace hwtap::engine
