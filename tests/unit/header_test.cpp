#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "engine/config/input.hpp"

namespace hwtap::engine::prm {
namespace {

using testing::HasSubstr;
using Values = std::map<std::string, std::uint64_t>;
using Bytes = std::vector<unsigned char>;

Values decode(const Layout& layout, Bytes bytes) {
  bytes.resize(layout.bytes);
  RegisterReader reader(layout.registers());
  EXPECT_TRUE(reader.read(reinterpret_cast<const std::byte*>(bytes.data())));
  Values values;
  for (std::size_t i = 0; i < layout.values.size(); ++i) values[layout.values[i].name] = reader.value(i);
  return values;
}

Layout layout_in(const std::string& text, const std::string& name = "s") {
  return layout_of(parse_header("a.h", text, [](const std::string&) { return std::nullopt; }), name);
}

std::string refusal(const std::string& text, const std::string& name = "s") {
  try {
    layout_in(text, name);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

const Bytes kBytes{0x12, 0x34, 0x56, 0x79, 0, 0, 0, 1, 0, 0, 0, 2};

TEST(Header, TheDialectsStartFromOppositeEndsOfADword) {
  EXPECT_EQ(
      decode(layout_in("struct s { pseudo_bit_t a[1]; pseudo_bit_t reserved0[0xf]; pseudo_bit_t b[5]; };"),
             kBytes),
      (Values{{"a", 1}, {"b", 20}}));
  EXPECT_EQ(decode(layout_in("struct s { u8 a[1]; u8 resereved_at_9[0x19]; u8 b[6]; };"), kBytes),
            (Values{{"a", 0}, {"b", 57}}));
}

TEST(Header, IsReadAsPeopleReallyPasteIt) {
  for (const char* text :
       {"\xef\xbb\xbf#ifndef X\r\nFILE_LICENCE ( GPL2 );\r\n#define W (0x10 + \\\r\n 2 * 8)\r\nenum { A = 1 "
        "};\r\n"
        "struct s { /* caf\xe9 }\r\n */ pseudo_bit_t a[W]; // x\r\npseudo_bit_t\r\n b_h[040], b_l[32U]; } "
        "__packed;\r\n#endif",
        "typedef struct {\npseudo_bit_t \ta [0x00020]\npseudo_bit_t \tb_h [0x00020]\npseudo_bit_t \tb_l "
        "[0x00020]\n} s;",
        "extern \"C\" {\ntypedef struct __attribute__((packed)) { u8 a[32]; u8 b[64]; } "
        "__attribute__((packed)) s;\n}",
        "Data Fields pseudo_bit_t a [0x20]; pseudo_bit_t b_h [0x20];\n+\tpseudo_bit_t\nb_l [0x20]",
        "00012 struct s {\n00013 pseudo_bit_t a[0x20];\n00014 /* - */\n00015 pseudo_bit_t b[0x40];\n00016 };",
        "pseudo_bit_t \ta [0x00020]\n\xc2\xa0\npseudo_bit_t\xc2\xa0\tb_h [0x00020]\n \npseudo_bit_t \tb_l "
        "[0x00020]",
        "iPXE: s Struct Reference\n#include <PRM.h>\n\nData Fields\npseudo_bit_t \ta [0x00020]\n \tIt's the "
        "first. More...\n"
        "struct t \tb\n\nDetailed Description\nDefinition at line 12 of file PRM.h.\n\nField "
        "Documentation\n\xe2\x97\x86 a\n"
        "pseudo_bit_t s::a[0x00020]\n\nt Struct Reference\npseudo_bit_t \tx [0x00040]\n"}) {
    Values values = decode(layout_in(text), kBytes);
    EXPECT_EQ(values.size(), 2U) << text;
    EXPECT_EQ(values["a"], 0x12345679U) << text;
    EXPECT_EQ(values["b"] + values["b.x"], 4294967298U) << text;
  }
}

TEST(Header, FlexibleArraysTakeNoRoomAndWideFieldsAreDwords) {
  EXPECT_EQ(
      decode(layout_in(
                 "struct s { u8 gid[0x60]; union { DECLARE_FLEX_ARRAY(struct t, x); }; u8 pas[][0x40]; };"),
             kBytes),
      (Values{{"gid[0]", 0x12345679}, {"gid[1]", 1}, {"gid[2]", 2}}));
}

TEST(Header, WhatCannotBeFollowedIsRefusedWithItsLine) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"struct s {\nu8 a[0x18];\nu8 b[0x10]; };", "a.h, line 3: 'b' is 16 bits wide at bit 24"},
           {"struct s {\nint a; };", "line 2: the type 'int'"},
           {"struct s {\nu8 *a; };", "line 2: '*' is where"},
           {"struct s {\nu8 a : 3; };", "line 2: ':' is not understood"},
           {"struct s {\nu8 a[N]; };", "line 2: 'N' has no #define"},
           {"struct s {\nu8 a[0x20; };", "line 2: an array's bound has no closing ]"},
           {"struct s {\nu8 a[1 - 2]; };", "line 2: '-' gives no number"},
           {"struct s {\nu8 a[1/0]; };", "line 2: '/' gives no number"},
           {"struct s {\n#if 0\nu8 a[1];\n#endif\n};", "line 2: #if inside a struct"},
           {"struct s { u8 a[1];\npseudo_bit_t b[1]; };", "line 2: this mixes"},
           {"struct s { u8 a[1];\nu8 a[1]; };", "line 2: 'a' is declared twice"},
           {"struct s { u8 a[1]; };\nstruct s { u8 a[2]; };", "line 2: 's' is defined twice"},
           {"\nstruct s { u8 a[1];", "line 2: this { is never closed"},
           {"\n/* struct s", "line 2: this comment never ends"},
           {"u8 a [0x20]\nuint32_t b\nu8 c [0x20]", "line 2: the type 'uint32_t'"},
           {"struct sa { u8 a[1]; }; struct other { u8 a[1]; };", "the nearest are sa"},
           {"seudo_bit_t a [0x20]\npseudo_bit_t b [0x20]", "line 1: the type 'seudo_bit_t'"},
           {"foo_st a\npseudo_bit_t b [0x20]", "line 1: the type 'foo_st'"},
           {"u8 a[1];\n#if 0\nu8 b[1];\n#endif", "line 2: #if inside"},
           {"struct s {\nu8 module; };", "line 2: 'module' has no width"},
           {"u8 query(struct dev *d, u8 port);", "no struct at all"},
           {"", "no struct at all"}}) {
    EXPECT_THAT(refusal(text), HasSubstr(expected)) << text;
  }
  EXPECT_EQ(refusal("struct bad { char *p; }; struct s { u8 a[1]; };"), "accepted");
}

