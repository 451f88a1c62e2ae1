#include "tests/support/slurm.hpp"

#include <unistd.h>

#include <csignal>

namespace hwtap::test {

bool Slurm::start(const Words& options) {
  constexpr int kLacksSomething = 77;
  constexpr uid_t kNobody = 65534;
  const auto skip = [](const std::string& why) { GTEST_SKIP() << why; };
  if (SANITIZED) {
    skip("it takes a build with no sanitizer");
    return false;
  }
  // Not SIGKILL, since the script has control groups to remove.
  cluster_.emplace(Words{"setpriv", "--pdeathsig", "TERM", SOURCE_DIR "/tests/slurm/with-slurm.sh"} +
                   Words{"--share", SOURCE_DIR, "--share", BUILD_DIR} + options +
                   Words{"sh", "-c", "echo $OUTER_PID; exec sleep infinity"});
  pid_ = cluster_->line().value_or("");
  if (!pid_.empty()) {
    EXPECT_EQ(chown(work_.path().c_str(), kNobody, kNobody), 0);
    return true;
  }
  const Outcome outcome = cluster_->wait();
  cluster_.reset();
  if (outcome.status == kLacksSomething) {
    skip(outcome.err);
  } else {
    ADD_FAILURE() << "Slurm did not start:\n" << outcome.err;
  }
  return false;
}

Words Slurm::joined(const Words& command) const {
  return Words{"nsenter", "--target", pid_, "--net", "--mount", "--uts", "--ipc", "--pid"} +
         Words{"env", "--chdir", work_.path(), "SLURM_CONF=/run/slurm/conf/slurm.conf",
               "PATH=" BUILD_DIR "/bin:/run/slurm/bin:/usr/bin:/bin"} +
         command;
}

Words Slurm::user_shell(const std::string& script) const {
  return joined({"as-user", "bash", "-ec", "exec </dev/null\n" + script});
}

Words Slurm::root_shell_on(const std::string& node, const std::string& script) const {
  return joined({"on-node", node, "bash", "-ec", script});
}

testing::AssertionResult Slurm::succeeds(const std::string& script) const {
  const Outcome outcome = as_user(script);
  if (outcome.status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << outcome.status << '\n' << outcome.out << outcome.err;
}

void Slurm::TearDown() {
  if (!cluster_) return;
  cluster_->signal(SIGTERM);
  cluster_->wait();
}

}  // namespace hwtap::test
