#include "engine/config/section.hpp"

#include <fmt/format.h>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace hwtap::engine {

std::string place_of(const toml::source_region& region) {
  return fmt::format("{}, line {}: ", region.path ? printable(*region.path) : "", region.begin.line);
}

Section::Section(const toml::table& table, const Names& known, std::string_view what) : table_(&table) {
  // Keys are checked in the file's order, so that the first mistake is the one reported.
  std::multimap<toml::source_index, std::pair<const toml::key*, const toml::node*>> lines;
  for (const auto& [key, node] : table) lines.emplace(key.source().begin.line, std::pair(&key, &node));
  for (const auto& [line, entry] : lines) {
    try {
      if (!nodes_.emplace(choose(entry.first->str(), known, what), entry.second).second) {
        throw UsageError(quote(entry.first->str()) + " is there twice, in different letter case; keep one");
      }
    } catch (const UsageError& error) {
      throw UsageError(place_of(entry.first->source()) + error.what());
    }
  }
}

void Section::refuse_at(const toml::node& node, const std::string& why) {
  throw UsageError(place_of(node.source()) + why);
}

void Section::refuse(const std::string& key, const std::string& why) const {
  refuse_at(*nodes_.at(key), key + ": " + why);
}

std::string Section::scalar(const std::string& key) const {
  const toml::node& node = *nodes_.at(key);
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  return text(key).value_or("");
}

std::optional<std::string> Section::text(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  const auto* value = nodes_.at(key)->as_string();
  if (value == nullptr) refuse(key, "this must be text in double quotes");
  if (value->get().find('\0') != std::string::npos) refuse(key, "this has a NUL character; remove it");
  return value->get();
}

std::optional<bool> Section::flag(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  const auto* value = nodes_.at(key)->as_boolean();
  if (value == nullptr) refuse(key, "write true or false, with no quotes");
  return value->get();
}

std::optional<double> Section::number(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  const std::optional<double> value = nodes_.at(key)->value<double>();
  if (!value || !(*value >= 1e-30 && *value <= 1e30))
    refuse(key, "write a number above 0 (1e-30 to 1e30), with no quotes");
  return value;
}

std::optional<std::int64_t> Section::integer(const std::string& key, std::int64_t least,
                                             std::int64_t most) const {
  if (!has(key)) return std::nullopt;
  const auto* value = nodes_.at(key)->as_integer();
  if (value == nullptr || value->get() < least || value->get() > most) {
    refuse(key, fmt::format("write a whole number from {} to {}, with no quotes", least, most));
  }
  return value->get();
}

std::optional<Names> Section::texts(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  const toml::node& node = *nodes_.at(key);
  if (const auto* one = node.as_string()) return Names{one->get()};
  const toml::array* array = node.as_array();
  if (array == nullptr || (!array->empty() && !array->is_homogeneous(toml::node_type::string))) {
    refuse(key, R"(write a list of texts, as in ["a", "b"])");
  }
  Names items;
  for (const toml::node& item : *array) items.push_back(item.as_string()->get());
  return items;
}

std::optional<std::string> Section::choice(const std::string& key, const Names& known) const {
  return parsed(key, [&](const std::string& word) { return choose(word, known, "value"); });
}

std::optional<std::filesystem::path> Section::path(const std::string& key) const {
  const std::optional<std::string> typed = text(key);
  if (!typed) return std::nullopt;
  if (trim(*typed).empty()) refuse(key, "this is empty; name a file");
  return std::filesystem::absolute(*nodes_.at(key)->source().path).parent_path() / trim(*typed);
}

std::optional<Section> Section::table(const std::string& key, const Names& known,
                                      std::string_view what) const {
  if (!has(key)) return std::nullopt;
  const toml::table* table = nodes_.at(key)->as_table();
  if (table == nullptr) refuse(key, "this must be a section, in single brackets, as in [source.net]");
  return Section(*table, known, what);
}

std::vector<Section> Section::tables(const std::string& key, const Names& known, std::size_t most) const {
  if (!has(key)) return {};
  const toml::array* array = nodes_.at(key)->as_array();
  if (array == nullptr || (!array->empty() && !array->is_array_of_tables())) {
    refuse(key, "this must be a list of sections; begin each with double brackets, as in [[" + key + "]]");
  }
  if (array->size() > most) refuse(key, fmt::format("there are {}; the limit is {}", array->size(), most));
  std::vector<Section> sections;
  for (const toml::node& item : *array) sections.emplace_back(*item.as_table(), known);
  return sections;
}

Names with_sampling_keys(Names own) {
  own.insert(own.end(), {"period", "history", "public"});
  return own;
}

Sampling read_sampling(const Section& section, const Sampling& defaults) {
  Sampling sampling = defaults;
  if (const auto period = section.parsed("period", parse_period)) sampling.period = period;
  if (const auto history = section.parsed("history", parse_duration)) sampling.history = history;
  sampling.is_public = section.flag("public").value_or(defaults.is_public);
  return sampling;
}

}  // namespace hwtap::engine
