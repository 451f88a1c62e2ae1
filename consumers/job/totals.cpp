#include "consumers/job/totals.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/display/json.hpp"

namespace hwtap::job {
namespace {

using display::json_list;
using display::JsonObject;

constexpr std::size_t kMostThrottled = 100;

void add_metric(MetricTotals& totals, const Json& item, const std::string& host) {
  const Json& number = item.at(totals.metric.kind == shm::Kind::counter ? "delta" : "mean");
  totals.each.add(number, host);
  totals.is_exact &= number.is_number_unsigned() || number.is_null();
  if (number.is_number_unsigned()) totals.exact += number.get<std::uint64_t>();
  totals.rates.add(item.value("rate", Json()), host);
  totals.lows.add(item.value("min", Json()), host);
  totals.highs.add(item.value("max", Json()), host);
  for (const auto& [bit, share] : item.value("shares", std::map<std::string, double>()))
    totals.share_sums[bit] += share;
  totals.estimate |= item.value("estimate", false);
  if (item.at("status") != "ok" && totals.status != "saturated")
    totals.status = item.at("status") == "saturated" ? "saturated" : "partial";
}

}  // namespace

// A UUID is one device's, and the same GPU of each node is to be summed.
shm::Metric metric_from(const Json& item) {
  const std::string kind = item.value("kind", "gauge");
  shm::Metric metric{.name = item.at("name"),
                     .kind = kind == "counter" ? shm::Kind::counter
                             : kind == "bits"  ? shm::Kind::bits
                                               : shm::Kind::gauge,
                     .unit = item.value("unit", ""),
                     .flags = item.value<std::uint16_t>("flags", 0)};
  for (const auto& [key, value] : item.at("labels").get<std::map<std::string, std::string>>()) {
    if (key != "uuid" || !metric.name.starts_with("gpu."))
      metric.labels.push_back({key, unescaped_name(value)});
  }
  return metric;
}

void Spread::add(const Json& number, const std::string& where) {
  if (!number.is_number()) return;
  const double value = number;
  if (count == 0 || value < min) std::tie(min, min_at) = std::tie(value, where);
  if (count == 0 || value > max) std::tie(max, max_at) = std::tie(value, where);
  total += value;
  ++count;
}

std::string Spread::json() const {
  return count == 0 ? "null"
                    : JsonObject()
                          .number("total", total)
                          .number("min", min)
                          .number("mean", mean())
                          .number("max", max)
                          .text("min_at", min_at)
                          .text("max_at", max_at)
                          .done();
}

std::string MetricTotals::json() const {
  const bool is_counter = metric.kind == shm::Kind::counter;
  const std::string total = each.count == 0 ? "null"
                            : is_exact      ? fmt::format("{}", exact)
                                            : display::json_number(each.total);
  JsonObject object(metric);
  object.text("unit", metric.unit)
      .text("kind", shm::kind_name(metric.kind))
      .text("scope", is_jobs ? "job" : "node")
      .count("nodes", each.count);
  if (is_counter)
    object.raw("delta", total).number("rate", rates.count == 0 ? analysis::kNoNumber : rates.total);
  object.raw("total", total)
      .number("min", is_counter ? each.min : lows.min)
      .number("mean", each.mean())
      .number("max", is_counter ? each.max : highs.max);
  object.text("min_at", is_counter ? each.min_at : lows.min_at)
      .text("max_at", is_counter ? each.max_at : highs.max_at);
  if (metric.kind == shm::Kind::bits) {
    JsonObject shares;
    for (const auto& [bit, sum] : share_sums) shares.number(bit, sum / static_cast<double>(each.count));
    object.raw("shares", shares.done());
  }
  return object.text("status", each.count == 0 ? "unavailable" : status)
      .flag("estimate", estimate)
      .count("flags", metric.flags)
      .done();
}

void ScopeTotals::add(Json& scope, const std::string& host, bool has_ranks) {
  for (Json& item : scope.at("metrics")) {
    const shm::Metric metric = metric_from(item);
    const bool is_jobs =
        has_ranks && (!shm::label_of(metric, "gpu").empty() || !shm::label_of(metric, "cpu").empty());
    item["scope"] = is_jobs ? "job" : "node";
    const auto [place, is_new] = places.try_emplace(
        shm::full_name(metric) + shm::kind_name(metric.kind) + metric.unit, metrics.size());
    if (is_new) metrics.push_back({metric, is_jobs});
    add_metric(metrics[place->second], item, host);
  }
  const Json& energy = scope.at("energy");
  joules.add(energy.at("joules"), host);
  energy_is_estimate |= energy.at("estimate") == true || !energy.at("missing").empty();
  for (const Json& part : energy.at("includes")) {
    const shm::Metric metric = metric_from(part);
    energy_parts.try_emplace(shm::full_name(metric), metric, 0).first->second.second +=
        part.at("joules").get<double>();
  }
  for (Json gpu : scope.at("throttling")) {
    const bool had_any =
        std::any_of(gpu["shares"].begin(), gpu["shares"].end(), [](const Json& share) { return share > 0; });
    gpu["host"] = host;
    if (had_any && throttling.size() < kMostThrottled) throttling.push_back(gpu.dump(-1, ' ', true));
  }
}

std::string ScopeTotals::members_json() const {
  const auto part_json = [](const auto& part) {
    return JsonObject(part.second.first).number("joules", part.second.second).done();
  };
  const std::string energy = JsonObject()
                                 .number("joules", joules.count == 0 ? analysis::kNoNumber : joules.total)
                                 .flag("estimate", energy_is_estimate)
                                 .count("nodes", joules.count)
                                 .raw("each_node", joules.json())
                                 .raw("includes", json_list(energy_parts, part_json))
                                 .done();
  return fmt::format(R"("mpi_seconds":{},"energy":{},"throttling":{},"metrics":{})", mpi_seconds.json(),
                     energy, json_list(throttling, std::identity()),
                     json_list(metrics, [](const MetricTotals& one) { return one.json(); }));
}

}  // namespace hwtap::job
