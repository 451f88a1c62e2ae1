// What `ethtool -S` shows: each driver's own statistics. A read takes the kernel's network lock, and on many
// cards is a firmware command.
#include "engine/access/ethtool.hpp"

#include "engine/access/interfaces.hpp"
#include "engine/decode/names.hpp"
#include "engine/probe/discovery_context.hpp"
#include "engine/sources/network/driver_statistic.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

// The names are read again after this many samples or this long, whichever comes first, since the same number
// of statistics does not prove the same names.
constexpr int kSamplesBetweenNames = 16;
constexpr std::int64_t kNamesLastNs = 16'000'000'000;
constexpr int kAttempts = 3;

// Asking for statistics wakes a card, so its power state is read first.
Path power_state_of(const Root& root, const std::string& interface) {
  return root / "sys/class/net" / interface / "device/power/runtime_status";
}

class EthtoolProbe : public Probe {
 public:
  EthtoolProbe(std::string interface, unsigned index, const Root& root)
      : interface_(std::move(interface)), index_(index), root_(&root) {}

  KeptFile* file(std::size_t index) noexcept override {
    // The interface is inspected at the first read and not in the constructor, since every discovery makes a
    // probe and few are ever started.
    if (const Root* root = std::exchange(root_, nullptr)) {
      if (const Path path = power_state_of(*root, interface_); present(path)) power_state_.emplace(path);
      const Path driver = resolve(*root / "sys/class/net" / interface_ / "device/driver");
      wide_ = has_wide_statistics(driver.filename().native());
    }
    return index == 0 && power_state_ ? &*power_state_ : nullptr;
  }

  void sample(MetricSink& sink) override {
    if (power_state_ && is_asleep(power_state_->text())) return sink.fail(Cause::asleep);
    if (!ethtool_) ethtool_.emplace(interface_);
    std::span<const std::uint64_t> values;
    const std::int64_t now_ns = shm::coarse_ns();
    if (samples_ == kSamplesBetweenNames || now_ns - names_read_ns_ >= kNamesLastNs) samples_ = 0;
    if (samples_ == 0) names_read_ns_ = now_ns;
    int error = EAGAIN;
    for (int attempt = 0; attempt < kAttempts && error == EAGAIN; ++attempt) {
      error = attempt > 0 || samples_ == 0 ? learn_names(*ethtool_, sink) : 0;
      if (error == 0) error = ethtool_->values(values);
    }
    // By now the name may be another interface's.
    if (error == 0 && ethtool_->index() != index_) error = ENODEV;
    samples_ = error == 0 ? samples_ + 1 : 0;
    if (error != 0) return sink.fail(error == ENODEV ? Cause::gone : Cause::failed);
    for (std::size_t i = 0; i < cells_.size(); ++i) cells_.set(i, checked_statistic({values[i]}));
    if (std::exchange(renewed_, false)) cells_.renew_even_if_failed();
  }

 private:
  int learn_names(Ethtool& ethtool, MetricSink& sink) {
    std::vector<std::string> names;
    if (const int error = ethtool.names(names); error != 0 || names == names_) return error;
    // A card that has been set up anew may have restarted any of its counters.
    renewed_ |= !names_.empty();
    names_ = std::move(names);
    UniqueNames unique;
    std::vector<Field> fields;
    fields.reserve(names_.size());
    for (const std::string& name : names_) {
      const std::string plain = sanitized(trim(name));
      fields.push_back(driver_statistic("ethtool." + unique.next(plain), {{"device", interface_}},
                                        DeviceKind::interface, trim(name), measure_of_ethtool(plain),
                                        wide_ ? Wrap{} : kMayWrap32));
    }
    cells_ = sink.declare("ethtool." + interface_, fields, MetricSink::Scope::device);
    return 0;
  }

  std::string interface_;
  unsigned index_;
  const Root* root_;  // null once the interface has been inspected
  std::optional<KeptFile> power_state_;
  std::optional<Ethtool> ethtool_;
  std::vector<std::string> names_;
  Cells cells_;
  int samples_ = 0;  // since the names were read
  std::int64_t names_read_ns_ = 0;
  bool renewed_ = false;
  bool wide_ = false;
};

}  // namespace

void discover_ethtool(DiscoveryContext& context) {
  context.absence = "no interface that is awake and wanted has a driver with statistics";
  auto& interfaces = context.keep<std::shared_ptr<Interfaces>>();
  if (!interfaces) interfaces = std::make_shared<Interfaces>();
  // Each interface is asked only once whether it has statistics, and the answer is kept in the notes.
  const std::map<std::string, std::string> asked = std::exchange(context.notes, {});
  for (const auto& [name, index] : interfaces->list()) {
    const std::string identity = name + ' ' + std::to_string(index);
    if (!context.filter().wants({name})) continue;
    if (const auto known = asked.find(identity); known != asked.end()) {
      context.notes.insert(*known);
    } else if (std::uint32_t count = 0;
               !is_asleep(text_of(power_state_of(context.root, name))) && Ethtool(name).count(count) == 0) {
      context.notes[identity] = std::to_string(count);
    } else {
      continue;
    }
    if (context.notes[identity] == "0") continue;
    context.plans.push_back({.name = "ethtool." + name,
                             .fingerprint = identity,
                             .probe = std::make_unique<EthtoolProbe>(name, index, context.root),
                             .blocking = Blocking::in_sample,
                             .minimum_period = std::chrono::seconds(1),
                             // No value comes from a file, and any user may read the statistics.
                             .judges_its_files = true});
  }
}

}  // namespace hwtap::engine
