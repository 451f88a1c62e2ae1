#include "consumers/render/report/latency_pictures.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/text.hpp"
#include "consumers/render/blame_text.hpp"
#include "consumers/render/quoting.hpp"
#include "consumers/render/report/html.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

using model::Histogram;

constexpr std::uint32_t kMostBars = 60;
constexpr std::uint32_t kFewestBuckets = 64;  // a doubling, so that the axis has distinct labels
constexpr std::size_t kMostLanes = 8;         // of causes, and again of events
constexpr std::int64_t kFinestGap = 150;  // a lane's spans are joined if less than this part of it parts them

std::string axis_html(std::int64_t first_ns, std::int64_t middle_ns, std::int64_t last_ns) {
  return "<div class=\"axis\">" + element("span", duration_text(first_ns)) +
         element("span", duration_text(middle_ns)) + element("span", duration_text(last_ns)) + "</div>";
}

std::uint64_t count_between(const Histogram& histogram, std::uint32_t first, std::uint32_t end) {
  std::uint64_t count = 0;
  for (std::uint32_t bucket = std::max(first, histogram.first_bucket);
       bucket < end && bucket - histogram.first_bucket < histogram.counts.size(); ++bucket)
    count += histogram.counts[bucket - histogram.first_bucket];
  return count;
}

// The spans of one cause, task or interrupt.
struct Lane {
  struct Span {
    std::int64_t begin_ns;
    std::int64_t end_ns;
    std::int64_t taken_ns;
  };

  std::string label;
  const char* css_class = "";
  std::vector<Span> spans;
  std::int64_t taken_ns = 0;
};

class Lanes {
 public:
  explicit Lanes(const model::WorstMark& mark) : begin_ns_(mark.begin_ns), end_ns_(mark.end_ns) {}

  // In the order of their begins.
  void add(const std::string& label, const char* css_class, std::int64_t begin_ns, std::int64_t end_ns) {
    begin_ns = std::max(begin_ns, begin_ns_);
    end_ns = std::min(end_ns, end_ns_);
    if (begin_ns >= end_ns) return;
    Lane& lane = lanes_.try_emplace(label, Lane{label, css_class}).first->second;
    if (lane.spans.empty() || begin_ns - lane.spans.back().end_ns > (end_ns_ - begin_ns_) / kFinestGap)
      lane.spans.push_back({begin_ns, begin_ns, 0});
    Lane::Span& last = lane.spans.back();
    const std::int64_t new_ns = std::max<std::int64_t>(end_ns - std::max(begin_ns, last.end_ns), 0);
    last.end_ns = std::max(last.end_ns, end_ns);
    last.taken_ns += new_ns;
    lane.taken_ns += new_ns;
  }

  // The longest first.
  std::string html(const char* heading) const {
    std::vector<const Lane*> lanes = mapped(lanes_, [](const auto& one) { return &one.second; });
    std::ranges::stable_sort(lanes, std::greater(), &Lane::taken_ns);
    std::string html = lanes.empty() ? "" : element("b", heading);
    for (std::size_t i = 0; i < std::min(lanes.size(), kMostLanes); ++i) html += lane_html(*lanes[i]);
    return lanes.size() <= kMostLanes
               ? html
               : html + element("b", fmt::format("and {} shorter ones", lanes.size() - kMostLanes));
  }

 private:
  std::string lane_html(const Lane& lane) const {
    const auto percent = [&](std::int64_t time_ns) {
      return 100 * static_cast<double>(time_ns) / static_cast<double>(end_ns_ - begin_ns_);
    };
    std::string html = element("span", lane.label + ", " + duration_text(lane.taken_ns)) +
                       fmt::format("<div class=\"lane {}\">", lane.css_class);
    for (const auto& [begin_ns, end_ns, taken_ns] : lane.spans) {
      const bool is_partial = taken_ns < (end_ns - begin_ns) / 10 * 9;
      html += fmt::format("<i{} style=\"left:{:.2f}%;width:{:.2f}%\"></i>",
                          is_partial ? " class=\"partial\"" : "", percent(begin_ns - begin_ns_),
                          percent(end_ns - begin_ns));
    }
    return html + "</div>\n";
  }

