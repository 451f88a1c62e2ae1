#include "consumers/model/pattern.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "base/device_ids.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap::model {
namespace {

constexpr auto npos = std::string_view::npos;

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != npos; }

bool glob_matches(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
}

}  // namespace

Pattern::Pattern(std::string_view text) : text_(text) {
  if (text.size() > kMaxLength) refuse("it is longer than " + std::to_string(kMaxLength) + " bytes");
  text = trim(text);
  if (text.empty()) refuse("it is empty");
  const std::size_t brace = text.find('{');
  name_ = brace == 0 ? "*" : trim(text.substr(0, brace));
  // This is what a shell's brace expansion makes of an unquoted name{a=1,b=2}.
  if (name_.find_first_of("=}") != npos)
    refuse("its labels are not inside { }; in a shell, quote the pattern");
  if (name_.find_first_of(", ") != npos) refuse("it has several names; give each as a pattern of its own");
  if (brace != npos) parse_labels(trim(text.substr(brace + 1)));
}

void Pattern::parse_labels(std::string_view rest) {
  while (!rest.starts_with('}')) {
    const std::size_t equals = rest.find_first_of("=,}");
    if (equals == npos) refuse("the closing } is missing");
    if (rest[equals] != '=') refuse("the label " + quote(rest.substr(0, equals)) + " has no =value");
    Condition condition{{std::string(trim(rest.substr(0, equals))), ""}, false};
    const std::string& key = condition.label.key;
    if (key.empty() || !std::ranges::all_of(key, [](char c) { return is_alphanumeric(c) || c == '_'; })) {
      refuse(quote(key) + " cannot be a label's name");
    }
    rest = trim(rest.substr(equals + 1));
    if (rest.starts_with('"')) {
      condition.label.value = take_quoted(rest);
    } else {
      const std::string_view value = rest.substr(0, rest.find_first_of(",}"));
      condition.label.value = trim(value);
      condition.glob = has_wildcard(value);
      condition.may_be_escaped = value.find("\\x") != npos;
      rest.remove_prefix(value.size());
    }
    if (const auto address = key == "pci" ? pci_address(condition.label.value) : std::nullopt) {
      condition.label.value = *address;
      condition.glob = has_wildcard(*address);
    }
    conditions_.push_back(std::move(condition));
    rest = trim(rest);
    if (rest.starts_with(',')) {
      rest = trim(rest.substr(1));
    } else if (!rest.starts_with('}')) {
      refuse(rest.empty() ? "the closing } is missing" : "a comma is missing between its labels");
    }
  }
  if (rest.size() > 1) refuse("there is text after the closing }");
}

std::string Pattern::take_quoted(std::string_view& rest) const {
  std::string value;
  for (std::size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == '"') {
      rest.remove_prefix(i + 1);
      return value;
    }
    unsigned char byte = 0;
    if (rest.substr(i).starts_with("\\x") && i + 4 < rest.size() &&
        std::from_chars(&rest[i + 2], &rest[i + 4], byte, 16).ptr == &rest[i + 4]) {
      value += static_cast<char>(byte);
      i += 3;
    } else {
      if (rest[i] == '\\' && i + 1 < rest.size()) ++i;
      value += rest[i];
    }
  }
  refuse("a closing \" is missing");
}

void Pattern::refuse(std::string_view cause) const {
  throw UsageError("bad pattern " + quote(text_) + ": " + std::string(cause) +
                   ". Patterns look like 'net.*' or 'cpu.time{cpu=0,mode=user}'");
}

bool Pattern::name_is_literal() const { return !has_wildcard(name_); }

bool Pattern::matches_name(const std::string& name) const { return glob_matches(name_, name); }

bool Pattern::matches_labels(const shm::Labels& labels) const {
  return std::ranges::all_of(conditions_, [&](const Condition& wanted) {
    return std::ranges::any_of(labels, [&](const shm::Label& label) {
      const auto same = [&](const std::string& ours, const std::string& theirs) {
        return wanted.glob ? glob_matches(ours, theirs) : ours == theirs;
      };
      if (label.key != wanted.label.key) return false;
      // Without quotes, a label may also be written as the outputs show it.
      return same(wanted.label.value, label.value) ||
             (wanted.may_be_escaped && same(wanted.label.value, escaped_name(label.value))) ||
             (label.key == "uuid" && same(bare_uuid(wanted.label.value), bare_uuid(label.value)));
    });
  });
}

std::optional<std::string> Pattern::identity() const {
  if (!name_is_literal()) return std::nullopt;
  shm::Labels labels;
  for (const Condition& condition : conditions_) {
    if (condition.glob) return std::nullopt;
    labels.push_back(condition.label);
  }
  return shm::identity(name_, std::move(labels));
}

}  // namespace hwtap::model
