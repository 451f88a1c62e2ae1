#include "consumers/bindings/papi/regions.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace hwtap::papi {
namespace {

// No less than PAPI's own limits on the depth of regions, and on the software-defined events in a set.
constexpr std::size_t kDeepestRegion = 12;
constexpr std::size_t kMostEvents = 40;

// An event's level when a region began.
struct Beginning {
  const Event* event;
  Event::Level level;
};

using OpenRegion = std::array<Beginning, kMostEvents>;
using OpenRegions = std::array<OpenRegion, kDeepestRegion>;

// Any other model of thread-local storage may allocate, and a signal handler reads this.
[[gnu::tls_model("initial-exec")]] thread_local RegionCall current_call = RegionCall::none;

// The open regions are on the heap, since few threads of a program have regions.
thread_local OpenRegions* open_regions = nullptr;
thread_local std::size_t region_depth = 0;

OpenRegion* innermost() noexcept {
  const bool is_kept = open_regions != nullptr && region_depth >= 1 && region_depth <= kDeepestRegion;
  return is_kept ? &(*open_regions)[region_depth - 1] : nullptr;
}

}  // namespace

int make_region_call(RegionCall kind, int (*call)(const char*), const char* region) noexcept {
  if (kind == RegionCall::begin) {
    if (region_depth++ == 0) open_regions = new (std::nothrow) OpenRegions;
    if (OpenRegion* opened = innermost()) *opened = {};
  }
  current_call = kind;
  const int status = call(region);
  current_call = RegionCall::none;
  const bool closes = status == 0 ? kind == RegionCall::end : kind == RegionCall::begin;
  if (closes && region_depth > 0) --region_depth;
  if (region_depth == 0) delete std::exchange(open_regions, nullptr);
  return status;
}

bool is_in_region_call() noexcept { return current_call != RegionCall::none; }

long long read_in_region(Event& event) noexcept {
  OpenRegion* region = innermost();
  const long long without_beginning = current_call == RegionCall::begin ? 0 : kNoValue;
  if (region == nullptr) return without_beginning;
  auto* const begun = std::ranges::find_if(
      *region, [&](const Beginning& one) { return one.event == &event || one.event == nullptr; });
  if (begun == region->end()) return without_beginning;
  const Event::Level now = event.level();
  if (current_call == RegionCall::begin) {
    *begun = {&event, now};
    return 0;
  }
  const bool is_whole = begun->level.is_live && now.is_live && now.losses == begun->level.losses;
  return is_whole ? static_cast<long long>(now.number - begun->level.number) : kNoValue;
}

// PAPI looks only at a name's first '='. An event with none is of the same type as the one before it.
bool regions_subtract(std::string_view event, std::string_view list) {
  std::string text(list);
  std::erase(text, ' ');
  bool is_instant = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (const std::size_t equals = name.find('='); equals != name.npos) {
      const std::string_view type = name.substr(equals);
      is_instant = type == "=instant";
      if (is_instant || type == "=delta") name.remove_suffix(type.size());
    }
    is_instant |= name.find("nvml:::") != name.npos;
    if (name.starts_with("sde:::")) name.remove_prefix(std::string_view("sde:::").size());
    if (name == event) return !is_instant;
  }
  return false;
}

}  // namespace hwtap::papi
