// The one writer of JSON, on RapidJSON. It streams, so a document of any size takes 64 KiB.
// Its output is all ASCII, and safe inside an HTML script element.
#pragma once

#include <concepts>
#include <cstdio>
#include <functional>
#include <memory>

#include "shm/metric.hpp"

namespace hwtap::render {

using Write = std::function<void(std::string_view)>;

// A number that is already in digits, since no double holds a 64-bit count times its scale.
struct Digits {
  std::string text;
};

class JsonWriter {
 public:
  enum class Layout {
    object_per_line,  // each object in a list starts a line
    listing,          // the same, with those lines indented, for a document that is one list
    one_line,
    indented,
  };

  explicit JsonWriter(Write write, Layout layout = Layout::object_per_line);
  ~JsonWriter();

  JsonWriter& key(std::string_view name);
  JsonWriter& begin_object();
  JsonWriter& begin_list();
  JsonWriter& end(bool on_new_line = false);  // closes the innermost object or list

  // An object that begins with the metric's name and labels.
  JsonWriter& begin_object(const shm::Metric& metric);
  JsonWriter& add_unit_and_kind(const shm::Metric& metric);

  // Bytes that are not UTF-8 become \xNN. A name goes through escaped_name() first.
  JsonWriter& value(std::string_view text);
  JsonWriter& value(double number);  // null unless it is finite
  JsonWriter& value(const Digits& number);
  JsonWriter& value(std::same_as<bool> auto flag) { return value(Digits{flag ? "true" : "false"}); }
  template <std::integral Number>
  requires(!std::same_as<Number, bool>) JsonWriter& value(Number number) {
    return value(Digits{std::to_string(number)});
  }
  JsonWriter& null() { return value(Digits{"null"}); }

  // Copies the JSON value that another writer has left in a file, from the file's position on.
  JsonWriter& value_from(FILE* file);

  JsonWriter& add(std::string_view name, const auto& member) { return key(name).value(member); }

  // A member that is a list. `write_item` writes any number of values for an item.
  JsonWriter& add_list(std::string_view name, const auto& items, const auto& write_item) {
    key(name).begin_list();
    for (const auto& item : items) write_item(item);
    return end();
  }
  JsonWriter& add_list(std::string_view name, const auto& items) {
    return add_list(name, items, [this](const auto& item) { this->value(item); });
  }

  // Both write out all that is still buffered. finish() also ends the line.
  void flush();
  void finish();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

// Returns all that `write_document` writes, as one string.
std::string json_text(const std::function<void(JsonWriter&)>& write_document,
                      JsonWriter::Layout layout = JsonWriter::Layout::object_per_line);

}  // namespace hwtap::render