TEST(Header, InputPastALimitIsRefused) {
  std::string deep;
  std::string doubling = "#define M0 1\n";
  std::string padding = "struct p0 { u8 reserved_at_0[1]; };";
  for (int i = 1; i < 31; ++i) {
    const std::string last = std::to_string(i - 1);
    doubling += "#define M" + std::to_string(i) + " (M" + last + " * M" + last + ")\n";
    padding += "struct p" + std::to_string(i) + " { struct p" + last + " a; struct p" + last + " b; };";
  }
  for (int i = 0; i < 20'000; ++i) deep += "struct {";
  EXPECT_THAT(refusal("struct s {" + deep + std::string(20'001, '}')), HasSubstr("32 levels"));
  EXPECT_THAT(refusal("struct s { struct s a; };"), HasSubstr("contains itself"));
  EXPECT_THAT(refusal(doubling + "struct s { u8 a[M30]; };"), HasSubstr("4 million tokens"));
  EXPECT_THAT(refusal("struct s { u8 a[65537][1]; };"), HasSubstr("65536 fields"));
  EXPECT_THAT(refusal("struct s { u8 a[1 << 30][1 << 30][1 << 30]; };"), HasSubstr("2 GiB"));
  EXPECT_THAT(refusal(std::string(kMostHeaderBytes + 1, ' ')), HasSubstr("16 MiB"));
  EXPECT_EQ(refusal(padding, "p30"), "accepted");
}

// Writes a random header, and beside it, bit by bit, the bytes that its fields' random values make.
class RandomLayout {
 public:
  RandomLayout(unsigned seed, bool old) : random_(seed), old_(old), bit_(old ? "pseudo_bit_t " : "u8 ") {
    const Shape top = make_struct(0);
    text += "struct s {" + top.members + "};";
    bytes.resize(top.bits / 8);
    for (const Field& field : top.fields) {
      const std::uint64_t value = values[field.name] = random_() >> (64 - field.width);
      for (std::uint64_t i = 0; i < field.width; ++i) set_bit(field, i, (value >> i & 1) != 0);
    }
  }

  std::string text;
  Bytes bytes;
  Values values;

 private:
  struct Field {
    std::string name;
    std::uint64_t offset;
    std::uint64_t width;
  };

  struct Shape {
    std::string members;
    std::uint64_t bits = 0;
    std::vector<Field> fields;
  };

  void set_bit(const Field& field, std::uint64_t significance, bool on) {
    const bool low_first = old_ && field.width <= 32;
    const std::uint64_t from_top = low_first
                                       ? field.offset / 32 * 32 + 31 - (field.offset % 32 + significance)
                                       : field.offset + field.width - 1 - significance;
    if (on) bytes[from_top / 8] |= static_cast<unsigned char>(0x80 >> from_top % 8);
  }

  std::string fresh() { return 'n' + std::to_string(++names_); }

  void add_dword(Shape& shape) {
    for (std::uint64_t left = 32, width = 0; left > 0; left -= width, shape.bits += width) {
      width = 1 + random_() % left;
      const bool padding = random_() % 4 == 0;
      const std::string name =
          padding ? (old_ ? "reserved" : "reserved_at_") + std::to_string(++names_) : fresh();
      shape.members += bit_ + name + '[' + std::to_string(width) + "];\n";
      if (!padding) shape.fields.push_back({name, shape.bits, width});
    }
  }

  static void nest(Shape& shape, const Shape& inner, const std::string& prefix) {
    for (const Field& field : inner.fields)
      shape.fields.push_back({prefix + field.name, shape.bits + field.offset, field.width});
    shape.bits += inner.bits;
  }

  Shape make_struct(int depth) {
    Shape shape;
    for (std::uint64_t left = 1 + random_() % 4; left > 0; --left) {
      const std::string name = fresh();
      const std::uint64_t choice = random_() % (depth < 3 ? 6 : 3);
      const Shape inner = choice >= 3 ? make_struct(depth + 1) : Shape{};
      if (choice == 0) add_dword(shape);
      if (choice == 1) {
        shape.members += bit_ + name + (old_ ? "_h" : "_high") + "[0x20];" + bit_ + name +
                         (old_ ? "_l" : "_low") + "[0x20];";
        nest(shape, {"", 64, {{"", 0, 64}}}, name);
      }
      if (choice == 2) shape.members += bit_ + name + "[4][0x8];";
      for (int i = 0; choice == 2 && i < 4; ++i)
        nest(shape, {"", 8, {{"", 0, 8}}}, name + '[' + std::to_string(i) + ']');
      if (choice == 3) {
        text += "struct t" + name + " {" + inner.members + "};\n";
        shape.members += "struct t" + name + ' ' + name + "[2];";
        for (const char* index : {"[0].", "[1]."}) nest(shape, inner, name + index);
      }
      if (choice == 4) {
        shape.members += "struct {" + inner.members + "};";
        nest(shape, inner, "");
      }
      if (choice == 5) {
        shape.members += "union { struct {" + inner.members + "} a;" + bit_ + "reserved_0[" +
                         std::to_string(inner.bits + 32) + "]; } " + name + ';';
        nest(shape, inner, name + ".a.");
        shape.bits += 32;
      }
    }
    return shape;
  }

  std::mt19937_64 random_;
  bool old_;
  std::string bit_;
  int names_ = 0;
};

TEST(Header, RandomLayoutsRoundTripInBothDialects) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    const RandomLayout made(seed, seed % 2 == 0);
    const Layout layout = layout_in(made.text);
    ASSERT_EQ(layout.bytes, made.bytes.size()) << made.text;
    ASSERT_EQ(decode(layout, made.bytes), made.values) << made.text;
  }
}

TEST(Header, RandomDamageIsRefusedOrParsed) {
  std::mt19937 random(7);
  int refusals = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::string text = RandomLayout(seed, false).text;
    text.replace(random() % text.size(), random() % 4, 1, "{}[];,#\n(\"/*0 "[random() % 14]);
    refusals += refusal(text) == "accepted" ? 0 : 1;
  }
  EXPECT_GT(refusals, 500);
}

}  // namespace
}  // namespace hwtap::engine::prm
