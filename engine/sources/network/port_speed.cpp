#include "engine/sources/network/port_speed.hpp"

#include <algorithm>

namespace hwtap::engine {
namespace {

// Up to four bonded ports show as one, with one port's speed. And traffic between processes of one node
// turns round inside the adapter, as fast as PCIe allows, however slow the link.
double most_bytes_per_second(std::uint64_t link_speed) {
  constexpr double kMostBondedPorts = 4;
  constexpr double kPcieBytesPerSecond = 64e9;  // 16 lanes of generation 5
  return std::max(kMostBondedPorts * static_cast<double>(link_speed), kPcieBytesPerSecond);
}

// Passes everything on, and keeps the fields that are declared. They are one port's, and restart together.
class FieldKeeper : public MetricSink {
 public:
  FieldKeeper(MetricSink& sink, std::vector<Field>& kept) : sink_(sink), kept_(kept) {}

  std::vector<Cell> declare(const std::string& group, std::span<const Field> fields, Scope) override {
    kept_.insert(kept_.end(), fields.begin(), fields.end());
    return sink_.declare(group, fields, Scope::device);
  }
  void fail(Cause cause) noexcept override { sink_.fail(cause); }
  bool held_a_counter() const noexcept override { return sink_.held_a_counter(); }

 private:
  MetricSink& sink_;
  std::vector<Field>& kept_;
};

// Declares a probe's fields again, with a new bound, each time that the link has become faster.
class BoundedBySpeed : public Probe {
 public:
  BoundedBySpeed(std::unique_ptr<Probe> files, std::string group, std::shared_ptr<const PortSpeed> speed)
      : files_(std::move(files)), group_(std::move(group)), speed_(std::move(speed)) {}

  KeptFile* file(std::size_t index) noexcept override { return files_->file(index); }
  void warm() const noexcept override { files_->warm(); }
  std::string problem() const override { return files_->problem(); }

  void declare_unread(MetricSink& sink) override {
    FieldKeeper keeper(sink, fields_);
    files_->declare_unread(keeper);
  }

  void sample(MetricSink& sink) override {
    FieldKeeper keeper(sink, fields_);
    files_->sample(keeper);
    const std::uint64_t speed = speed_->fastest();
    if (speed == std::exchange(declared_speed_, speed)) return;
    // The fastest of the plain counts go up once for each word sent or waited for.
    constexpr double kWordBytes = 4;
    std::vector<Field> bounded = fields_;
    for (Field& field : bounded) {
      // A counter that came with a bound has a tighter one.
      if (field.wrap.most_per_second > 0) continue;
      field.wrap.most_per_second =
          most_bytes_per_second(speed) / (field.metric.unit.empty() ? kWordBytes : 1);
    }
    sink.declare(group_, bounded, MetricSink::Scope::device);
  }

 private:
  std::unique_ptr<Probe> files_;
  std::string group_;
  std::shared_ptr<const PortSpeed> speed_;
  std::vector<Field> fields_;
  std::uint64_t declared_speed_ = 0;
};

}  // namespace

void plan_port_attributes(DiscoveryContext& context, AttributeGroup group,
                          std::shared_ptr<const PortSpeed> speed) {
  const std::size_t planned = context.plans.size();
  plan_attributes(context, std::move(group));
  if (context.plans.size() == planned) return;
  Plan& plan = context.plans.back();
  plan.probe = std::make_unique<BoundedBySpeed>(std::move(plan.probe), plan.name, std::move(speed));
}

}  // namespace hwtap::engine
