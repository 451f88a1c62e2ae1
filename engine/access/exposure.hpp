// Whether the kernel lets every user read a file. Finding out takes system calls, so do it in
// discovery and not in every sample.
#pragma once

#include <sys/types.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/access/root.hpp"

namespace hwtap::engine {

enum class Exposure {
  open,         // everyone may read it, or it is missing from a directory that is open
  closed_file,  // its own mode keeps others out
  closed_way,   // a directory, a link or a file system on the way to it keeps others out
};

// A judge remembers each directory's mode, so make a new one for each discovery.
class ExposureJudge {
 public:
  // `top` stands for the machine's root directory, so its mode and its parents' modes do not count.
  explicit ExposureJudge(const Path& top = "/");

  Exposure of(const Path& file);
  bool is_open(const Path& file) { return of(file) == Exposure::open; }

 private:
  struct Place {
    std::string real;  // the path with every link followed; empty for /
    mode_t mode = 0777;
    dev_t device = 0;
    bool way_is_closed = false;
    bool is_procfs = false;
    bool is_of_a_process = false;  // in or below /proc/PID
  };

  Place locate(const std::string& path, int& links_left);
  Place enter(const Place& directory, const std::string& name, int& links_left);

  std::string top_;
  std::unordered_map<std::string, Place> directories_;
};

// While a guard exists, it withholds or records each closed file that text_of() reads on its thread. Such
// text goes into labels and descriptions, which could otherwise leak it.
class ClosedTextGuard {
 public:
  ClosedTextGuard(ExposureJudge& judge, bool withholds);
  ClosedTextGuard(const ClosedTextGuard&) = delete;
  ClosedTextGuard& operator=(const ClosedTextGuard&) = delete;
  ~ClosedTextGuard();

  // For text_of(). Returns false if the file must read as empty, as it would to an ordinary user.
  static bool admit(const Path& file);

  // The closed files that were read. None are, if the guard withholds.
  const std::vector<Path>& admitted() const { return admitted_; }

 private:
  ExposureJudge& judge_;
  bool withholds_;
  ClosedTextGuard* outer_;
  std::vector<Path> admitted_;
};

}  // namespace hwtap::engine
