// NVIDIA's management library, loaded at run time. It only reads. Any call may hang, and any thread may make
// one.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace hwtap::engine {

class Nvml {
 public:
  using Device = struct Opaque*;

  // NVML's own numbers. There are others.
  enum class Status : int {
    ok = 0,
    uninitialized = 1,
    invalid_argument = 2,
    not_supported = 3,
    no_permission = 4,
    driver_not_loaded = 9,
    function_not_found = 13,
    lost = 15,
    reset_required = 16,
    version_mismatch = 18,
    version_unsupported = 25,
    deprecated = 26,
  };

  enum class Query {
    sm_clock,
    memory_clock,
    sm_clock_max,  // in megahertz
    link_gen,
    link_width,
    link_gen_max,
    link_width_max,
    throttle_reasons,
    power_usage,
    power_limit,
    power_limit_default,  // in milliwatts
    energy,               // in millijoules
    temperature,
    fan_speed,
    utilization,
    memory_utilization,
    memory_used,
    memory_total,
    ecc_corrected,
    ecc_uncorrected,
  };

  // nvmlFieldValue_t
  struct FieldValue {
    std::uint32_t id;
    std::uint32_t scope;
    std::int64_t timestamp_us;
    std::int64_t latency_us;
    int type;
    Status status;
    std::uint64_t value;  // a union

    std::uint64_t number() const noexcept;
    bool is_32_bits() const noexcept { return type == 1; }
  };
  static_assert(sizeof(FieldValue) == 40);

  struct About {
    std::string pci;
    std::string uuid;
    std::string name;
  };

  // Throws std::runtime_error, with the cause and the remedy.
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  Status count(unsigned& devices) const noexcept;
  Status open(unsigned index, Device& device, About& about) const;
  Status read(Device device, Query query, std::uint64_t& value) const noexcept;

  // Gives each value a status, whatever becomes of the call.
  void read(Device device, std::span<FieldValue> values) const noexcept;

  std::string explain(Status status) const;

 private:
  enum class Function : std::size_t;
  static constexpr std::size_t kFunctions = 26;

  template <class... Arguments>
  Status call(Function function, Arguments... arguments) const noexcept;

  void* library_;
  std::array<void*, kFunctions> functions_{};
};

}  // namespace hwtap::engine
