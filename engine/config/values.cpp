#include "engine/config/values.hpp"

#include <grp.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "engine/decode/cpu_list.hpp"
#include "engine/decode/names.hpp"

namespace hwtap::engine {

using namespace std::chrono_literals;

Duration parse_period(std::string_view text) {
  const Duration period = parse_duration(text);
  if (period < 100ns || period > 1h) throw UsageError(quote(text) + " is out of range; give 100ns to 1h");
  return period;
}

Readers parse_readers(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string who = lower_case(trim(text.substr(0, colon)));
  if (colon == std::string_view::npos && who == "owner") return {};
  if (colon == std::string_view::npos && who == "everyone") return {.mode = 0644};
  if (colon == std::string_view::npos || who != "group") {
    throw UsageError(quote(text) + " is not understood; write owner, group:NAME or everyone");
  }
  const std::string name(trim(text.substr(colon + 1)));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet
  if (const group* found = getgrnam(name.c_str())) return {0640, found->gr_gid};
  const Reading number = parse_number(name);
  if (number.ok() && number.raw < static_cast<gid_t>(-1)) return {0640, static_cast<gid_t>(number.raw)};
  throw UsageError("there is no group " + quote(name) + "; create it with groupadd, or name another");
}

TimelineReaders parse_timeline_readers(std::string_view text) {
  const std::string who = lower_case(trim(text.substr(0, text.find(':'))));
  if (who == "off") return {.is_off = true};
  if (who == "everyone")
    throw UsageError(
        "the timeline shows what every user does, so not everyone may have it; write group:NAME");
  if (who != "owner" && who != "group")
    throw UsageError(quote(text) + " is not understood; write owner, group:NAME or off");
  return {.group = parse_readers(text).group};
}

unsigned parse_cpu(std::string_view text) {
  const Reading number = parse_number(text);
  if (!number.ok() || number.raw >= kMostCpus) {
    throw UsageError(quote(text) + " is not a CPU's number; give one that lscpu lists as online");
  }
  return static_cast<unsigned>(number.raw);
}

std::string parse_name(std::string_view typed) {
  if (trim(typed).empty() || typed.size() > 100) throw UsageError("give 1 to 100 characters");
  return sanitized(trim(typed));
}

std::string choose(std::string_view word, const Names& known, std::string_view what) {
  std::string wanted = lower_case(trim(word));
  if (std::ranges::find(known, wanted) != known.end()) return wanted;
  throw UsageError("unknown " + std::string(what) + ' ' + quote(word) + "; the nearest is '" +
                   nearest(wanted, known)[0] + "' (of " + join(known, ", ") + ")");
}

std::set<std::string> parse_sources(const Names& items, const Names& known) {
  std::set<std::string> sources;
  std::istringstream list(join(items, ","));
  for (std::string item; std::getline(list, item, ',');) {
    if (lower_case(trim(item)) == "gpu") {
      sources.insert(shm::kGpuSources.begin(), shm::kGpuSources.end());
    } else if (!trim(item).empty()) {
      sources.insert(choose(item, known, "source"));
    }
  }
  if (sources.empty()) throw UsageError("no source is named; choose from " + join(known, ", "));
  return sources;
}

}  // namespace hwtap::engine
