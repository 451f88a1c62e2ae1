// The words for findings, and for checks that could not be made. Callers escape them for their output.
#pragma once

#include <functional>

#include "consumers/model/finding.hpp"

namespace hwtap::render {

using namespace model;

// What `convert` makes of each item, in order.
auto mapped(const auto& items, const auto& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(convert, item));
  return results;
}

// "GPU 0 (0000:03:00.0)", "eth0", "mlx5_0 port 1", "CPU 3". Empty for the whole node.
std::string device_name(const Device& device);

// "CPU 1", "CPUs 0-3", or for an empty set "the CPUs".
std::string cpus_text(const std::set<unsigned>& cpus);

// "'make' (pid 12)", with the uid if it is another user's.
std::string stranger_text(const Stranger& who);

// The kind's name in JSON, such as "link_errors".
const char* kind_name(FindingKind kind);

std::string finding_text(const Finding& finding);

struct UncheckedWords {
  std::string title;  // of the check
  std::string why;
  std::string why_in_brief;  // the same for many checks, so that they can share a line

  std::string text() const { return title + ": " + why; }
};

UncheckedWords unchecked_words(const Unchecked& unchecked);

// One line for each distinct `why_in_brief`, which lists the checks that it stopped.
std::vector<std::string> unchecked_lines(const std::vector<UncheckedWords>& unchecked);

}  // namespace hwtap::render
