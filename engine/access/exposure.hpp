// Whether the kernel lets every user read a file. Nothing here is for a steady sample.
#pragma once

#include <sys/types.h>

#include <unordered_map>

#include "engine/access/root.hpp"

namespace hwtap::engine {

enum class Exposure {
  open,         // so is a file that is not there, in a directory that is open
  closed_file,  // by its own mode
  closed_way,   // by a directory, a link or a file system on the way to it
};

// It remembers each directory, so it is for one look at the machine.
class ExposureJudge {
 public:
  // `top` stands for the machine's root directory, so it and those above it keep nobody out.
  explicit ExposureJudge(const Path& top = "/");

  Exposure of(const Path& file);
  bool is_open(const Path& file) { return of(file) == Exposure::open; }

 private:
  struct Place {
    std::string real;  // with every link followed; empty for /
    mode_t mode = 0777;
    dev_t device = 0;
    bool way_is_closed = false;
    bool is_procfs = false;
    bool is_of_a_process = false;
  };

  Place locate(const std::string& path, int& links_left);
  Place enter(const Place& directory, const std::string& name, int& links_left);

  std::string top_;
  std::unordered_map<std::string, Place> directories_;
};

// While one of these lives, it hears of each closed file that text_of() reads on its thread, since such text
// goes into labels and descriptions.
class ClosedTexts {
 public:
  ClosedTexts(ExposureJudge& judge, bool withholds);
  ClosedTexts(const ClosedTexts&) = delete;
  ClosedTexts& operator=(const ClosedTexts&) = delete;
  ~ClosedTexts();

  // False if the file is to read as empty, as it would to an ordinary user.
  static bool admit(const Path& file);

  const std::vector<Path>& admitted() const { return admitted_; }

 private:
  ExposureJudge& judge_;
  bool withholds_;
  ClosedTexts* outer_;
  std::vector<Path> admitted_;
};

}  // namespace hwtap::engine
