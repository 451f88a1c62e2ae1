#include "consumers/stream/files/summary_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <istream>
#include <set>
#include <span>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap::stream {
namespace {

using nlohmann::json;

constexpr std::int64_t kLargestFile = 256 << 20;
constexpr std::size_t kDeepest = 64;
constexpr std::size_t kLargestItem = 1 << 20;
constexpr std::size_t kValueBytes = 64;  // what a value adds to its item, besides its text
constexpr std::int64_t kMostIdleLines = 1'000'000;

class NoSummary : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file's bytes up to the limit, which holds for a pipe too.
class LimitedFile : public std::streambuf {
 public:
  explicit LimitedFile(const std::string& path)
      : path_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) fail_to_read();
    require_within_limit(status.st_size);
  }

  void note_token() { idle_lines_ = 0; }

 protected:
  int_type underflow() override {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file_.get(), chunk_.data(), chunk_.size()));
    if (count < 0) fail_to_read();
    require_within_limit(bytes_ += count);
    shorten_idle_lines({chunk_.data(), static_cast<std::size_t>(count)});
    setg(chunk_.data(), chunk_.data(), chunk_.data() + count);
    return count == 0 ? traits_type::eof() : traits_type::to_int_type(chunk_[0]);
  }

 private:
  // The parser's errors spell out each line end and tab since the last name or number, slowly and in eight
  // bytes each. So in a very long run of blanks, they become spaces.
  void shorten_idle_lines(std::span<char> bytes) {
    const auto is_spelled_out = [](char c) { return c == '\n' || c == '\r' || c == '\t'; };
    idle_lines_ += std::ranges::count_if(bytes, is_spelled_out);
    if (idle_lines_ > kMostIdleLines) std::ranges::replace_if(bytes, is_spelled_out, ' ');
  }

  [[noreturn]] void fail_to_read() const {
    throw std::runtime_error("cannot read " + quote(path_) + ": " + error_text(errno));
  }

  void require_within_limit(std::int64_t bytes) const {
    if (bytes > kLargestFile) throw std::runtime_error(quote(path_) + " is larger than the limit of 256 MiB");
  }

  const std::string& path_;
  Descriptor file_;
  std::string chunk_ = std::string(1 << 16, '\0');
  std::int64_t bytes_ = 0;
  std::int64_t idle_lines_ = 0;
};

// Builds each object and each item of a list that is wanted, and passes over all else.
class ItemParser : public json::json_sax_t {
 public:
  ItemParser(LimitedFile& file, const SummaryMembers& wanted) : file_(file), wanted_(wanted) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add_number(value); }
  bool number_unsigned(number_unsigned_t value) override { return add_number(value); }
  bool number_float(number_float_t value, const string_t&) override { return add_number(value); }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return descend(json::value_t::object); }
  bool start_array(std::size_t) override { return descend(json::value_t::array); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool string(string_t& text) override {
    note_text(text);
    return open_.empty() ? add(nullptr) : add(text);
  }

  bool key(string_t& text) override {
    note_text(text);
    if (!open_.empty()) key_ = text;
    if (depth_ != 1) return true;
    member_ = text.substr(0, 100);
    is_list_ = wanted_.lists.contains(member_);
    const auto& kind = is_list_ ? wanted_.lists : wanted_.objects;
    take_ = kind.contains(member_) ? &kind.at(member_) : nullptr;
    length_ = wanted_.lengths.contains(member_) ? wanted_.lengths.at(member_) : nullptr;
    items_ = 0;
    if ((take_ != nullptr || length_ != nullptr || member_ == "seconds") && !seen_.insert(member_).second)
      throw NoSummary("it has " + quote(member_) + " twice");
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const json::exception& fault) override {
    throw NoSummary(cause_of(fault));
  }

  double seconds() const {
    if (!seen_.contains("metrics")) throw NoSummary("it has no list of 'metrics'");
    if (!(seconds_ >= 0)) throw NoSummary("it has no 'seconds', as a number from 0 up");
    return seconds_;
  }

 private:
  static std::string cause_of(const json::exception& fault) {
    const std::string_view what = fault.what();
    return printable(what.substr(what.find("] ") + 2, 200));
  }

  std::string item_name() const {
    return (is_list_ ? "item " + std::to_string(items_) + " of " : "") + quote(member_);
  }

  void grow_item(std::size_t bytes) {
    item_bytes_ += bytes;
    if (item_bytes_ > kLargestItem) throw NoSummary(item_name() + " is over the limit of 1 MiB");
  }

  void note_text(const string_t& text) {
    file_.note_token();
    if (!open_.empty()) grow_item(text.size());
  }

  json& put(json value) {
    grow_item(kValueBytes);
    json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value)) : (parent[key_] = std::move(value));
  }

  // The summary is an object, whose wanted members are lists of objects.
  void require_shape(json::value_t type) {
    if (depth_ == 0 && type != json::value_t::object) throw NoSummary("it is not a JSON object");
    if (take_ == nullptr || !is_list_) return;
    if (depth_ == 1 && type != json::value_t::array) throw NoSummary(quote(member_) + " is not a list");
    if (depth_ != 2) return;
    ++items_;
    if (type != json::value_t::object) throw NoSummary(item_name() + " is not an object");
  }

  bool add(json value) {
    require_shape(value.type());
    if (!open_.empty()) put(std::move(value));
    return true;
  }

  bool add_number(json value) {
    file_.note_token();
    if (depth_ == 1 && member_ == "seconds") seconds_ = value;
    if (depth_ == 1 && wanted_.numbers.contains(member_)) *wanted_.numbers.at(member_) = value;
    return add(std::move(value));
  }

  bool descend(json::value_t type) {
    require_shape(type);
    if (depth_ == 2 && length_ != nullptr) ++*length_;
    if (++depth_ > kDeepest) throw NoSummary("it is nested past the limit of 64 levels");
    if (!open_.empty()) {
      open_.push_back(&put(type));
    } else if (take_ != nullptr && depth_ == (is_list_ ? 3 : 2)) {
      item_bytes_ = 0;
      open_.push_back(&(item_ = json(type)));
    }
    return true;
  }

  bool ascend() {
    --depth_;
    if (open_.empty()) return true;
    open_.pop_back();
    try {
      if (open_.empty()) (*take_)(item_);
    } catch (const json::exception& fault) {
      throw NoSummary("in " + item_name() + ", " + cause_of(fault));
    }
    return true;
  }

  LimitedFile& file_;
  const SummaryMembers& wanted_;
  std::set<std::string> seen_;
  double seconds_ = -1;
  std::size_t depth_ = 0;
  std::string member_;              // the summary's member that is being read
  const TakeItem* take_ = nullptr;  // null unless that member is wanted
  std::uint64_t* length_ = nullptr;
  bool is_list_ = false;
  std::size_t items_ = 0;
  json item_;
  std::size_t item_bytes_ = 0;
  std::vector<json*> open_;  // from the item to the innermost
  std::string key_;
};

}  // namespace

double read_summary(const std::string& path, const SummaryMembers& wanted) {
  LimitedFile file(path);
  std::istream stream(&file);
  ItemParser parser(file, wanted);
  try {
    json::sax_parse(stream, &parser);
    return parser.seconds();
  } catch (const NoSummary& fault) {
    throw std::runtime_error(
        quote(path) + " is not a summary from hwtap run --json or hwtap report --json: " + fault.what());
  }
}

}  // namespace hwtap::stream
