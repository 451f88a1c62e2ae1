#include "engine/daemon/parent_link.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "shm/layout.hpp"

namespace hwtap::engine {

ParentLink::ParentLink(const Settings& settings, const Root& root, std::string segment_path)
    : settings_(settings), root_(root), segment_path_(std::move(segment_path)) {
  sched_getaffinity(0, sizeof inherited_, inherited_.data());
}

bool ParentLink::read_orders() {
  std::array<char, 4096> chunk{};
  const ssize_t count = read(STDIN_FILENO, chunk.data(), chunk.size());
  if (count <= 0) return false;
  unread_.append(chunk.data(), count);
  for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos; unread_.erase(0, end + 1)) {
    keep_off(parse_cpu_list(std::string_view(unread_).substr(0, end)));
    const std::uint32_t answer = cpus_.sampler;
    if (write(STDOUT_FILENO, &answer, sizeof answer) < 0) return false;
  }
  return true;
}

void ParentLink::keep_off(const std::set<unsigned>& taken) {
  if (!taken.contains(cpus_.sampler)) return;
  auto rest = inherited_;
  for (const unsigned cpu : taken) CPU_CLR_S(cpu, sizeof rest, rest.data());
  // The user's own choice stands. Otherwise the usual rules choose again, among the CPUs that are left.
  if (settings_.cpu || sched_setaffinity(0, sizeof rest, rest.data()) != 0) return;
  try {
    if (const CpuChoice chosen = choose_cpus(settings_, root_); !taken.contains(chosen.sampler)) {
      cpus_ = chosen;
      has_moved_ = true;
    }
  } catch (const UsageError&) {
    // The CPUs that are left are isolated, or lack those that background_cpus names. The engine stays.
  }
  CpuSet(cpus_.background).apply();
  reapply_cpus();
}

void ParentLink::settle() const {
  const CpuSet sampler({cpus_.sampler});
  const CpuSet background(cpus_.background);
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end; thread != end;
       thread.increment(error)) {
    std::string name;
    if (cpus_.background != std::set{cpus_.sampler}) std::ifstream(thread->path() / "comm") >> name;
    const std::span<const cpu_set_t> mask = (name == "hwtap-sampler" ? sampler : background).mask();
    sched_setaffinity(std::stoi(thread->path().filename()), mask.size_bytes(), mask.data());
  }
}

void ParentLink::reapply_cpus() const {
  if (!has_moved_) return;
  settle();
  const Descriptor segment(open(segment_path_.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::uint32_t cpu = cpus_.sampler;
  [[maybe_unused]] const ssize_t count =
      pwrite(segment.get(), &cpu, sizeof cpu, offsetof(shm::Header, engine_cpu));
}

}  // namespace hwtap::engine
