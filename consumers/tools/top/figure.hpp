// A number that may be missing, and remembers whether that is because it is stale.
#pragma once

#include <optional>

namespace hwtap::top {

struct Figure {
  std::optional<double> number;
  bool stale = false;
};

template <class Operation>
Figure combine(Figure a, Figure b, Operation operation) {
  if (a.number && b.number) return {operation(*a.number, *b.number)};
  return {std::nullopt, a.stale || b.stale};
}

inline Figure operator+(Figure a, Figure b) {
  return combine(a, b, [](double x, double y) { return x + y; });
}
inline Figure operator-(Figure a, Figure b) {
  return combine(a, b, [](double x, double y) { return x - y; });
}
inline Figure operator*(double factor, Figure a) {
  return combine(a, {factor}, [](double x, double y) { return x * y; });
}

inline Figure operator/(Figure a, Figure b) {
  return b.number == 0.0 ? Figure{} : combine(a, b, [](double x, double y) { return x / y; });
}

// The first, unless there is no such thing.
inline Figure either(Figure first, Figure second) { return first.number || first.stale ? first : second; }

}  // namespace hwtap::top
