// Real jobs, on both MPIs. Each test has a network and a /dev/shm of its own.
#pragma once

#include <sched.h>
#include <sys/mount.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {

inline const std::string kMpiSources = SOURCE_DIR "/tests/mpi/";
inline const std::string kMpiLibraries = BUILD_DIR "/lib";

class Mpi : public testing::TestWithParam<std::string> {
 protected:
  using json = nlohmann::json;

  static std::string net_table(const std::string& bytes) {
    return "a\nb\neth0: " + bytes + " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
  }

  static json named(const json& list, const std::string& name) {
    const auto found =
        std::find_if(list.begin(), list.end(), [&](const json& item) { return item["name"] == name; });
    return found == list.end() ? json() : *found;
  }

  static json of_kind(const json& job, const std::string& kind) {
    json found = json::array();
    for (const json& finding : job["findings"]) {
      if (finding["kind"] == kind) found.push_back(finding);
    }
    return found;
  }

  void SetUp() override {
    if (SANITIZED || !exists("/usr/bin/mpirun." + GetParam()))
      GTEST_SKIP() << "it takes that MPI, and no sanitizer";
    if (!enter_namespaces(CLONE_NEWNET | CLONE_NEWNS)) GTEST_SKIP() << "it takes namespaces";
    ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", 0, nullptr), 0);
    ASSERT_EQ(run({"sh", "-c",
                   "ip link set lo up && ip link add v0 type veth peer name v1 && ip addr add 10.0.0.1/24 "
                   "dev v0 && ip link set v0 up && ip link set v1 up"})
                  .status,
              0);
    for (const std::string node : {"root", "n0", "n1", "n2"}) {
      scratch_.write(node + "/proc/net/dev", net_table("1000"));
      scratch_.write(node + "/proc/vmstat", "pswpin 0\npswpout 0\n");
    }
    compile("mpicc", Words{kMpiSources + "job.c"} + with_hwtap());
  }

  static Words with_hwtap() {
    return {"-I" SOURCE_DIR "/consumers/api", "-L" + kMpiLibraries, "-lhwtap", "-Wl,-rpath," + kMpiLibraries};
  }

  void compile(const std::string& compiler, const Words& words, const std::string& output = "job") const {
    const Outcome outcome = run(Words{compiler + '.' + GetParam(), "-o", scratch_ / output} + words);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  // With `hosts`, two ranks on each of three nodes. Over TCP, MPICH 4.0 often hangs in MPI_Finalize by
  // itself.
  Words mpirun(bool hosts = false) const {
    Words words{"env", "NODES=" + scratch_.path(), "UCX_TLS=sysv,self", "mpirun." + GetParam(),
                "-n",  hosts ? "6" : "2"};
    if (GetParam() == "mpich")
      return hosts ? words + Words{"-launcher",      "rsh",
                                   "-launcher-exec", kMpiSources + "node.sh",
                                   "-hosts",         "n0:2,n1:2,n2:2",
                                   "-localhost",     "10.0.0.1"}
                   : words;
    words = words + Words{"--allow-run-as-root",
                          "--oversubscribe",
                          "--bind-to",
                          "none",
                          "--mca",
                          "mpi_yield_when_idle",
                          "1",
                          "--mca",
                          "pml",
                          "ob1",
                          "--mca",
                          "btl",
                          "self,tcp"};
    return hosts ? words + Words{"--mca",  "plm_rsh_agent",         kMpiSources + "node.sh",
                                 "--mca",  "plm_rsh_no_tree_spawn", "1",
                                 "--host", "n0:2,n1:2,n2:2"}
                 : words;
  }

  Words hwtap(const Words& more = {}) const {
    return Words{HWTAP, "mpi", "--json", scratch_ / "job.json"} + more;
  }
  Words on_root() const { return {"--root", scratch_ / "root", "--period", "10ms"}; }
  json report() const { return json::parse(contents(scratch_ / "job.json")); }

  // By their paths, as in "outer/inner".
  using RegionCalls = std::map<std::string, int>;
  RegionCalls region_calls(const std::string& file = "job.json") const {
    const json job = json::parse(contents(scratch_ / file));
    RegionCalls calls;
    for (const json& region : job["regions"]) calls[join(region["path"].get<Words>(), "/")] = region["calls"];
    return calls;
  }

  // The first rank of node N receives (N + 1) x 1000 bytes.
  std::string receive() const {
    return "[ $((RANK % 2)) = 1 ] || printf '" + net_table("%d") + "' $((2000 + RANK * 500)) 1<>" +
           scratch_ / "root/proc/net/dev";
  }

  static bool leaves_nothing() {
    return eventually([] { return run({"sh", "-c", "ls /dev/shm | grep hwtap"}).out.empty(); });
  }

  Scratch scratch_;
  std::string job_ = scratch_ / "job";
};

}  // namespace hwtap::test
