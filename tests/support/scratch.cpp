#include "tests/support/scratch.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace hwtap::test {

namespace fs = std::filesystem;

Scratch::Scratch(const std::string& parent) : path_(parent + "/hwtap-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  chmod(path_.c_str(), 0755);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& text) const {
  const fs::path target = *this / name;
  fs::create_directories(target.parent_path());
  std::ofstream(*this / ".new", std::ios::binary) << text;
  chmod((*this / ".new").c_str(), 0644);
  fs::rename(*this / ".new", target);
  return target;
}

void Scratch::link(const std::string& name, const std::string& target) const {
  fs::create_directories(fs::path(*this / name).parent_path());
  fs::create_symlink(*this / target, *this / name);
}

void Scratch::remove(const std::string& name) const { fs::remove_all(*this / name); }

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

bool exists(const std::string& path) { return fs::exists(path); }

std::string data_path(const std::string& name) {
  const char* directory = secure_getenv("HWTAP_TEST_DATA");
  return std::string(directory != nullptr ? directory : SOURCE_DIR "/../shared/data") + '/' + name;
}

}  // namespace hwtap::test
