// A directory that lasts as long as the object.
#pragma once

#include <string>

namespace hwtap::test {

class Scratch {
 public:
  explicit Scratch(const std::string& parent = "/tmp");
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + '/' + name; }

  // Replaces a file in one step, making its directories. Returns its path.
  std::string write(const std::string& name, const std::string& text) const;
  void link(const std::string& name, const std::string& target) const;
  void remove(const std::string& name) const;

 private:
  std::string path_;
};

std::string contents(const std::string& path);
bool exists(const std::string& path);

// An outside file under ../shared/data, or $HWTAP_TEST_DATA.
std::string data_path(const std::string& name);

}  // namespace hwtap::test
