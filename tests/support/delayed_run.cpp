#include "tests/support/delayed_run.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <sstream>

namespace hwtap::test {

bool has_bpf(std::string& why) {
  const Outcome outcome = run({HWTAP, "get", "--sources", "kernel", "kernel.switches"});
  why = outcome.err;
  // Any other failure is a fault of the programs, which the tests are to show.
  return std::ranges::none_of(Words{"CAP_BPF", "CONFIG_", "built without BPF", "allow the system call bpf"},
                              [&](const std::string& lack) { return why.find(lack) != std::string::npos; });
}

HeldBpf bpf_held_by(pid_t process) {
  HeldBpf held;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/fdinfo")) {
    const std::string info = contents(entry.path());
    if (const std::size_t at = info.find("prog_id:"); at != std::string::npos)
      held.program_ids.insert(std::stoi(info.substr(at + 8)));
    held.hooks += info.find("link_id:") != std::string::npos;
  }
  return held;
}

nlohmann::json DelayedRun::marks() const {
  return summary.at("marks").empty() ? nlohmann::json::object() : summary.at("marks").at(0);
}

nlohmann::json DelayedRun::cause(std::size_t rank) const {
  const nlohmann::json causes = marks().value("causes", nlohmann::json::array());
  return rank < causes.size() ? causes[rank] : nlohmann::json{{"cause", "none"}, {"who", nullptr}};
}

std::string DelayedRun::evidence() const { return marks().value("/evidence/level"_json_pointer, "no marks"); }

DelayedRun delayed_run(const Words& arguments, const Words& launcher) {
  DelayedRun result{real_run(arguments, launcher)};
  std::istringstream(result.outcome.out) >> result.slow_requests >> result.culprit;
  return result;
}

DelayedForAll::DelayedForAll() {
  chmod(scratch_.path().c_str(), 0755);
  std::filesystem::copy(DELAYED, scratch_ / "delayed");
  std::filesystem::copy(BUILD_DIR "/lib/libhwtap.so.0", scratch_ / "libhwtap.so.0");
}

Words DelayedForAll::words(const Words& arguments) const {
  return Words{"env", "LD_LIBRARY_PATH=" + scratch_.path(), scratch_ / "delayed"} + arguments;
}

}  // namespace hwtap::test
