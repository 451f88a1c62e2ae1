#include "engine/probe/attributes.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr std::size_t kLongestText = 100;

// Whether a fault file says that its sensor has failed. Xilinx's hwmon_sdm says so in words.
bool says_fault(std::string_view text) {
  return text == "1" || text == "Sensor Not Present" || text == "Data Not Available";
}

class AttributeProbe : public Probe {
 public:
  AttributeProbe(AttributeGroup group, FileRules rules, bool is_public)
      : name_(std::move(group.name)), scope_(group.scope), speed_bound_(std::move(group.speed_bound)) {
    if (!group.power_state.empty()) power_state_ = &files_.emplace_back(group.power_state, rules);
    numbers_.reserve(group.attributes.size());
    fields_.reserve(group.attributes.size());
    for (Attribute& attribute : group.attributes) {
      const std::uint16_t flags = attribute.field.metric.flags;
      // A file that is closed to ordinary users after discovery gives no value until the next discovery has
      // flagged its metric as privileged.
      FileRules own = rules;
      own.world_readable_only = !is_public && (flags & shm::kPrivileged) == 0;
      const KeptFile* file = &files_.emplace_back(attribute.path, own);
      const KeptFile* fault =
          attribute.fault.empty() ? nullptr : &files_.emplace_back(attribute.fault, rules);
      if (attribute.text_label.empty()) {
        numbers_.push_back(
            {file, fault, std::move(attribute.decode), (flags & shm::kSigned) != 0, attribute.longest_gap});
        fields_.push_back(std::move(attribute.field));
      } else {
        texts_.push_back({file, std::move(attribute.field), std::move(attribute.text_label)});
      }
    }
  }

  KeptFile* file(std::size_t index) noexcept override {
    return index < files_.size() && (index == 0 || !asleep()) ? &files_[index] : nullptr;
  }

  void declare_unread(MetricSink& sink) override {
    if (!std::exchange(declared_, true)) declare_numbers(sink);
  }

  void sample(MetricSink& sink) override {
    declare_unread(sink);
    if (asleep()) {
      sink.fail(Cause::asleep);
    } else {
      for (std::size_t i = 0; i < numbers_.size(); ++i) cells_.set(i, reading_of(numbers_[i]));
      for (Text& item : texts_) publish_text(item, sink);
    }
    // Declaring the same metrics again keeps their cells and their totals, and changes only their bounds.
    if (const std::uint64_t speed = speed_bound_ ? speed_bound_->speed() : 0;
        std::exchange(declared_speed_, speed) != speed)
      declare_numbers(sink);
  }

 private:
  // What sampling needs of an attribute. A large machine has thousands, so the rest is not kept.
  struct Number {
    const KeptFile* file;
    const KeptFile* fault;
    decltype(Attribute::decode) decode;
    bool is_signed;
    Duration longest_gap;

    // For a counter with a longest gap: when it was last read, and how long the machine had been suspended.
    std::int64_t last_ns = 0;
    std::int64_t suspended_ns = 0;
  };

  // An info metric, with the text that it was last declared with, and its one cell.
  struct Text {
    const KeptFile* file;
    Field field;
    std::string label;
    std::string text;
    Cells cell;
  };

  bool asleep() const noexcept { return power_state_ != nullptr && is_asleep(power_state_->text()); }

  void declare_numbers(MetricSink& sink) {
    std::vector<Field> fields = speed_bound_ ? fields_ : std::exchange(fields_, {});
    for (Field& field : fields) {
      if (speed_bound_ && declared_speed_ != 0 && field.wrap.most_per_second == 0)
        field.wrap.most_per_second = speed_bound_->most_per_second(field, declared_speed_);
    }
    cells_ = sink.declare(name_, fields, scope_);
  }

  // The text is a label, so each new text makes a new metric.
  void publish_text(Text& item, MetricSink& sink) const {
    const std::string_view text = trim(item.file->text()).substr(0, kLongestText);
    if (!text.empty() && text != item.text) {
      item.text = text;
      Field field = item.field;
      field.metric.labels.push_back({item.label, item.text});
      item.cell = sink.declare_one(name_, field);
    }
    if (!item.cell.empty()) item.cell.set(0, {1, item.file->cause()});
  }

