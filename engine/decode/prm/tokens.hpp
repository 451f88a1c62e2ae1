// Splits a C header into tokens, with just enough of a preprocessor for layouts: quoted includes, and
// constants.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hwtap::engine::prm {

inline constexpr std::size_t kMostHeaderBytes = std::size_t{16} << 20;
inline constexpr int kDeepest = 32;
inline constexpr std::uint64_t kMostBits = std::uint64_t{1} << 34;

// The text of a file, or nothing if there is no such file.
using Loader = std::function<std::optional<std::string>(const std::string& path)>;

struct Token {
  enum class Kind : std::uint8_t { word, number, mark, conditional, end };

  std::string_view text;
  std::uint32_t line = 0;
  std::uint16_t file = 0;
  Kind kind = Kind::end;
  bool starts_line = false;

  bool is(std::string_view what) const { return text == what; }
  bool is_word() const { return kind == Kind::word; }
};

// Failures throw UsageError, with the file and line.
class Tokens {
 public:
  Tokens(const std::string& path, std::string text, const Loader& load);
  Tokens(const Tokens&) = delete;
  Tokens& operator=(const Tokens&) = delete;

  // Any index past the last token gives one of kind `end`.
  const Token& operator[](std::size_t index) const { return tokens_[std::min(index, tokens_.size() - 1)]; }
  std::size_t size() const { return tokens_.size() - 1; }

  // Works out the array bound that starts at `index`, and moves to its closing bracket.
  std::uint64_t evaluate(std::size_t& index);

  std::string place_of(const Token& token) const;
  [[noreturn]] void refuse(const Token& token, const std::string& why) const;

 private:
  struct Macro {
    std::vector<Token> body;
    bool ambiguous = false;
  };

  void scan(const std::string& path, std::string text, const Loader& load);
  void direct(const std::vector<Token>& line, const Loader& load);
  void expand(const Token& token, std::vector<Token>& out, int depth);
  std::uint64_t operand(const Token*& at, int depth) const;
  std::uint64_t expression(const Token*& at, int loosest, int depth) const;

  std::deque<std::string> texts_;
  std::vector<std::string> paths_;
  std::size_t bytes_ = 0;
  std::vector<Token> tokens_;
  std::map<std::string_view, Macro> macros_;
  std::size_t expansions_ = 0;
};

}  // namespace hwtap::engine::prm
