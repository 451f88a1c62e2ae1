// /proc/pressure: the time that some tasks, or all, were stalled on each resource. A row reads
// "some avg10=0.00 avg60=0.00 avg300=0.00 total=0".
#include <algorithm>

#include "engine/decode/table_text.hpp"
#include "engine/probe/discovery_context.hpp"
#include "engine/probe/kernel_limits.hpp"

namespace hwtap::engine {
namespace {

constexpr std::array<std::string_view, 2> kShares{"some", "full"};
constexpr std::array<std::string_view, 4> kItems{"avg10", "avg60", "avg300", "total"};

Role role_of_stall(std::string_view resource) {
  if (resource == "cpu") return Role::stall_on_cpu;
  if (resource == "memory") return Role::stall_on_memory;
  return resource == "io" ? Role::stall_on_io : Role::none;
}

Field field_of(const std::string& resource, std::string_view share, std::string_view item) {
  const std::string who = share == "some" ? "at least one task was" : "all busy tasks were";
  shm::Metric metric{.name = "pressure." + std::string(item),
                     .labels = {{"resource", resource}, {"kind", std::string(share)}}};
  if (item == "total") {
    metric.kind = Kind::counter;
    metric.unit = "seconds";
    metric.scale = 1e-6;
    metric.flags = share == "some" ? shm::kHeadline | shm::kDisturbance : shm::kDisturbance;
    metric.help = "Time that " + who + " stalled";
    if (share == "some") metric.role = role_of_stall(resource);
  } else {
    metric.unit = "percent";
    metric.scale = 0.01;
    metric.help = "Share of about the last " + std::string(item.substr(3)) + " s that " + who + " stalled";
  }
  if (item == "total") return {metric, Wrap{}.at_most(1), kKernelSeconds};
  return {metric, {}, ValueRange{0, 100}};
}

// The text of a row's total, or nothing if the row was cut before it.
std::string_view total_in(std::string_view line) {
  const std::size_t start = line.rfind("total=");
  return start == std::string_view::npos ? "" : line.substr(start);
}

class Pressure : public Probe {
 public:
  explicit Pressure(const std::vector<Path>& paths) {
    for (const Path& path : paths)
      resources_.push_back({KeptFile(path, {.pieces = FileRules::Pieces::record}), path.filename()});
  }

  KeptFile* file(std::size_t index) noexcept override {
    return index < resources_.size() ? &resources_[index].file : nullptr;
  }

  void sample(MetricSink& sink) override {
    for (Resource& resource : resources_) {
      const Cause cause = resource.file.cause() == Cause::ok ? Cause::garbled : resource.file.cause();
      for (const Cells& row : resource.rows) row.fail_all(cause);
      std::string_view text = resource.file.text();
      // In a file that has ended in a newline, a last word with nothing after it may have lost digits.
      resource.expects_newline |= text.ends_with('\n');
      while (resource.expects_newline && !text.empty() && !is_blank(text.back())) text.remove_suffix(1);
      while (!text.empty()) read_row(resource, take_line(text), sink);
    }
  }

 private:
  struct Resource {
    KeptFile file;
    std::string name;
    // Each row is declared when it is first seen, since irq has no "some", and an old kernel's cpu no "full".
    std::array<Cells, kShares.size()> rows;
    bool expects_newline = false;
  };

  static void read_row(Resource& resource, std::string_view line, MetricSink& sink) {
    const auto* share = std::ranges::find(kShares, take_word(line));
    if (share == kShares.end()) return;
    Cells& cells = resource.rows.at(share - kShares.begin());
    if (cells.empty()) {
      std::vector<Field> fields;
      fields.reserve(kItems.size());
      for (const std::string_view item : kItems) fields.push_back(field_of(resource.name, *share, item));
      cells = sink.declare("pressure." + resource.name + '.' + std::string(*share), fields,
                           MetricSink::Scope::mixed);
    }
    if (const bool is_repeat = cells.reading(kItems.size() - 1).ok();
        is_repeat && !repeat_replaces_earlier(total_in(line)))
      return;
    for (std::string_view word; !(word = take_word(line)).empty();) {
      const std::size_t equals = word.find('=');
      // A word with no = may be the start of the next row, run into this one.
      if (equals == std::string_view::npos) return;
      const auto* item = std::ranges::find(kItems, word.substr(0, equals));
      if (item == kItems.end()) continue;
      const Reading reading = parse_number(word.substr(equals + 1), {.decimals = *item == "total" ? 0 : 2});
      cells.set(item - kItems.begin(), reading);
      if (reading.cause == Cause::garbled && word.ends_with("full")) return;
    }
  }

  std::vector<Resource> resources_;
};

}  // namespace

void discover_pressure(DiscoveryContext& context) {
  std::vector<Path> paths = context.look_in("proc/pressure", "*");
  std::erase_if(paths, [&](const Path& path) { return !context.filter().wants({path.filename()}); });
  if (paths.empty()) return;
  context.plans.push_back({.name = "pressure",
                           .probe = std::make_unique<Pressure>(paths),
                           .blocking = Blocking::never,
                           .minimum_period = std::chrono::milliseconds(10)});
}

}  // namespace hwtap::engine
