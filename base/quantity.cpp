#include "base/quantity.hpp"

#include <charconv>
#include <cmath>
#include <initializer_list>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap {
namespace {

struct Unit {
  std::string_view spellings;  // each between spaces
  double factor;
};

std::int64_t parse(std::string_view typed, std::initializer_list<Unit> units, const std::string& remedy) {
  const std::string text = lower_case(trim(typed));
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{}) {
    const std::string_view name = trim({rest, text.data() + text.size()});
    if (name.empty()) throw UsageError(quote(typed) + " has no unit; " + remedy);
    for (const Unit& unit : units) {
      if (name.find(' ') != std::string::npos) break;
      if (unit.spellings.find(' ' + std::string(name) + ' ') == std::string::npos) continue;
      const double total = number * unit.factor;
      if (!(total >= 1)) throw UsageError(quote(typed) + " is not above zero; " + remedy);
      if (total > 1e18) throw UsageError(quote(typed) + " is too large; " + remedy);
      return std::llround(total);
    }
  }
  throw UsageError(quote(typed) + " is not understood; " + remedy);
}

}  // namespace

std::chrono::nanoseconds parse_duration(std::string_view text) {
  return std::chrono::nanoseconds(parse(text,
                                        {{" ns nsec nanosecond nanoseconds ", 1},
                                         {" us usec \u00b5s \u03bcs microsecond microseconds ", 1e3},
                                         {" ms msec millisecond milliseconds ", 1e6},
                                         {" s sec secs second seconds ", 1e9},
                                         {" m min mins minute minutes ", 60e9},
                                         {" h hr hour hours ", 3600e9}},
                                        "write a number and one of ns, us, ms, s, min or h, as in 10ms"));
}

std::uint64_t parse_size(std::string_view text) {
  return static_cast<std::uint64_t>(parse(text,
                                          {{" b byte bytes ", 1},
                                           {" k kib ", 0x1p10},
                                           {" m mib ", 0x1p20},
                                           {" g gib ", 0x1p30},
                                           {" kb ", 1e3},
                                           {" mb ", 1e6},
                                           {" gb ", 1e9}},
                                          "write a number and one of KiB, MiB or GiB, as in 256MiB"));
}

}  // namespace hwtap
