// What a Xilinx card's two probes share: their metrics depend on the xclbin that the card has loaded.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/decode/xrt.hpp"
#include "engine/sources/xrt/card.hpp"

namespace hwtap::engine::xrt {

// The probe's files are read between two readings of the UUID, so that no sample mixes two xclbins.
class BitstreamProbe : public Probe {
 public:
  enum class Groups { left_out, read };

  BitstreamProbe(Card card, Groups groups);

  KeptFile* file(std::size_t index) noexcept final;
  void sample(MetricSink& sink) final;
  std::string problem() const final;

 protected:
  // Adds a file to those that each sample reads. Returns null for an empty path.
  const KeptFile* keep(const Path& path, FileRules::Pieces pieces = FileRules::Pieces::any,
                       bool binary = false);

  // Declares and writes the probe's metrics. `reloaded` says that the xclbin or its banks have changed since
  // the last call, and `follows` that no sample has failed since.
  virtual void publish(MetricSink& sink, bool reloaded, bool follows) = 0;

  const Card& card() const noexcept { return card_; }
  std::string_view uuids() const noexcept { return uuids_; }

  // While the topology is damaged, these are the last good ones.
  const std::vector<Bank>& banks() const noexcept { return banks_; }
  const std::vector<Bank>& groups() const noexcept { return groups_; }

  Field field(const char* name, const char* unit, double scale, const char* help) const;
  Field bank_field(const Bank& bank, const char* name, const char* unit, double scale,
                   const char* help) const;

  static std::string_view text(const KeptFile* file) noexcept { return file == nullptr ? "" : file->text(); }
  static Cause cause(const KeptFile* file) noexcept {
    return file == nullptr ? Cause::unsupported : file->cause();
  }

 private:
  Cause decode_topology();

  Card card_;
  std::deque<KeptFile> files_;
  const KeptFile* offline_;
  const KeptFile* uuid_before_;
  const KeptFile* topology_file_;
  const KeptFile* groups_file_;
  std::optional<KeptFile> uuid_after_;
  std::string uuids_;
  std::string topology_;
  std::string group_topology_;
  std::vector<Bank> banks_;
  std::vector<Bank> groups_;
  const Path* damaged_ = &card_.topology;
  Cause cause_ = Cause::too_soon;
};

}  // namespace hwtap::engine::xrt
