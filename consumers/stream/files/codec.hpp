// Numbers, texts and lists as the bytes that docs/recording.md specifies.
#pragma once

#include <cstring>
#include <stdexcept>

#include "consumers/stream/sink.hpp"

namespace hwtap::stream {

class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The recording may be sound, but it is past a limit that docs/recording.md states.
class OverLimit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The memory left for what a reader keeps: all but samples and marks. A few packed bytes can declare
// gigabytes. A real recording that declares much is also large, so the allowance grows as the file is read.
class Allowance {
 public:
  void spend(std::uint64_t bytes) {
    if (bytes > left_) {
      throw OverLimit(
          "its metrics, texts, threads, ranks and gaps would take over 512 MiB, plus 2 KiB for each byte of "
          "it");
    }
    left_ -= bytes;
  }

  void earn(std::uint64_t packed_bytes) { left_ += 2048 * packed_bytes; }

 private:
  std::uint64_t left_ = 512 << 20;
};

// Encoder and Decoder have the same calls, so that each record's fields are listed once.
class Encoder {
 public:
  explicit Encoder(std::string& bytes) : bytes_(bytes) {}

  static bool goes_on() { return true; }

  template <class Number>
  void number(const Number& value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
    bytes_ += static_cast<char>(rest);
  }

  template <class Number>
  void signed_number(const Number& value) {
    const auto wide = static_cast<std::int64_t>(value);
    number(static_cast<std::uint64_t>(wide) << 1 ^ static_cast<std::uint64_t>(wide >> 63));
  }

  void time(const std::int64_t& time_ns) { number(time_ns); }
  void real(const double& value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }

  void text(std::string_view value) {
    number(value.size());
    bytes_ += value;
  }

  template <class Items, class Each>
  void list(const Items& items, Each each) {
    number(items.size());
    for (const auto& item : items) each(item);
  }

  void role(const shm::Metric& metric) {
    const shm::RoleRecord record = shm::encode_role(metric);
    number(record.role);
    number(record.device_kind);
    number(record.device_label);
  }

  // Like maybe(), for a number that may take all 64 bits.
  void flagged(const std::optional<std::uint64_t>& value) {
    number(value.has_value());
    if (value) number(*value);
  }

  template <class Number>
  void maybe(const std::optional<Number>& value) {
    number(value ? *value + 1 : 0);
  }

 private:
  std::string& bytes_;
};

class Decoder {
 public:
  Decoder(std::string_view bytes, Allowance& allowance) : rest_(bytes), allowance_(&allowance) {}

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

  // Whether the record has more fields. A record from an earlier release ends sooner.
  bool goes_on() const { return !empty(); }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) throw Damage("a record runs past its end");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1)[0]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Damage("a number is too long");
  }

  std::int64_t signed_number() {
    const std::uint64_t folded = number();
    return static_cast<std::int64_t>(folded >> 1 ^ -(folded & 1));
  }

  static std::int64_t checked_time(std::uint64_t time_ns) {
    if (time_ns > kLatestNs) throw Damage("a time is out of range");
    return static_cast<std::int64_t>(time_ns);
  }

  template <class Number>
  void number(Number& value) {
    value = static_cast<Number>(number());
  }

  template <class Number>
  void signed_number(Number& value) {
    value = static_cast<Number>(signed_number());
  }

  void time(std::int64_t& time_ns) { time_ns = checked_time(number()); }
  void real(double& value) { std::memcpy(&value, take(sizeof value).data(), sizeof value); }

  // A text longer than any engine's counts as the escaped copies that outputs make of it.
  void text(std::string& value) {
    const std::string_view taken = take(number());
    allowance_->spend(taken.size() > shm::kMostTextBytes ? 16 * taken.size() : taken.size());
    value = taken;
  }

  template <class Items, class Each>
  void list(Items& items, Each each) {
    std::uint64_t count = number();
    // Each item has a byte at least.
    if (count > rest_.size()) throw Damage("a record runs past its end");
    allowance_->spend(count * (2 * sizeof(typename Items::value_type) + 32));
    for (; count > 0; --count) {
      typename Items::value_type item{};
      each(item);
      items.insert(items.end(), std::move(item));
    }
  }

  void role(shm::Metric& metric) {
    const auto byte = [this] {
      return static_cast<std::uint8_t>(std::min<std::uint64_t>(number(), UINT8_MAX));
    };
    shm::decode_role({shm::Role{byte()}, shm::DeviceKind{byte()}, byte()}, metric);
  }

  void flagged(std::optional<std::uint64_t>& value) {
    if (number() != 0) value = number();
  }

  template <class Number>
  void maybe(std::optional<Number>& value) {
    if (const std::int64_t written = checked_time(number()); written != 0)
      value = static_cast<Number>(written - 1);
  }

 private:
  std::string_view rest_;
  Allowance* allowance_;
};

}  // namespace hwtap::stream
