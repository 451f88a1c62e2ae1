// Captured machines, as `hwtap get --root` reads them.
#pragma once

#include <map>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {

using LabelMap = std::map<std::string, std::string>;

struct Series {
  std::string name;
  LabelMap labels;
  double value = 0;  // NaN for none
  std::string status;
};

// Of machines/NAME.tar.gz. Returns its root.
std::string unpack(const std::string& name, const Scratch& into);

// Unpacks it, and runs the real hwtap on it.
std::vector<Series> read_capture(const std::string& name);

std::vector<Series> parse_hwtap_json(const std::string& text);
std::vector<Series> parse_prometheus(const std::string& text);

// Those with this name, and at least these labels.
std::vector<Series> select(const std::vector<Series>& all, const std::string& name, const LabelMap& labels);

}  // namespace hwtap::test
