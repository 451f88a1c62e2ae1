#include "engine/probe/attributes.hpp"

#include <algorithm>
#include <deque>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr std::size_t kLongestText = 100;

// The words are those of Xilinx's hwmon_sdm.
bool says_fault(std::string_view text) {
  return text == "1" || text == "Sensor Not Present" || text == "Data Not Available";
}

class Attributes : public Probe {
 public:
  Attributes(AttributeGroup group, FileRules rules, bool is_public) : name_(std::move(group.name)) {
    if (!group.power_state.empty()) power_state_ = &files_.emplace_back(group.power_state, rules);
    for (Attribute& attribute : group.attributes) {
      Item& item = items_.emplace_back(Item{.attribute = std::move(attribute)});
      // A file that is closed after the survey gives no value until the next survey has flagged it.
      FileRules own = rules;
      own.world_readable_only = !is_public && (item.attribute.field.metric.flags & shm::kPrivileged) == 0;
      item.file = &files_.emplace_back(item.attribute.path, own);
      if (!item.attribute.fault.empty()) item.fault = &files_.emplace_back(item.attribute.fault, rules);
    }
  }

  KeptFile* file(std::size_t index) noexcept override {
    return index < files_.size() && (index == 0 || !asleep()) ? &files_[index] : nullptr;
  }

  void declare_unread(MetricSink& sink) override {
    if (std::exchange(declared_, true)) return;
    std::vector<Field> fields;
    for (const Item& item : items_) {
      if (item.attribute.text_label.empty()) fields.push_back(item.attribute.field);
    }
    const std::vector<Cell> cells = sink.declare(name_, fields, MetricSink::Scope::mixed);
    auto next = cells.begin();
    for (Item& item : items_) {
      if (item.attribute.text_label.empty()) item.cell = *next++;
    }
  }

  void sample(MetricSink& sink) override {
    declare_unread(sink);
    if (asleep()) return sink.fail(Cause::asleep);
    for (Item& item : items_) {
      if (!item.attribute.text_label.empty()) follow_text(item, sink);
      if (item.cell) item.cell->set(reading_of(item));
    }
  }

 private:
  struct Item {
    Attribute attribute;
    const KeptFile* file = nullptr;
    const KeptFile* fault = nullptr;
    std::optional<Cell> cell;
    std::string text;
    std::int64_t last_ns = 0;
    std::int64_t suspended_ns = 0;
  };

  bool asleep() const noexcept { return power_state_ != nullptr && is_asleep(power_state_->text()); }

  // An info metric is a new one each time that its text changes.
  void follow_text(Item& item, MetricSink& sink) const {
    const std::string_view text = trim(item.file->text()).substr(0, kLongestText);
    if (text.empty() || text == item.text) return;
    item.text = text;
    Field field = item.attribute.field;
    field.metric.labels.push_back({item.attribute.text_label, item.text});
    item.cell = sink.declare(name_, {&field, 1}, MetricSink::Scope::mixed).front();
  }

  static Reading reading_of(Item& item) {
    const Attribute& attribute = item.attribute;
    if (item.file->cause() != Cause::ok) return {0, item.file->cause()};
    if (!attribute.text_label.empty()) return {1};
    if (item.fault != nullptr && says_fault(trim(item.fault->text()))) return {0, Cause::failed};
    const bool is_signed = (attribute.field.metric.flags & shm::kSigned) != 0;
    const Reading reading = attribute.decode ? attribute.decode(item.file->text())
                                             : parse_number(item.file->text(), {.is_signed = is_signed});
    return reading.ok() && lost_track(item) ? Reading{0, Cause::gap} : reading;
  }

  static bool lost_track(Item& item) noexcept {
    if (item.attribute.longest_gap == Duration::max()) return false;
    constexpr std::int64_t kShortestSuspendNs = 1'000'000'000;
    // BOOTTIME runs on while the machine is suspended, and MONOTONIC does not.
    const std::int64_t now = clock_ns(CLOCK_BOOTTIME);
    const std::int64_t suspended = now - monotonic_ns();
    const bool lost = item.last_ns != 0 && (now - item.last_ns > item.attribute.longest_gap.count() ||
                                            suspended - item.suspended_ns > kShortestSuspendNs);
    item.last_ns = now;
    item.suspended_ns = suspended;
    return lost;
  }

  std::string name_;
  std::deque<KeptFile> files_;
  const KeptFile* power_state_ = nullptr;
  std::vector<Item> items_;
  bool declared_ = false;
};

// Each file is judged alone, since drivers close some of a device's files and leave the rest open.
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
  plan.probe = std::make_unique<Attributes>(std::move(group), rules, is_public);
  context.plans.push_back(std::move(plan));
}

}  // namespace hwtap::engine
