// Layouts against the compiler's, and `hwtapd decode`.
#include <nlohmann/json.hpp>
#include <sstream>

#include "engine/config/input.hpp"
#include "tests/support/headers.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
namespace prm = engine::prm;

std::size_t definitions_in(const std::string& header) {
  std::istringstream lines(contents(header));
  std::size_t count = 0;
  for (std::string line; std::getline(lines, line);) {
    count += (line.starts_with("struct ") || line.starts_with("union ")) && line.ends_with('{') ? 1 : 0;
  }
  return count;
}

TEST(Layouts, EveryMlx5StructHasTheOffsetsThatTheCompilerGives) {
  if (mlx5_headers().empty()) GTEST_SKIP() << "no linux-headers package is installed";
  for (const std::string& header : mlx5_headers()) {
    std::ostringstream program;
    program << "typedef unsigned char u8;\n#define BIT(n) (1 << (n))\n#define BIT_ULL(n) (1ULL << (n))\n"
               "#define DECLARE_FLEX_ARRAY(type, name) type name[0]\n#include \""
            << header << "\"\n";
    const auto types = engine::load_types(header);
    std::size_t checked = 0;
    for (const auto& [name, type] : *types) {
      if (!name.starts_with("mlx5_ifc_")) continue;
      checked += type.place.starts_with(header) ? 1 : 0;
      const std::string tag = (type.is_union ? "union " : "struct ") + name;
      const prm::FlatType flat = prm::flatten(*types, name);
      program << "_Static_assert(sizeof(" << tag << ") == " << flat.bits << ", \"\");\n";
      for (const prm::Leaf& leaf : flat.leaves) {
        program << "_Static_assert(__builtin_offsetof(" << tag << ", " << leaf.name << ") == " << leaf.offset
                << " && sizeof(((" << tag << "*)0)->" << leaf.name << ") == " << leaf.width << ", \"\");\n";
      }
    }
    EXPECT_EQ(checked, definitions_in(header)) << header;
    const Scratch scratch;
    const Outcome compiled =
        run({"cc", "-fsyntax-only", "-fmax-errors=3", scratch.write("check.c", program.str())});
    EXPECT_EQ(compiled.status, 0) << compiled.err;
  }
}

// The table was printed by the compiler, from the vendors' headers.
TEST(Layouts, ThoseBuiltInAgreeWithTheVendorsHeaders) {
  const std::string table = data_path("../formats/prm_layouts.csv");
  if (!exists(table)) GTEST_SKIP() << "there is no " << table;
  using Fields = std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t>>;
  std::map<std::string, std::pair<Fields, std::uint64_t>> expected;
  std::string text = contents(table);
  std::ranges::replace(text, ',', ' ');
  std::istringstream rows(text.substr(text.find('\n')));
  std::uint64_t offset = 0;
  std::uint64_t width = 0;
  for (std::string dialect, type, field; rows >> dialect >> type >> field >> offset >> width;) {
    if (dialect != "mlx5_ifc" && type != "arbelprm_performance_counters_st") continue;
    expected[type].second = offset + width;
    if (field.starts_with("reserved") || field.ends_with("_low") || field == "counter_set") continue;
    const bool pair = field.ends_with("_high");
    expected[type].first.emplace_back(field.substr(0, field.size() - (pair ? 5 : 0)), offset,
                                      pair ? 64 : width);
  }
  EXPECT_EQ(expected.size(), 14U);
  for (const auto& [type, theirs] : expected) {
    const prm::FlatType flat = prm::flatten(prm::builtin_types(), type);
    Fields ours;
    for (const prm::Leaf& leaf : flat.leaves) {
      if (!leaf.name.starts_with("counter_set.")) ours.emplace_back(leaf.name, leaf.offset, leaf.width);
    }
    EXPECT_EQ(std::pair(ours, flat.bits), theirs) << type;
  }
}

class Decode : public testing::Test {
 protected:
  Outcome decode(const std::string& dump, const Words& options) const {
    return run(Words{HWTAPD, "decode"} + options + Words{scratch_.write("dump", dump)});
  }

  Scratch scratch_;
};

TEST_F(Decode, APortRegisterNeedsNoHeader) {
  std::string dump("\x12\x34\x56\x79\0\0\0\0\1\2\3\4\0\0\0\0\0\0\0\1\0\0\0\2", 24);
  dump.resize(256);
  const json fields = json::parse(decode(dump, {"--struct", "ppcnt_reg", "--json"}).out);
  EXPECT_EQ(fields["grp"], 57);
  EXPECT_EQ(fields["local_port"], 52);
  EXPECT_EQ(fields["counter_set.ib_port_cntrs_grp_data_layout.symbol_error_counter"], 258);
  EXPECT_EQ(fields["counter_set.eth_802_3_cntrs_grp_data_layout.a_frames_received_ok"], 4294967298);
}

TEST_F(Decode, GivesArbelsMissRatios) {
  std::string dump("\0\0\0\x08\0\0\0\x02", 8);
  dump.resize(256);
  EXPECT_THAT(decode(dump, {"--struct", "arbelprm_performance_counters_st"}).out,
              testing::ContainsRegex("sqpc_miss_cnt +2 .*miss ratio 0.25"));
}

TEST_F(Decode, FollowsIncludesAndChoosesFields) {
  scratch_.write("inner.h", "struct t { u8 x[2][0x10]; };");
  const std::string header =
      scratch_.write("a.h", "#include \"inner.h\"\nstruct s { struct t a[1]; u8 b[0x8]; u8 odd[0x38]; };");
  const std::string dump("\0\1\0\2\3\0\0\0\0\0\0\0", 12);
  EXPECT_TRUE(
      refused(decode(dump, {"--header", header, "--struct", "s"}), 2, {"line 2", "56 bits wide at bit 40"}));
  EXPECT_EQ(json::parse(decode(dump, {"--header", header, "--struct", "s", "--json", "--field", "a[0].*",
                                      "--field", "b"})
                            .out)
                .dump(),
            R"({"a[0].x[0]":1,"a[0].x[1]":2,"b":3})");
}

TEST_F(Decode, MistakesGetOneMessage) {
  EXPECT_TRUE(refused(decode(std::string(100, '\0'), {"--struct", "ppcnt_reg"}), 1, {"100 bytes", "256"}));
  EXPECT_TRUE(refused(decode("", {"--struct", "arbelprm_performance_counter"}), 2,
                      {"arbelprm_performance_counters_st"}));
  EXPECT_TRUE(refused(decode("", {"--struct", "ppcnt_reg", "--field", "gpr"}), 2, {"'gpr'", "grp"}));
  EXPECT_TRUE(
      refused(decode("", {"--struct", "s", "--header", scratch_ / "none.h"}), 2, {"none.h", "No such file"}));
  EXPECT_TRUE(refused(decode("", {}), 2, {"--struct"}));
  const std::string text = run({"od", "-v", "-tx1", scratch_.write("raw", std::string(256, '\1'))}).out;
  EXPECT_TRUE(refused(decode("Offset\tValues\n" + text, {"--struct", "ppcnt_reg"}), 1, {"hexadecimal text"}));
}

}  // namespace
}  // namespace hwtap::test
