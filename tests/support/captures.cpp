#include "tests/support/captures.hpp"

#include <cmath>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <sstream>

namespace hwtap::test {

std::string unpack(const std::string& name, const Scratch& into) {
  EXPECT_EQ(run({"tar", "-C", into.path(), "-xzf", data_path("machines/" + name + ".tar.gz")}).status, 0);
  return into / name;
}

std::vector<Series> read_capture(const std::string& name) {
  const Scratch scratch;
  const Outcome outcome = run({HWTAP, "get", "--json", "--root", unpack(name, scratch)});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  return parse_hwtap_json(outcome.out);
}

std::vector<Series> parse_hwtap_json(const std::string& text) {
  std::vector<Series> all;
  for (const auto& item : nlohmann::json::parse(text)) {
    const auto& value = item.at("value");
    all.push_back(
        {item.at("name"), item.at("labels"), value.is_null() ? NAN : value.get<double>(), item.at("status")});
  }
  return all;
}

std::vector<Series> parse_prometheus(const std::string& text) {
  std::vector<Series> all;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line[0] == '#') continue;
    Series series{line.substr(0, line.find_first_of("{ "))};
    std::istringstream rest(line.substr(series.name.size()));
    for (std::string key; rest.get() != '}' && std::getline(rest, key, '=') && !rest.eof();) {
      rest >> std::quoted(series.labels[key]);
    }
    series.value = std::stod(line.substr(line.rfind(' ')));
    all.push_back(series);
  }
  return all;
}

std::vector<Series> select(const std::vector<Series>& all, const std::string& name, const LabelMap& labels) {
  std::vector<Series> found;
  std::ranges::copy_if(all, std::back_inserter(found), [&](const Series& series) {
    return series.name == name &&
           std::includes(series.labels.begin(), series.labels.end(), labels.begin(), labels.end());
  });
  return found;
}

}  // namespace hwtap::test
