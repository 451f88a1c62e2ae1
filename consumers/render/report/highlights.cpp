#include "consumers/render/report/highlights.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "consumers/render/report/latency.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kChartedRegions = 24;
constexpr std::size_t kNamedRegions = 5;  // how many of the uncharted regions are named
constexpr std::size_t kMostRankings = 64;

// Inserts `one`, and keeps only the `most` longest items, the longest first.
template <class Ranked>
void insert_ranked(std::vector<Ranked>& all, Ranked one, std::size_t most) {
  const auto place = std::ranges::upper_bound(all, one.seconds, std::greater(), &Ranked::seconds);
  all.insert(place, std::move(one));
  if (all.size() > most) all.pop_back();
}

}  // namespace

void Highlights::add_region(const Region& region) {
  std::string path = join(region.path, "/");
  path_hashes_.insert(std::hash<std::string>()(path));
  if (const auto same = std::ranges::find(regions_, path, &Ranked::text); same != regions_.end()) {
    if (same->seconds >= region.wall_seconds) return;
    regions_.erase(same);
  }
  insert_ranked(regions_, {region.wall_seconds, std::move(path)}, kChartedRegions + kNamedRegions);
}

void Highlights::add(const Summary& summary) {
  for (const Region& region : summary.regions) add_region(region);
  for (const SlowMarks& marks : summary.slow_marks) {
    if (!marks.differences.empty()) suspects_.insert(shm::full_name(*marks.differences[0].metric));
    ++slow_mark_count_;
    insert_ranked(slow_marks_,
                  {marks.seconds(), marks_html(marks, summary, "On " + summary.start.host + ", ")},
                  kMostRankings);
  }
}

std::vector<std::string> Highlights::charted_regions() const {
  std::vector<std::string> paths(std::min(regions_.size(), kChartedRegions));
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = regions_[i].text;
  return paths;
}

std::string Highlights::uncharted_regions_text() const {
  if (regions_.size() <= kChartedRegions) return "";
  std::vector<std::string> named;
  for (std::size_t i = kChartedRegions; i < regions_.size(); ++i)
    named.push_back(quote(regions_[i].text) + " (" + readable(regions_[i].seconds, "seconds") + ')');
  const std::size_t unnamed = path_hashes_.size() - std::min(path_hashes_.size(), regions_.size());
  if (unnamed > 0) named.push_back(fmt::format("and {} more", unnamed));
  return fmt::format("The chart of regions has the {} longest of {}. It leaves out {}.", kChartedRegions,
                     path_hashes_.size(), join(named, ", "));
}

std::string Highlights::slow_marks_html() const {
  return render::slow_marks_html(mapped(slow_marks_, &Ranked::text), slow_mark_count_);
}

}  // namespace hwtap::render
