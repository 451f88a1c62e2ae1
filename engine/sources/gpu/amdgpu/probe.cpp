// The main probe of an AMD GPU. It reads nothing while the GPU sleeps, and otherwise each of its binary
// tables once. A GPU with no table has its text files read instead.
#include <fmt/format.h>

#include <deque>
#include <optional>
#include <utility>

#include "engine/sources/gpu/amdgpu/sensors.hpp"
#include "engine/sources/gpu/amdgpu/tables.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine::amdgpu {
namespace {

// The driver gives less than a page. Tools that save sysfs pad a file with zeros to a whole one, of any size.
constexpr FileRules kTableRules{.limit_bytes = 65536,
                                .follow = FileRules::Follow::descriptor,
                                .pieces = FileRules::Pieces::one,
                                .binary = true};

class CardProbe : public Probe {
 public:
  explicit CardProbe(const Card& card) : card_(card), tables_(card) {
    if (!card.power_state.empty()) files_.emplace_back(card.power_state);
    first_table_ = files_.size();
    if (card.table.empty()) return;
    files_.emplace_back(card.table, kTableRules);
    for (const auto& [xcp, path] : card.partition_tables) files_.emplace_back(path, kTableRules);
    contents_.resize(files_.size() - first_table_);
  }

  KeptFile* file(std::size_t index) noexcept override {
    if (index >= files_.size() || (index >= first_table_ && asleep())) return nullptr;
    // xcp_metrics does not check for a reset, as gpu_metrics does.
    return index > first_table_ && files_[first_table_].cause() != Cause::ok ? nullptr : &files_[index];
  }

  // Gives a GPU that has yet to yield a table some metrics, which then say why it has not.
  void declare_unread(MetricSink& sink) override {
    if (std::exchange(declared_, true)) return;
    std::vector<Field> fields{{{.name = "amdgpu.average_gfx_activity",
                                .labels = card_.identity.labels(),
                                .unit = "percent",
                                .help = "Share of time busy",
                                .device = GpuIdentity::device()}}};
    const PortableMetrics portable(card_, {}, fields);  // appends gpu.*
    sink.declare(card_.group(), fields, MetricSink::Scope::device);
  }

  void sample(MetricSink& sink) override {
    cause_ = asleep() ? Cause::asleep : read_tables(sink);
    has_table_ |= cause_ == Cause::ok;
    if (cause_ == Cause::ok) return sensors_.reset();
    if (!has_table_ && (cause_ == Cause::unsupported || cause_ == Cause::empty)) {
      declared_ = true;
      if (!sensors_) sensors_.emplace(card_, sink);
      return sensors_->publish(monotonic_ns());
    }
    if (!has_table_) declare_unread(sink);
    tables_.forget();
    sink.fail(cause_);
  }

  std::string problem() const override {
    if (!is_damage(cause_)) return "";
    return fmt::format("{} (revision {}.{}): {}", quote(card_.table.native()), tables_.revision().major,
                       tables_.revision().minor, shm::explain(cause_));
  }

 private:
  bool asleep() const noexcept { return first_table_ > 0 && is_asleep(files_.front().text()); }

  Cause read_tables(MetricSink& sink) {
    if (contents_.empty()) return Cause::unsupported;
    for (std::size_t i = 0; i < contents_.size(); ++i) {
      const KeptFile& table = files_[first_table_ + i];
      const bool only_padding =
          table.cause() == Cause::ok && table.text().find_first_not_of('\0') == std::string_view::npos;
      contents_[i] = {table.text(), only_padding ? Cause::empty : cause_of(table)};
    }
    return tables_.publish(contents_, sink);
  }

  Card card_;
  std::deque<KeptFile> files_;
  std::size_t first_table_ = 0;
  std::vector<Tables::Content> contents_;
  Tables tables_;
  std::optional<Sensors> sensors_;
  Cause cause_ = Cause::ok;
  bool declared_ = false;
  bool has_table_ = false;
};

}  // namespace

std::unique_ptr<Probe> make_probe(const Card& card) { return std::make_unique<CardProbe>(card); }

}  // namespace hwtap::engine::amdgpu
