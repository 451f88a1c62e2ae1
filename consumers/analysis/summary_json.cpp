#include "base/cpu_text.hpp"
#include "consumers/analysis/output.hpp"
#include "consumers/analysis/privilege.hpp"
#include "consumers/display/json.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

using display::json_list;
using display::json_text;
using display::JsonObject;

std::string shares_json(const Figures& figures) {
  JsonObject shares;
  for (std::size_t bit = 0; bit < figures.shares.size(); ++bit) {
    const bool named = bit < figures.metric->bit_names.size() && !figures.metric->bit_names[bit].empty();
    if (named || figures.shares[bit] > 0)
      shares.number(display::bit_name(*figures.metric, bit), figures.shares[bit]);
  }
  return shares.done();
}

std::string figures_json(const Figures& figures) {
  constexpr std::array kStatuses{"ok", "partial", "saturated", "unavailable"};
  if (!figures.shown) return "";
  const shm::Metric& metric = *figures.metric;
  JsonObject object(metric);
  object.text("unit", metric.unit).text("kind", shm::kind_name(metric.kind));
  if (metric.kind != shm::Kind::counter) {
    object.number("min", figures.min).number("mean", figures.mean).number("max", figures.max);
  } else if (figures.raw_delta) {
    object.raw("delta", display::exact(metric, {figures.delta, *figures.raw_delta}))
        .number("rate", figures.rate);
  } else {
    object.number("delta", figures.delta).number("rate", figures.rate);
  }
  if (metric.divisor != shm::kNoDivisor) object.number("ratio", figures.ratio);
  if (metric.kind == shm::Kind::bits) object.raw("shares", shares_json(figures));
  if (metric.kind == shm::Kind::gauge && metric.unit == "watts") object.number("joules", figures.within);
  object.text("status", kStatuses.at(static_cast<std::size_t>(figures.status)));
  object.flag("estimate", figures.estimate && figures.known())
      .number("seconds", figures.seconds)
      .count("period_ns", figures.period_ns);
  return object.count("flags", metric.flags).done();
}

std::string energy_json(const Energy& energy) {
  return JsonObject()
      .number("joules", energy.joules)
      .flag("estimate", energy.estimate)
      .raw("includes", json_list(energy.parts,
                                 [](const Energy::Part& part) {
                                   return JsonObject(*part.metric).number("joules", part.joules).done();
                                 }))
      .raw("missing",
           json_list(energy.left_out, [](const shm::Metric* metric) { return JsonObject(*metric).done(); }))
      .done();
}

JsonObject& add_scope(JsonObject& object, const Scope& scope) {
  const auto throttling = [](const Figures& one) {
    if (!is_throttle_reasons(*one.metric) || !one.known()) return std::string();
    return JsonObject(*one.metric).raw("shares", shares_json(one)).flag("estimate", one.estimate).done();
  };
  return object.raw("metrics", json_list(scope.metrics, figures_json))
      .raw("energy", energy_json(scope.energy))
      .raw("throttling", json_list(scope.metrics, throttling));
}

std::string region_json(const Region& region) {
  JsonObject object;
  object.text("name", region.path.back()).raw("path", json_list(region.path, json_text));
  object.count("calls", region.calls).count("unfinished", region.unfinished);
  object.number("seconds", region.seconds)
      .number("wall_seconds", region.wall_seconds)
      .flag("estimate", region.estimate);
  return add_scope(object, region).done();
}

std::string contrast_json(const Contrast& contrast) {
  const auto difference = [](const Contrast::Difference& one) {
    return JsonObject(*one.metric)
        .text("unit", one.metric->unit)
        .text("kind", shm::kind_name(one.metric->kind))
        .number("marked", one.marked)
        .number("ordinary", one.ordinary)
        .number("score", one.score)
        .flag("on_marked_cpu", one.on_marked_cpu)
        .number("resolution_seconds", one.resolution_seconds)
        .done();
  };
  return JsonObject()
      .text("name", contrast.name)
      .count("count", contrast.count)
      .count("too_late", contrast.too_late)
      .number("mean_seconds", contrast.mean_seconds)
      .number("resolution_seconds", contrast.resolution_seconds)
      .flag("comparable", contrast.comparable)
      .raw("differences", json_list(contrast.differences, difference))
      .done();
}

std::string rank_json(const Rank& rank, const Summary& summary) {
  const auto times_in = [&](const Region& region) {
    const auto times = region.by_process.find(rank.pid);
    if (times == region.by_process.end()) return std::string();
    return JsonObject()
        .raw("path", json_list(region.path, json_text))
        .number("seconds", times->second.seconds)
        .number("mpi_seconds", times->second.mpi_seconds)
        .done();
  };
  return JsonObject()
      .count("rank", rank.rank)
      .text("host", summary.start.host)
      .count("pid", rank.pid)
      .number("seconds", seconds_of(rank.time_ns))
      .number("mpi_seconds", seconds_of(rank.mpi_ns))
      .count("mpi_calls", rank.calls)
      .text("cpus", cpu_list_text(rank.cpus))
      .raw("gpus", json_list(rank.gpus, json_text))
      .raw("regions", json_list(summary.regions, times_in))
      .done();
}

}  // namespace

std::string finding_json(const Finding& finding) {
  return JsonObject()
      .text("kind", finding.kind)
      .text("device", finding.device)
      .text("text", finding.text)
      .done();
}

std::string summary_json(const Summary& summary) {
  const auto gap_json = [&](const Gap& gap) {
    return JsonObject()
        .number("begin", seconds_of(gap.begin_ns - summary.start.time_ns))
        .number("end", seconds_of(gap.end_ns - summary.start.time_ns))
        .flag("restarted", gap.restarted)
        .done();
  };
  JsonObject object;
  object.number("seconds", summary.wall_seconds).text("host", summary.start.host);
  object.raw("command", json_list(summary.start.command, json_text));
  object.number("time", seconds_of(summary.start.time_ns + summary.wall_offset_ns));
  object.number("exit_status", summary.end.status ? *summary.end.status : kNoNumber);
  object.number("cpu_seconds", summary.end.cpu_ns ? seconds_of(*summary.end.cpu_ns) : kNoNumber);
  object.raw("findings", json_list(summary.findings, finding_json));
  object.raw("not_checked", json_list(summary.not_checked, finding_json));
  add_scope(object, summary);
  object.raw("regions", json_list(summary.regions, region_json))
      .raw("marks", json_list(summary.contrasts, contrast_json));
  object.raw("gaps", json_list(summary.gaps, gap_json))
      .raw("notes", json_list(caveats_of(summary), json_text));
  if (has_privileged_values(summary)) object.flag("privileged", true);
  if (!summary.ranks.empty())
    object.raw("ranks", json_list(summary.ranks, [&](const Rank& rank) { return rank_json(rank, summary); }));
  return object.count("missed_samples", summary.missed_samples)
             .count("lost_marks", summary.lost_marks)
             .done() +
         '\n';
}

}  // namespace hwtap::analysis
