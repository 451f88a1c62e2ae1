#include "engine/decode/prm/tokens.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap::engine::prm {
namespace {

constexpr std::size_t kMostFiles = 64;
constexpr auto npos = std::string_view::npos;

bool is_word_character(char c) { return is_alphanumeric(c) || c == '_'; }

// Outside comments, bytes past ASCII are a web page's no-break spaces and bullets, or a byte-order mark.
bool is_space(char c) { return is_blank(c) || static_cast<unsigned char>(c) >= 0x80; }

std::size_t length_of_token(std::string_view text) {
  if (is_word_character(text[0])) return std::ranges::find_if_not(text, is_word_character) - text.begin();
  if (text.starts_with("<<") || text.starts_with(">>") || text.starts_with("::")) return 2;
  if (text[0] != '"') return 1;
  const std::size_t close = text.find_first_of("\"\n", 1);
  return close != npos && text[close] == '"' ? close + 1 : 1;
}

// Packing changes nothing in a struct of bytes.
void drop_packed(std::vector<Token>& tokens) {
  constexpr std::array<std::string_view, 6> kAttribute{"__attribute__", "(", "(", "packed", ")", ")"};
  if (!tokens.empty() && tokens.back().is("__packed")) tokens.pop_back();
  if (tokens.size() < kAttribute.size()) return;
  const auto start = tokens.end() - kAttribute.size();
  if (std::ranges::equal(start, tokens.end(), kAttribute.begin(), kAttribute.end(), {}, &Token::text)) {
    tokens.erase(start, tokens.end());
  }
}

}  // namespace

Tokens::Tokens(const std::string& path, std::string text, const Loader& load) {
  scan(path, std::move(text), load);
  tokens_.push_back({.text = "the end of the file",
                     .line = tokens_.empty() ? 1 : tokens_.back().line,
                     .starts_line = true});
}

std::string Tokens::place_of(const Token& token) const {
  return printable(paths_[token.file]) + ", line " + std::to_string(token.line) + ": ";
}

void Tokens::refuse(const Token& token, const std::string& why) const {
  throw UsageError(place_of(token) + why);
}

void Tokens::scan(const std::string& path, std::string text, const Loader& load) {
  bytes_ += text.size();
  if (bytes_ > kMostHeaderBytes || paths_.size() == kMostFiles) {
    throw UsageError(
        quote(path) +
        " takes the header over the limit of 16 MiB in 64 files; copy out the structs that you need");
  }
  Token next{.line = 1, .file = static_cast<std::uint16_t>(paths_.size()), .starts_line = true};
  paths_.push_back(path);
  if (text.find('\0') != npos)
    refuse(next, "this has NUL bytes, so it is not text in UTF-8; save it as that");
  std::vector<Token> directive;
  for (std::string_view rest = texts_.emplace_back(std::move(text) + '\n'); !rest.empty();) {
    std::size_t length = 1;
    if (rest[0] == '\n' || (rest[0] == '\r' && !rest.starts_with("\r\n"))) {
      if (!directive.empty()) direct(std::exchange(directive, {}), load);
      next.starts_line = true;
      ++next.line;
    } else if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) {
      length = rest.find('\n') + 1;
      ++next.line;
    } else if (rest.starts_with("//")) {
      length = rest.find_first_of("\r\n");
    } else if (rest.starts_with("/*")) {
      const std::size_t close = rest.find("*/", 2);
      if (close == npos) refuse(next, "this comment never ends; close it with */");
      length = close + 2;
      const auto lines = static_cast<std::uint32_t>(std::ranges::count(rest.substr(0, length), '\n'));
      next.line += lines;
      next.starts_line |= lines > 0 && directive.empty();
    } else if (!is_space(rest[0])) {
      length = length_of_token(rest);
      next.text = rest.substr(0, length);
      next.kind = is_digit(rest[0])            ? Token::Kind::number
                  : is_word_character(rest[0]) ? Token::Kind::word
                                               : Token::Kind::mark;
      (!directive.empty() || (next.starts_line && next.is("#")) ? directive : tokens_).push_back(next);
      next.starts_line = false;
      drop_packed(tokens_);
    }
    rest.remove_prefix(length);
  }
}

void Tokens::direct(const std::vector<Token>& line, const Loader& load) {
  if (line.size() < 2) return;
  const Token& name = line[1];
  if (name.text.starts_with("if") || name.text.starts_with("el") || name.is("endif")) {
    tokens_.push_back({name.text, name.line, name.file, Token::Kind::conditional, true});
  } else if (name.is("define") && line.size() > 3) {
    const std::vector<Token> body(line.begin() + 3, line.end());
    const auto [known, added] = macros_.try_emplace(line[2].text, Macro{body});
    known->second.ambiguous |= !std::ranges::equal(known->second.body, body, {}, &Token::text, &Token::text);
  } else if (name.is("include") && line.size() == 3 && line[2].text.size() > 2 && line[2].text[0] == '"') {
    const std::string path = std::filesystem::path(paths_[name.file])
                                 .replace_filename(line[2].text.substr(1, line[2].text.size() - 2))
                                 .lexically_normal();
    if (std::ranges::count(paths_, path) > 0) return;
    // A file that is not there matters only if one of its types is used.
    if (auto text = load(path)) scan(path, std::move(*text), load);
  }
}

}  // namespace hwtap::engine::prm
