// Finds the layouts in a header, or in a Doxygen page's text, and passes over everything else.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/decode/prm/types.hpp"

namespace hwtap::engine::prm {
namespace {

constexpr std::size_t kLongestName = 200;

bool is_bit(const Token& token) { return token.is("pseudo_bit_t") || token.is("u8"); }
bool is_aggregate(const Token& token) { return token.is("struct") || token.is("union"); }

class Parser {
 public:
  explicit Parser(Tokens& tokens) : tokens_(tokens), closers_(tokens.size()) {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i].is("{")) open.push_back(i);
      if (!tokens[i].is("}")) continue;
      if (open.empty()) tokens.refuse(tokens[i], "this } closes nothing; is the start of the file missing?");
      closers_[open.back()] = i;
      open.pop_back();
    }
    if (!open.empty())
      tokens.refuse(tokens[open[0]], "this { is never closed; is the end of the file missing?");
  }

  Types parse() && {
    // A Doxygen page has no braces: a title, the members on a line each, then prose that repeats them.
    std::optional<std::string> page = "";
    std::optional<std::size_t> conditional;
    while (at_ < tokens_.size()) {
      const std::size_t start = at_;
      if (opens_body()) {
        parse_body(0);
      } else if (peek().is_word() && (peek(1).is("Struct") || peek(1).is("Union")) &&
                 peek(2).is("Reference")) {
        page = peek().text;
        Type& type = types_[*page];
        if (!type.members.empty())
          type.error = tokens_.place_of(peek()) + quote(*page) + " is there twice; keep one";
        type.is_union = peek(1).is("Union");
        type.place = tokens_.place_of(peek());
      } else if (peek().is("Documentation") || (peek().is("Detailed") && peek(1).is("Description"))) {
        if (page && types_.contains(*page) && !types_[*page].members.empty()) page.reset();
      } else if (peek().kind == Token::Kind::conditional) {
        // A guard around the whole file does no harm.
        const bool begun = page && types_.contains(*page) && !types_[*page].members.empty();
        if (begun || !(peek().is("ifndef") || peek().is("endif"))) conditional = at_;
      } else if (peek().is("{") && (at_ == 0 || !tokens_[at_ - 1].is("\"C\""))) {
        at_ = closers_[at_];
      }
      if (page && is_loose_member(start)) {
        at_ = start;
        noting_errors(types_[*page], [&] {
          if (conditional) refuse_conditional(tokens_[*conditional]);
          parse_member(types_[*page], 0);
        });
      }
      at_ = std::max(at_, start + 1);
    }
    return std::move(types_);
  }

 private:
  const Token& peek(std::size_t ahead = 0) const { return tokens_[at_ + ahead]; }
  bool opens_body() const {
    return is_aggregate(peek()) && (peek(1).is("{") || (peek(1).is_word() && peek(2).is("{")));
  }

  // Any line that could be a member must be taken as one, or every later offset would be wrong.
  bool is_loose_member(std::size_t start) const {
    const Token& first = tokens_[start];
    const std::string_view before = start == 0 ? "" : tokens_[start - 1].text;
    if (!first.is_word() || before == "(" || before == "," || before == "typedef") return false;
    if (is_aggregate(first) && tokens_[start + 1].is("{")) return true;
    const std::size_t name = start + (is_aggregate(first) ? 2 : 1);
    const Token& after = tokens_[name + 1];
    if (!tokens_[name].is_word() || after.is("::") || after.is("(")) return false;
    if (is_bit(first)) return true;
    const bool ends = after.is("[") || after.is(";") || after.starts_line;
    if (tokens_[name].starts_line || !ends) return false;
    return is_aggregate(first) || after.is("[") || first.text.ends_with("_t") ||
           first.text.ends_with("_st") || first.text.ends_with("_bits");
  }

  [[noreturn]] void refuse_conditional(const Token& token) const {
    tokens_.refuse(token,
                   "#" + std::string(token.text) + " inside a struct leaves its offsets in doubt; remove it");
  }

  template <class Parse>
  static void noting_errors(Type& type, Parse parse) {
    try {
      if (type.error.empty()) parse();
    } catch (const UsageError& error) {
      type.error = error.what();
    }
  }

  // Returns the type's name.
  std::string parse_body(int depth) {
    const bool typedefed = at_ > 0 && tokens_[at_ - 1].is("typedef");
    Type type{.is_union = peek().is("union"), .place = tokens_.place_of(peek())};
    std::string name = peek(1).is_word() ? std::string(peek(1).text) : ' ' + std::to_string(at_);
    at_ += peek(1).is_word() ? 2 : 1;
    const std::size_t close = closers_[at_++];
    noting_errors(type, [&] {
      if (depth == kDeepest) tokens_.refuse(peek(), "this is nested past the limit of 32 levels");
      while (at_ < close) parse_member(type, depth);
    });
    at_ = close + 1;
    if (typedefed && peek().is_word() && peek().text != name) define(std::string(peek().text), type);
    define(name, type);
    return name;
  }

  void define(const std::string& name, const Type& type) {
    const auto [known, added] = types_.try_emplace(name, type);
    if (!added) known->second.error = type.place + quote(name) + " is defined twice; keep one";
  }

  void parse_member(Type& owner, int depth) {
    const Token& first = peek();
    // A listing on the web has a number on each line.
    if (first.is(";") || (first.kind == Token::Kind::number && first.starts_line)) return void(++at_);
    if (first.kind == Token::Kind::conditional) refuse_conditional(first);
    if (first.is("DECLARE_FLEX_ARRAY") || first.is("__DECLARE_FLEX_ARRAY")) {
      while (!peek().is(")") && !peek().is("}") && at_ < tokens_.size()) ++at_;
      return void(at_ += peek().is(")") ? 1 : 0);
    }
    Member member{.dialect = first.is("u8") ? Dialect::mlx5_ifc : Dialect::pseudo_bit,
                  .place = tokens_.place_of(first)};
    if (opens_body()) {
      member.type = parse_body(depth + 1);
      if (peek().is(";") || peek().is("}") || (peek().starts_line && !peek(1).is(";")))
        return owner.members.push_back(member);
    } else {
      at_ += is_aggregate(first) ? 1 : 0;
      const std::string type = take_name("a type");
      if (!is_bit(first)) member.type = type;
    }
    for (;; ++at_) {
      owner.members.push_back(parse_declarator(member));
      if (!peek().is(",")) break;
    }
    if (!peek().is(";") && !peek().is("}") && !peek().starts_line && !is_bit(peek())) {
      tokens_.refuse(peek(), quote(peek().text) + " is not understood after " +
                                 quote(owner.members.back().name) + "; a field looks like `u8 name[0x20];`");
    }
  }

  Member parse_declarator(Member member) {
    member.name = take_name("a member's name");
    for (; peek().is("["); ++at_) {
      if (member.counts.size() == kDeepest)
        tokens_.refuse(peek(), "this array is past the limit of 32 dimensions");
      member.counts.push_back(tokens_[++at_].is("]") ? 0 : tokens_.evaluate(at_));
    }
    if (!member.type.empty()) return member;
    if (member.counts.empty() && (peek().is(";") || peek().is(",") || peek().starts_line)) {
      throw UsageError(
          member.place + quote(member.name) +
          " has no width in brackets, so this is a struct of bytes and no PRM layout; name another");
    }
    if (member.counts.empty()) return member;
    member.width = member.counts.back();
    member.counts.pop_back();
    return member;
  }

  std::string take_name(const char* what) {
    if (!peek().is_word() || peek().text.size() > kLongestName) {
      tokens_.refuse(peek(), quote(peek().text) + " is where " + what +
                                 " should be; a field looks like `u8 name[0x20];`");
    }
    return std::string(tokens_[at_++].text);
  }

  Tokens& tokens_;
  std::vector<std::size_t> closers_;
  std::size_t at_ = 0;
  Types types_;
};

}  // namespace

Types parse_header(const std::string& path, std::string text, const Loader& load) {
  Tokens tokens(path, std::move(text), load);
  return Parser(tokens).parse();
}

}  // namespace hwtap::engine::prm