  std::int64_t begin_ns_;
  std::int64_t end_ns_;
  std::map<std::string, Lane> lanes_;
};

const char* css_class_of(model::Delay cause) {
  return cause == model::Delay::own_code ? "own" : cause == model::Delay::unexplained ? "idle" : "other";
}

}  // namespace

std::string histogram_html(const Histogram& calls, const Histogram& slow) {
  Histogram all = calls;
  all.add(slow);
  if (all.count == 0) return "";
  const auto buckets = std::max(static_cast<std::uint32_t>(all.counts.size()), kFewestBuckets);
  const std::uint32_t step = (buckets + kMostBars - 1) / kMostBars;
  const std::uint32_t bars = (buckets + 2 * step - 1) / (2 * step) * 2;
  const auto start_of = [&](std::uint32_t bar) { return all.first_bucket + bar * step; };
  const auto count_in = [&](const Histogram& one, std::uint32_t bar) {
    return count_between(one, start_of(bar), start_of(bar + 1));
  };
  const auto floor_of = [&](std::uint32_t bar) { return Histogram::floor_of(start_of(bar)); };
  std::uint64_t most = 2;
  for (std::uint32_t bar = 0; bar < bars; ++bar)
    most = std::max({most, count_in(calls, bar), count_in(slow, bar)});
  const auto height_of = [&](std::uint64_t count) {
    return 100 * std::log1p(static_cast<double>(count)) / std::log1p(static_cast<double>(most));
  };

  std::string html = fmt::format(
      "<div class=\"histogram\"><div class=\"counts\"><span>{}</span><span>0</span></div><div "
      "class=\"bars\">",
      most);
  for (std::uint32_t bar = 0; bar < bars; ++bar) {
    const std::uint64_t marked = count_in(slow, bar);
    const std::uint64_t count = std::max(count_in(calls, bar), marked);
    html += fmt::format(
        R"(<span title="{} from {} to {}"><i style="height:{:.1f}%"></i><i class="marked" style="height:{:.1f}%"></i></span>)",
        count, html_text(duration_text(floor_of(bar))), html_text(duration_text(floor_of(bar + 1))),
        height_of(count), height_of(marked));
  }
  return html + "</div>" + axis_html(floor_of(0), floor_of(bars / 2), floor_of(bars)) + "</div>\n" +
         element("p",
                 std::string("How many took each time, on logarithmic scales.") +
                     (slow.count == 0 ? "" : " Slow marks are red."),
                 "hint");
}

std::string timeline_html(const model::WorstMark& mark) {
  if (mark.pieces.empty()) {
    const auto text_of = [](const model::BlameShare& share) {
      return cause_text(share.what) + ", " + duration_text(share.time_ns);
    };
    return element(
        "p",
        "It has no timeline. By its thread's accounts: " + join(mapped(mark.causes, text_of), "; ") + '.',
        "hint");
  }
  Lanes causes(mark);
  for (const model::BlamePiece& piece : mark.pieces)
    causes.add(cause_text(piece.what), css_class_of(piece.what.cause), piece.begin_ns, piece.end_ns);
  Lanes cpus(mark);
  for (const model::Event& event : mark.events) {
    const std::string text = cpu_event_text(event, mark.tid);
    const bool is_own = event.kind == model::Event::Kind::task_ran && event.who.tid == mark.tid;
    if (!text.empty())
      cpus.add(fmt::format("CPU {}: {}", event.cpu, text),
               is_own                                   ? "own"
               : event.kind == model::Event::Kind::idle ? "idle"
                                                        : "other",
               event.begin_ns, event.end_ns);
  }
  const std::int64_t length_ns = mark.end_ns - mark.begin_ns;
  return "<div class=\"timeline\">" + causes.html("Whose time it was") + cpus.html("What its CPU did") +
         axis_html(0, length_ns / 2, length_ns) + "</div>";
}

}  // namespace hwtap::render
