// RDMA ports in sysfs. On mlx5 each file is a firmware command, so a group is no snapshot of one instant.
#include "engine/decode/names.hpp"
#include "engine/decode/statistics.hpp"
#include "engine/sources/attributes.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

struct Standard {
  std::string_view name;
  int bits;  // 0 for 32 or 64
  const char* help;
  std::uint16_t flags = shm::kDisturbance;
};

constexpr auto kStandard = std::to_array<Standard>({
    {"port_xmit_data", 0, "Bytes sent", shm::kHeadline},
    {"port_rcv_data", 0, "Bytes received", shm::kHeadline},
    {"port_xmit_packets", 0, "Packets sent", 0},
    {"port_rcv_packets", 0, "Packets received", 0},
    {"port_xmit_wait", 32, "Ticks with data to send and no credit for it"},
    {"symbol_error", 16, "Minor errors on a lane"},
    {"port_rcv_errors", 16, "Bad packets received"},
    {"port_rcv_remote_physical_errors", 16, "Packets received that were marked bad on their way"},
    {"port_rcv_switch_relay_errors", 16, "Packets that could not be forwarded"},
    {"port_xmit_discards", 16, "Packets dropped because the port was down or congested"},
    {"VL15_dropped", 16, "Management packets dropped"},
    {"link_error_recovery", 8, "Times that the link recovered from errors"},
    {"link_downed", 8, "Times that the link failed to recover"},
    {"port_xmit_constraint_errors", 8, "Packets that a partition rule kept from being sent"},
    {"port_rcv_constraint_errors", 8, "Packets that a partition rule refused"},
    {"local_link_integrity_errors", 4, "Times that physical errors passed their threshold"},
    {"excessive_buffer_overrun_errors", 4, "Times that buffer overruns went on too long"},
});

// A narrow counter stops at all ones. One of unknown width is taken as 32 bits until it shows more.
auto stopping_at(int bits) {
  return [ceiling = UINT64_MAX >> (64 - bits)](std::string_view text) mutable {
    Reading reading = parse_number(text);
    if (reading.raw > ceiling) ceiling = UINT64_MAX;
    if (reading.raw == ceiling) reading.cause = Cause::saturated;
    return reading;
  };
}

Attribute counter(const Path& file, const std::string& name, const shm::Labels& labels) {
  // Fabric tools clear these from afar, and none of them wraps.
  Attribute attribute{file,
                      {{.name = "infiniband." + name,
                        .labels = labels,
                        .kind = Kind::counter,
                        .help = "The port's counter " + name},
                       {Wrap::Rule::never}}};
  // In four-byte words, whatever the link's width.
  if (name.starts_with("port_xmit_data") || name.starts_with("port_rcv_data")) {
    attribute.field.metric.unit = "bytes";
    attribute.field.metric.scale = 4;
  }
  return attribute;
}

void add_standard(AttributeGroup& group, const Path& port, const shm::Labels& labels, UniqueNames& names) {
  const bool wide = present(port / "counters/unicast_rcv_packets");
  std::set<Path> used;
  for (const Path& file : list(port / "counters", "*")) {
    const std::string name = file.filename();
    Attribute attribute = counter(file, names.next(sanitized(name)), labels);
    if (const Standard* known = std::ranges::find(kStandard, name, &Standard::name);
        known != kStandard.end()) {
      attribute.field.metric.help = known->help;
      attribute.field.metric.flags = known->flags;
      const Path extended = port / "counters_ext" / (name + "_64");
      if (known->bits == 0 && !wide && present(extended)) {
        attribute.path = *used.insert(extended).first;
      } else if (known->bits != 0 || !wide) {
        attribute.decode = stopping_at(known->bits == 0 ? 32 : known->bits);
      }
    }
    group.attributes.push_back(std::move(attribute));
  }
  for (const Path& file : list(port / "counters_ext", "*")) {
    if (!used.contains(file))
      group.attributes.push_back(counter(file, names.next(sanitized(file.filename().native())), labels));
  }
}

// mlx5 keeps these in 32 bits of firmware, and does not widen them.
bool is_queue_counter(const std::string& name) {
  return name.starts_with("req_") || name.starts_with("resp_") || name.starts_with("roce_") ||
         name.starts_with("out_of_") || name.ends_with("_err") || name.ends_with("_requests");
}

void add_drivers_own(AttributeGroup& group, const Path& directory, const shm::Labels& labels,
                     UniqueNames& names) {
  for (const Path& file : list(directory / "hw_counters", "*")) {
    const std::string name = file.filename();
    if (name == "lifespan") continue;  // a setting
    const bool level = is_level(name) && !mentions(name, {"_err"});
    const bool trouble =
        !level && mentions(name, {"err", "out_of_", "retrans", "timeout", "cnp", "ecn_marked", "drop"});
    group.attributes.push_back({file,
                                {{.name = "infiniband." + names.next(sanitized(name)),
                                  .labels = labels,
                                  .kind = level ? Kind::gauge : Kind::counter,
                                  .unit = counts_bytes(name) ? "bytes" : "",
                                  .flags = trouble ? shm::kDisturbance : shm::kNoFlags,
                                  .help = "The driver's statistic " + name},
                                 is_queue_counter(name) ? kMayWrap32 : Wrap{Wrap::Rule::never}}});
  }
}

// "4: ACTIVE"
Reading state_number(std::string_view text) { return parse_number(text.substr(0, text.find(':'))); }

// "2.5 Gb/sec (1X SDR)"
Reading bytes_each_second(std::string_view text) {
  const Reading bits = parse_number(take_word(text), {.decimals = 9});
  return take_word(text) == "Gb/sec" ? Reading{bits.raw / 8, bits.cause} : Reading{0, Cause::garbled};
}

void plan_port(Survey& survey, const std::string& device, const Path& port, const Path& power_state) {
  const shm::Labels labels{{"device", device}, {"port", port.filename()}};
  const std::string name = "infiniband." + device + '.' + port.filename().native();
  UniqueNames names;
  const auto gauge = [&](const std::string& file, const char* unit, const char* help,
                         Reading (*decode)(std::string_view)) {
    return Attribute{
        port / file,
        {{.name = "infiniband." + names.next(file), .labels = labels, .unit = unit, .help = help}},
        decode};
  };
  AttributeGroup standard{.name = name, .minimum_period = 1s, .power_state = power_state};
  AttributeGroup own = standard;
  own.name += ".hw";
  standard.attributes = {
      gauge("state", "", "1 down, 2 initializing, 3 armed, 4 active", state_number),
      gauge("phys_state", "", "2 polling, 3 disabled, 4 training, 5 link up, 6 recovering", state_number),
      gauge("rate", "bytes_per_second", "The link's speed, each way", bytes_each_second)};
  add_standard(standard, port, labels, names);
  add_drivers_own(own, port, labels, names);
  plan_attributes(survey, std::move(standard));
  plan_attributes(survey, std::move(own));
}

}  // namespace

void discover_infiniband(Survey& survey) {
  for (const Path& directory : survey.look_in("sys/class/infiniband", "*")) {
    const std::string device = directory.filename();
    if (!survey.filter().wants({device})) continue;
    const Path power_state = directory / "device/power/runtime_status";
    for (const Path& port : list(directory / "ports", "*")) plan_port(survey, device, port, power_state);
    AttributeGroup whole{
        .name = "infiniband." + device + ".hw", .minimum_period = 1s, .power_state = power_state};
    UniqueNames names;
    add_drivers_own(whole, directory, {{"device", device}}, names);
    plan_attributes(survey, std::move(whole));
  }
}

}  // namespace hwtap::engine
