// The part of Tokens that works out array bounds.
#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "engine/decode/prm/tokens.hpp"

namespace hwtap::engine::prm {
namespace {

// The most tokens that macros may expand to in a whole header. A few macros that each use the last twice
// would otherwise never finish.
constexpr std::size_t kMostExpansions = std::size_t{1} << 22;

int tightness_of(const Token& token) {
  if (token.is("*") || token.is("/")) return 3;
  if (token.is("+") || token.is("-")) return 2;
  return token.is("<<") || token.is(">>") ? 1 : 0;
}

std::optional<std::uint64_t> apply(char operation, std::uint64_t a, std::uint64_t b) {
  switch (operation) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return b != 0 && a > kMostBits / b ? std::nullopt : std::optional(a * b);
    case '/':
      return b == 0 ? std::nullopt : std::optional(a / b);
    case '<':
      return b > 63 || a > kMostBits >> b ? std::nullopt : std::optional(a << b);
    default:
      return b > 63 ? 0 : a >> b;
  }
}

std::optional<std::uint64_t> value_of_literal(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("uUlL") + 1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), value,
                                            hexadecimal             ? 16
                                            : text.starts_with('0') ? 8
                                                                    : 10);
  return error == std::errc{} && end == text.end() && value <= kMostBits ? std::optional(value)
                                                                         : std::nullopt;
}

}  // namespace

std::uint64_t Tokens::evaluate(std::size_t& index) {
  std::vector<Token> expanded;
  for (; !(*this)[index].is("]"); ++index) {
    const Token& token = (*this)[index];
    if (token.is(";") || token.is("}") || token.is("[") || index >= size()) {
      refuse((*this)[index - 1], "an array's bound has no closing ] before " + quote(token.text));
    }
    expand(token, expanded, 0);
  }
  expanded.push_back((*this)[index]);
  const Token* at = expanded.data();
  const std::uint64_t value = expression(at, 1, 0);
  if (at != &expanded.back())
    refuse(*at, quote(at->text) + " is not understood in an array's bound; write a number");
  return value;
}

void Tokens::expand(const Token& token, std::vector<Token>& out, int depth) {
  if (!token.is_word()) return out.push_back(token);
  const auto macro = macros_.find(token.text);
  if (macro == macros_.end())
    refuse(token, quote(token.text) + " has no #define in this header; add one, or write the number");
  if (macro->second.ambiguous) refuse(token, quote(token.text) + " has two different #defines; remove one");
  expansions_ += macro->second.body.size();
  if (depth == kDeepest || expansions_ > kMostExpansions) {
    refuse(token,
           quote(token.text) + " expands past the limit of 32 levels or 4 million tokens; write the number");
  }
  for (const Token& part : macro->second.body) expand(part, out, depth + 1);
}

std::uint64_t Tokens::operand(const Token*& at, int depth) const {
  const Token& token = *at;
  if (token.is("(") && depth < kDeepest) {
    const std::uint64_t value = expression(++at, 1, depth + 1);
    if (!at->is(")")) refuse(token, "this ( is never closed");
    ++at;
    return value;
  }
  const auto value = token.kind == Token::Kind::number ? value_of_literal(token.text) : std::nullopt;
  if (!value) refuse(token, quote(token.text) + " is no number from 0 to 2^34, as an array's bound must be");
  ++at;
  return *value;
}

std::uint64_t Tokens::expression(const Token*& at, int loosest, int depth) const {
  std::uint64_t value = operand(at, depth);
  while (tightness_of(*at) >= loosest) {
    const Token& operation = *at++;
    const auto result = apply(operation.text[0], value, expression(at, tightness_of(operation) + 1, depth));
    if (!result || *result > kMostBits)
      refuse(operation, quote(operation.text) + " gives no number from 0 to 2^34");
    value = *result;
  }
  return value;
}

}  // namespace hwtap::engine::prm
