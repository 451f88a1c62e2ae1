#include "consumers/mpi/helper/node_parts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <charconv>

#include "base/text.hpp"
#include "consumers/stream/account/proc_files.hpp"
#include "consumers/stream/files/output_file.hpp"
#include "consumers/stream/files/summary_codec.hpp"

namespace hwtap::mpi {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kKeyDigits = 16;

std::string name_of_part(std::uint32_t node, NodeParts::Stage stage) {
  return fmt::format("{}.{}", node,
                     std::array{"running", "alarmed", "ended"}.at(static_cast<std::size_t>(stage)));
}

// Another user may have made it, in a directory such as /tmp.
bool is_own_directory(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

// What it has so far, if the directory goes away meanwhile.
std::vector<fs::path> entries_of(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

}  // namespace

NodeParts::NodeParts(const fs::path& stem, std::uint64_t key, std::uint32_t node)
    : stem_(stem), path_(fmt::format("{}-{:0{}x}", stem.native(), key, kKeyDigits)), node_(node) {}

bool NodeParts::exists() const { return is_own_directory(path_); }

bool NodeParts::create() const {
  mkdir(path_.c_str(), S_IRWXU);
  return exists();
}

void NodeParts::remove() const {
  std::error_code error;
  if (!exists()) return;
  // It goes at one stroke, so that no other node finds it half empty, or renames a draft out of it.
  std::string doomed = path_;
  doomed.back() = '-';
  fs::rename(path_, doomed, error);
  fs::remove_all(doomed, error);
}

void NodeParts::remove_older() const {
  for (const fs::path& path : entries_of(path_.parent_path())) {
    std::error_code error;
    if (path != path_ && path.native().size() == path_.native().size() &&
        path.native().starts_with(stem_.native() + '-') && is_own_directory(path))
      fs::remove_all(path, error);
  }
}

void NodeParts::put(std::string_view summary, Stage stage) const {
  stream::OutputFile file(draft());
  file.add(summary);
  file.flush();
  fs::rename(draft(), path_ / name_of_part(node_, stage));
}

std::map<std::uint32_t, NodeParts::Stage> NodeParts::latest_stages() const {
  std::map<std::uint32_t, Stage> latest;
  for (const fs::path& path : exists() ? entries_of(path_) : std::vector<fs::path>()) {
    const std::string name = path.filename();
    std::uint32_t node = 0;
    std::from_chars(name.data(), name.data() + name.size(), node);
    for (const Stage stage : {Stage::running, Stage::alarmed, Stage::ended}) {
      if (name == name_of_part(node, stage)) latest[node] = std::max(latest[node], stage);
    }
  }
  return latest;
}

std::size_t NodeParts::count(Stage stage) const {
  return std::ranges::count_if(latest_stages(), [&](const auto& node) { return node.second >= stage; });
}

void NodeParts::merge_into(render::JobReport& job, std::string_view own) const {
  std::map<std::uint32_t, Stage> latest = latest_stages();
  latest.try_emplace(node_);
  for (const auto& [node, stage] : latest) {
    const std::string summary =
        node == node_ ? std::string(own) : stream::kernel_text(path_ / name_of_part(node, stage));
    if (!summary.empty()) add_encoded_node(job, summary);
  }
}

bool NodeParts::is_claimed(const std::string& what) const {
  return access((path_ / ("claim-" + what)).c_str(), F_OK) == 0;
}

bool NodeParts::claim(const std::string& what) const {
  return static_cast<bool>(
      Descriptor(open((path_ / ("claim-" + what)).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

void add_encoded_node(render::JobReport& job, std::string_view summary) {
  if (const auto node = stream::decode_summary(summary)) {
    job.add_node(*node);
  } else {
    job.add_failed_node(escaped_name(summary), "hwtap could not run there, or stopped answering");
  }
}

}  // namespace hwtap::mpi
