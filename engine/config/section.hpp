// One TOML table, read key by key, with errors that give the file and the line.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "engine/config/values.hpp"

namespace hwtap::engine {

class Section {
 public:
  // Refuses any key outside `known`, which is in lower case. Keys may be in any case.
  Section(const toml::table& table, const Names& known, std::string_view what = "key");

  bool has(const std::string& key) const { return nodes_.contains(key); }

  // Each of these returns nothing if the key is absent, and throws UsageError if its value is wrong.
  std::optional<std::string> text(const std::string& key) const;
  std::optional<bool> flag(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;
  std::optional<std::int64_t> integer(const std::string& key, std::int64_t least, std::int64_t most) const;
  std::optional<Names> texts(const std::string& key) const;  // one string, or an array of them
  std::optional<std::string> choice(const std::string& key, const Names& known) const;

  // A relative path counts from the configuration file's directory.
  std::optional<std::filesystem::path> path(const std::string& key) const;

  std::optional<Section> table(const std::string& key, const Names& known,
                               std::string_view what = "key") const;
  std::vector<Section> tables(const std::string& key, const Names& known, std::size_t most) const;

  // Returns parse(text). A bare number is passed as text too, so that `parse` can say which unit is missing.
  template <class Parse>
  auto parsed(const std::string& key, Parse parse) const -> std::optional<decltype(parse(std::string()))> {
    if (!has(key)) return std::nullopt;
    const std::string typed = scalar(key);
    try {
      return parse(typed);
    } catch (const UsageError& error) {
      refuse(key, error.what());
    }
  }

  template <class Value>
  Value required(const std::string& key, std::optional<Value> value) const {
    if (!value) refuse_at(*table_, "this section has no " + key + "; add one");
    return std::move(*value);
  }

  // These throw UsageError, with the line of the key or of the section.
  [[noreturn]] void refuse(const std::string& key, const std::string& why) const;
  [[noreturn]] void refuse(const std::string& why) const { refuse_at(*table_, why); }

 private:
  [[noreturn]] static void refuse_at(const toml::node& node, const std::string& why);
  std::string scalar(const std::string& key) const;

  const toml::table* table_;
  std::map<std::string, const toml::node*> nodes_;
};

// The start of a message: "FILE, line N: ".
std::string place_of(const toml::source_region& region);

// A section's own keys, followed by those that read_sampling() reads.
Names with_sampling_keys(Names own);
Sampling read_sampling(const Section& section, const Sampling& defaults = {});

}  // namespace hwtap::engine
