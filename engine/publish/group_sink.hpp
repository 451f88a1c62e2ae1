// The groups that one probe has declared. They outlast the probe, for a device that returns.
#pragma once

#include <unordered_map>

#include "engine/decode/names.hpp"
#include "engine/publish/group.hpp"

namespace hwtap::engine {

struct Pace {
  Duration period{};
  Duration history{};
  bool history_is_own = false;
};

class GroupSink final : public MetricSink {
 public:
  GroupSink(Publisher& publisher, Pace pace) : publisher_(publisher), pace_(pace) {}

  std::vector<Cell> declare(const std::string& group, std::span<const Field> fields, Scope scope) override;
  void fail(Cause cause) noexcept override;
  bool held_a_counter() const noexcept override { return held_; }

  void warm() const noexcept;

  // Publishes a sample of each group that is awake. True if a value failed to read.
  bool publish(std::int64_t begin_ns, std::int64_t end_ns) noexcept;

  // Whether the last sample took so long that it was withheld.
  bool was_overdue() const noexcept { return overdue_; }

  // Puts groups in the catalogue without a sample.
  void announce() noexcept;

  // Any thread may ask.
  bool empty() const noexcept { return empty_.load(std::memory_order_relaxed); }

  // Whether to flag all that is declared from here on.
  std::atomic<bool> privileged{false};

 private:
  struct Place {
    Group* group = nullptr;
    std::size_t index = 0;
  };

  Group& add_group(const std::string& name, std::span<const Field> fields, Scope scope);
  void follow_segment() noexcept;

  Publisher& publisher_;
  Pace pace_;
  std::uint32_t generation_ = publisher_.generation();
  std::vector<Group*> awake_;
  std::vector<std::unique_ptr<Group>> groups_;
  std::unordered_map<std::string, Place> places_;
  UniqueNames names_;
  std::int64_t last_read_ns_ = 0;
  bool overdue_ = false;
  bool held_ = false;
  std::atomic<bool> empty_{true};
};

}  // namespace hwtap::engine
