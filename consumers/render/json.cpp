#include "consumers/render/json.hpp"

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {

constexpr std::size_t kMostHeldBytes = 1 << 16;

struct JsonWriter::State {
  auto with_writer(auto call) { return layout == Layout::indented ? call(pretty) : call(compact); }

  // Puts a line break before the bracket that has just been written, and so after any comma.
  void break_line(std::string_view indent) {
    const char bracket = *(buffer.GetString() + buffer.GetSize() - 1);
    buffer.Pop(1);
    buffer.Put('\n');
    for (const char blank : indent) buffer.Put(blank);
    buffer.Put(bracket);
  }

  Write write;
  Layout layout;
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>> compact{buffer};
  rapidjson::PrettyWriter<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>> pretty{buffer};
  std::string open;  // the brackets that are still to be closed
};

JsonWriter::JsonWriter(Write write, Layout layout) : state_(new State{std::move(write), layout}) {
  state_->pretty.SetIndent(' ', 2);
}

JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::key(std::string_view name) { return value(name); }

JsonWriter& JsonWriter::begin_object() {
  State& state = *state_;
  state.with_writer([](auto& writer) { return writer.StartObject(); });
  if (state.open.ends_with('[') && state.layout <= Layout::listing)
    state.break_line(state.layout == Layout::listing ? "  " : "");
  state.open += '{';
  return *this;
}

JsonWriter& JsonWriter::begin_object(const shm::Metric& metric) {
  begin_object().add("name", metric.name).key("labels").begin_object();
  for (const shm::Label& label : metric.labels) add(label.key, escaped_name(label.value));
  return end();
}

JsonWriter& JsonWriter::add_unit_and_kind(const shm::Metric& metric) {
  return add("unit", metric.unit).add("kind", shm::kind_name(metric.kind));
}

JsonWriter& JsonWriter::begin_list() {
  state_->with_writer([](auto& writer) { return writer.StartArray(); });
  state_->open += '[';
  return *this;
}

JsonWriter& JsonWriter::end(bool on_new_line) {
  State& state = *state_;
  state.with_writer(
      [&](auto& writer) { return state.open.back() == '[' ? writer.EndArray() : writer.EndObject(); });
  state.open.pop_back();
  if (on_new_line) state.break_line("");
  if (state.buffer.GetSize() >= kMostHeldBytes) flush();
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  const std::string mended = is_ascii ? "" : valid_utf8(text);
  if (!is_ascii || text.empty()) text = mended;
  state_->with_writer([&](auto& writer) {
    return writer.String(text.begin(), static_cast<rapidjson::SizeType>(text.size()));
  });
  if (state_->buffer.GetSize() >= kMostHeldBytes) flush();
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? value(Digits{exact(number)}) : null();
}

JsonWriter& JsonWriter::value(const Digits& number) {
  state_->with_writer([&](auto& writer) {
    return writer.RawValue(number.text.c_str(), number.text.size(), rapidjson::kNumberType);
  });
  return *this;
}

JsonWriter& JsonWriter::value_from(FILE* file) {
  value(Digits{});
  flush();
  std::string piece(kMostHeldBytes, '\0');
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file))
    state_->write({piece.data(), count});
  return *this;
}

void JsonWriter::flush() {
  std::string_view rest(state_->buffer.GetString(), state_->buffer.GetSize());
  // `<` could end a script element, and DEL is a control character. Both occur only within strings.
  const auto is_unsafe = [](char c) { return c == '<' || c == '\x7f'; };
  for (std::size_t safe = 0; (safe = std::ranges::find_if(rest, is_unsafe) - rest.begin()) < rest.size();
       rest.remove_prefix(safe + 1)) {
    state_->write(rest.substr(0, safe));
    state_->write(rest[safe] == '<' ? "\\u003c" : "\\u007f");
  }
  state_->write(rest);
  state_->buffer.Clear();
}

void JsonWriter::finish() {
  state_->buffer.Put('\n');
  flush();
}

std::string json_text(const std::function<void(JsonWriter&)>& write_document, JsonWriter::Layout layout) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; }, layout);
  write_document(json);
  json.finish();
  return text;
}

}  // namespace hwtap::render
