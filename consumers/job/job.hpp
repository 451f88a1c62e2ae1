// One summary from those of a job's nodes. It takes them one at a time, and keeps each node's and each rank's
// own figures in temporary files, so its memory does not grow with ranks.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace hwtap::job {

// Part of a report for people. Its text is not yet safe for a terminal or a page.
struct Section {
  std::string title;
  std::vector<std::string> sentences;
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows;
};

struct Sums;

class Job {
 public:
  explicit Job(bool by_patterns);
  ~Job();

  // From analysis::summary_json, or {"host", "failure"}.
  void add_node(std::string_view json);

  void write_json(const std::function<void(std::string_view)>& write) const;
  std::vector<Section> sections() const;
  bool has_privileged_values() const { return privileged_; }

 private:
  std::unique_ptr<Sums> sums_;
  bool privileged_ = false;
};

std::string sections_text(const std::vector<Section>& sections);

}  // namespace hwtap::job
