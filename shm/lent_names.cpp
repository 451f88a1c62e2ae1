#include "shm/lent_names.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "shm/names.hpp"

namespace hwtap::shm {
namespace {

constexpr std::string_view kJobTag = ".job-";
constexpr std::string_view kBootTag = ".boot-";

std::string_view variable_text(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789"));
}

std::string_view own_slurm_job() { return leading_digits(variable_text("SLURM_JOB_ID")).substr(0, 20); }

// Containers share it with their host, unlike the host's name. Empty if it cannot be read.
std::string_view boot_id_into(std::array<char, 8>& text) {
  const Descriptor file(open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  const bool is_read = file && read(file.get(), text.data(), text.size()) == std::ssize(text);
  return {text.data(), is_read ? text.size() : 0};
}

// What follows the last "/hwtap.UID" in the path, or the whole path.
std::string_view after_default_name(std::string_view path) {
  constexpr std::string_view kStem = "/hwtap.";
  const std::size_t stem = path.rfind(kStem);
  if (stem == path.npos) return path;
  const std::string_view rest = path.substr(stem + kStem.size());
  return leading_digits(rest).empty() ? path : rest.substr(leading_digits(rest).size());
}

std::string_view tag_in(std::string_view name, std::string_view tag) {
  const std::size_t found = name.find(tag);
  if (found == name.npos) return "";
  name.remove_prefix(found + tag.size());
  return name.substr(0, name.find('.'));
}

}  // namespace

std::string private_tags(std::string_view prefix) {
  std::string tags;
  if (!own_slurm_job().empty()) tags.append(kJobTag).append(own_slurm_job());
  if (std::array<char, 8> boot{}; !prefix.starts_with("/dev/shm/"))
    tags.append(kBootTag).append(boot_id_into(boot));
  return tags;
}

bool is_of_a_distant_run(const char* path) noexcept {
  const std::string_view name = after_default_name(path);
  if (*path != '/' || !(name.starts_with(".private.") || name.starts_with(".marks."))) return false;
  // srun waits for its job, but sbatch does not, so the run may end while a batch job on its node reads on.
  if (variable_text("ENVIRONMENT") == "BATCH" && !own_slurm_job().empty() &&
      own_slurm_job() != tag_in(name, kJobTag))
    return true;
  const int callers_errno = errno;
  std::array<char, 8> text{};
  const std::string_view runs_boot = tag_in(name, kBootTag);
  const std::string_view own_boot = runs_boot.empty() ? "" : boot_id_into(text);
  const bool is_distant =
      (!own_boot.empty() && own_boot != runs_boot) || (access(path, F_OK) != 0 && errno == ENOENT);
  errno = callers_errno;
  return is_distant;
}

std::string lent_default(const std::string& path) { return std::string(path).insert(path.rfind('/'), "/."); }

InheritedSegment inherited_segment() {
  const std::string name(variable_text("HWTAP_SEGMENT"));
  if (name.empty() || is_of_a_distant_run(name.c_str())) return {};
  if (name == lent_default(kServicePath)) return {kServicePath};
  if (name.starts_with("/dev/shm/./hwtap.") && after_default_name(name).empty())
    return {segment_path(name.substr(name.rfind('/') + 1))};
  return {name, true};
}

}  // namespace hwtap::shm