  static Reading reading_of(Number& item) {
    if (item.file->cause() != Cause::ok) return {0, item.file->cause()};
    if (item.fault != nullptr && says_fault(trim(item.fault->text()))) return {0, Cause::failed};
    const Reading reading = item.decode ? item.decode(item.file->text())
                                        : parse_number(item.file->text(), {.is_signed = item.is_signed});
    return reading.ok() && may_have_missed_a_wrap(item) ? Reading{0, Cause::gap} : reading;
  }

  static bool may_have_missed_a_wrap(Number& item) noexcept {
    if (item.longest_gap == Duration::max()) return false;
    constexpr std::int64_t kShortestSuspendNs = 1'000'000'000;
    // BOOTTIME runs on while the machine is suspended, and MONOTONIC does not.
    const std::int64_t now = clock_ns(CLOCK_BOOTTIME);
    const std::int64_t suspended = now - monotonic_ns();
    const bool lost = item.last_ns != 0 && (now - item.last_ns > item.longest_gap.count() ||
                                            suspended - item.suspended_ns > kShortestSuspendNs);
    item.last_ns = now;
    item.suspended_ns = suspended;
    return lost;
  }

  std::string name_;
  MetricSink::Scope scope_;
  std::optional<SpeedBound> speed_bound_;
  std::uint64_t declared_speed_ = 0;
  std::deque<KeptFile> files_;
  const KeptFile* power_state_ = nullptr;
  std::vector<Number> numbers_;
  std::vector<Field> fields_;  // of `numbers_`, for as long as they may have to be declared
  Cells cells_;                // one for each of `numbers_`
  std::vector<Text> texts_;
  bool declared_ = false;
};

// Flags or removes the attributes that ordinary users cannot read. Each file is judged alone, since drivers
// close some of a device's files and leave the rest open.
void judge_attributes(DiscoveryContext& context, AttributeGroup& group, Plan& plan) {
  const auto is_closed = [&](const Path& path) { return !path.empty() && !context.exposure.is_open(path); };
  const bool hides = hides_privileged(context.settings, context.section.sampling);
  const bool state_is_closed = is_closed(group.power_state);
  std::erase_if(group.attributes, [&](Attribute& attribute) {
    const Exposure exposure = context.exposure.of(attribute.path);
    if (exposure == Exposure::open && !state_is_closed && !is_closed(attribute.fault)) return false;
    plan.fingerprint += " closed " + attribute.path.native();
    // Anyone can see that a closed file is there, so its metric stays, to say why it has no value.
    if (hides) return exposure != Exposure::closed_file;
    attribute.field.metric.flags |= shm::kPrivileged;
    return false;
  });
}

}  // namespace

void plan_attributes(DiscoveryContext& context, AttributeGroup group) {
  Plan plan{.name = group.name,
            .blocking = group.blocking,
            .minimum_period = group.minimum_period,
            .leisurely = group.leisurely,
            .slowdown = group.slowdown};
  std::erase_if(group.attributes, [&](Attribute& attribute) {
    if (group.files_come_and_go) return false;
    if (std::error_code ignored; !std::filesystem::is_regular_file(attribute.path, ignored)) return true;
    if (!attribute.fault.empty() && !present(attribute.fault)) attribute.fault.clear();
    plan.fingerprint += context.fingerprint(attribute.path) + shm::full_name(attribute.field.metric);
    plan.maximum_period = std::min(plan.maximum_period, attribute.longest_gap / 2);
    return false;
  });
  const bool is_public = context.section.sampling.is_public;
  if (!is_public) judge_attributes(context, group, plan);
  plan.judges_its_files = true;
  if (group.attributes.empty()) return;
  if (!group.power_state.empty() && !present(group.power_state)) group.power_state.clear();
  const FileRules rules{
      .limit_bytes = 65536,
      .follow = group.files_come_and_go ? FileRules::Follow::errors : FileRules::Follow::descriptor};
  plan.probe = std::make_unique<AttributeProbe>(std::move(group), rules, is_public);
  context.plans.push_back(std::move(plan));
}

}  // namespace hwtap::engine
