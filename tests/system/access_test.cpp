// What docs/security.md promises, between a root engine and real unprivileged users.
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>

#include "tests/support/watching.hpp"

namespace hwtap::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kMember = 61001;
constexpr uid_t kStranger = 61002;
constexpr gid_t kGroup = 61000;

std::function<void()> become(uid_t user) {
  return [user] {
    if (setgroups(user == kMember ? 1 : 0, &kGroup) != 0 || setgid(user) != 0 || setuid(user) != 0)
      _exit(126);
  };
}

class Access : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || run({"true"}, become(kMember)).status != 0)
      GTEST_SKIP() << "only root can act as other users";
    // The checkout may be closed to them.
    for (const fs::path program : {HWTAP, HWTAPD}) fs::copy(program, programs_ / program.filename());
    chmod(shared_.path().c_str(), 01777);
  }

  Outcome get(uid_t user, const std::string& segment, const std::string& pattern = "cpu.ctxt") const {
    return run({programs_ / "hwtap", "get", pattern, "--json", "--segment", segment}, become(user));
  }

  Outcome shell(uid_t user, const std::string& script) const {
    return run({"sh", "-c", "cd " + shared_.path() + " && " + script}, become(user));
  }

  Words engine(const Words& more = {}) const {
    return Words{programs_ / "hwtapd", "--segment", segment_, "--sources", "cpu", "--readers", "everyone"} +
           more;
  }

  static Outcome check(const std::string& config) { return run({HWTAPD, "check", "--config", config}); }

  Scratch programs_;
  Scratch shared_{"/dev/shm"};
  std::string segment_ = shared_ / "s";
};

TEST_F(Access, EachReadersSettingLetsInWhomItNames) {
  const std::string group = "group:" + std::to_string(kGroup);
  for (const auto& [readers, allowed] : {std::pair{"owner", 0}, {group.c_str(), 1}, {"everyone", 2}}) {
    const RunningEngine running({"--sources", "cpu", "--readers", readers});
    int rank = 0;
    for (const uid_t user : {kMember, kStranger}) {
      const Outcome outcome = get(user, running.segment());
      if (++rank <= allowed) {
        EXPECT_THAT(outcome.out, HasSubstr("cpu.ctxt")) << outcome.err;
      } else {
        EXPECT_TRUE(refused(outcome, 1, {"Permission denied", "readers"})) << readers;
      }
    }
  }
}

TEST_F(Access, AReaderCanChangeNothing) {
  Process running(engine());
  ASSERT_EQ(running.line(), "ready");
  for (const char* attempt : {"echo x >> s", "truncate -s 0 s", "chmod 666 s", "rm -f s", "mv s t",
                              "touch x && mv -f x s", "cat s.lock", "rm -f s.lock"}) {
    EXPECT_NE(shell(kStranger, attempt).status, 0) << attempt;
  }
  EXPECT_EQ(get(kStranger, segment_).status, 0);
}

TEST_F(Access, AReadersLocksNeitherDelayTheEngineNorKeepOutTheNext) {
  const ClockFile clock;
  RunningEngine running({"--sources", "file", "--readers", "everyone"}, clock.section());
  Watching watcher(running.segment());
  const Process locker({"sleep", "600"}, [&] {
    become(kStranger)();
    const int file = open(running.segment().c_str(), O_RDONLY);
    struct flock whole {
      .l_type = F_RDLCK
    };
    if (fcntl(file, F_SETLK, &whole) != 0 || fcntl(file, F_SETLEASE, F_RDLCK) == 0) _exit(1);
  });
  ASSERT_TRUE(
      eventually([&] { return contents("/proc/" + std::to_string(locker.pid()) + "/comm") == "sleep\n"; }));
  Process holder({"flock", "--no-fork", running.segment(), "sh", "-c", "echo held; exec sleep 600"},
                 become(kStranger));
  ASSERT_EQ(holder.line(), "held");
  EXPECT_TRUE(watcher.reads_again());
  running.stop(SIGKILL);
  running.start();
  EXPECT_TRUE(watcher.reads_again());
}

TEST_F(Access, RootReplacesWhatWasPlantedAndWritesThroughNothing) {
  const std::string victim = programs_.write("victim", "precious");
  for (const std::string& plant : Words{"echo planted > $n", "mkfifo $n", "mkdir -p $n/full",
                                        "ln -s " + victim + " $n", "ln -s " + programs_ / "made" + " $n"}) {
    SCOPED_TRACE(plant);
    ASSERT_EQ(
        shell(kStranger, "for n in s s.lock s.hwtap-new s.lock.hwtap-new; do " + plant + "; done").status, 0);
    EXPECT_EQ(get(kMember, segment_).status, 1);
    Process running(engine());
    ASSERT_EQ(running.line(), "ready") << running.wait().err;
    EXPECT_EQ(get(kMember, segment_).status, 0);
    EXPECT_EQ(contents(victim), "precious");
    EXPECT_FALSE(exists(programs_ / "made"));
    running.signal(SIGTERM);
    EXPECT_EQ(running.wait().status, 0);
    for (const auto& left : fs::directory_iterator(shared_.path())) fs::remove_all(left);
  }
}

TEST_F(Access, AnotherUsersEngineUnderRootsNameIsNotTrustedAndGivesWay) {
  Process planted(engine(), become(kStranger));
  ASSERT_EQ(planted.line(), "ready");
  for (const uid_t user : {uid_t{0}, kMember})
    EXPECT_TRUE(refused(get(user, segment_), 1, {"user 61002", "HWTAP_OWNER"}));
  EXPECT_EQ(run({"env", "HWTAP_OWNER=61002", HWTAP, "get", "cpu.ctxt", "--segment", segment_}).status, 0);
  EXPECT_TRUE(refused(run(engine(), become(kMember)), 1, {"not a lock file of this user's", "--segment"}));
  Process running(engine());
  ASSERT_EQ(running.line(), "ready");
  EXPECT_EQ(get(kMember, segment_).status, 0);
}

TEST_F(Access, AStrangersLinkToASegmentAndAWritableSegmentAreNotTrusted) {
  const RunningEngine running({"--sources", "cpu", "--readers", "everyone"});
  chmod(shared_.path().c_str(), 0777);  // or the kernel may refuse the link by itself
  ASSERT_EQ(shell(kStranger, "ln -s " + running.segment() + " s").status, 0);
  EXPECT_TRUE(refused(get(kMember, segment_), 1, {"user 61002"}));
  EXPECT_EQ(get(kStranger, segment_).status, 0);
  chmod(running.segment().c_str(), 0666);
  EXPECT_TRUE(refused(get(kMember, running.segment()), 1, {"other users can write"}));
}

TEST_F(Access, TheServiceIsTrustedFromAUserNamespace) {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("none", "/run", "tmpfs", 0, "mode=755") != 0 ||
      run({"unshare", "-Ur", "true"}, become(kMember)).status != 0) {
    GTEST_SKIP() << "these namespaces may not be made here";
  }
  mkdir("/run/hwtap", 0755);
  segment_ = "/run/hwtap/segment";
  Process running(engine());
  ASSERT_EQ(running.line(), "ready");
  const Outcome outcome =
      run({"unshare", "-Ur", programs_ / "hwtap", "get", "cpu.ctxt", "--segment", segment_}, become(kMember));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(Access, PrivilegedValuesAreNowhereInAPublicSegment) {
  const std::uint64_t secret = 0x1122334455667788;
  const std::string bytes(reinterpret_cast<const char*>(&secret), sizeof secret);
  const std::string zone = "root/sys/class/powercap/intel-rapl:0/";
  programs_.write(zone + "name", "package-0");
  chmod(programs_.write(zone + "energy_uj", std::to_string(secret)).c_str(), 0400);
  chmod(programs_.write("secret", std::to_string(secret)).c_str(), 0600);
  programs_.write("registers", bytes);
  for (const std::string opened : {"none", "file", "powercap", "mmio"}) {
    SCOPED_TRACE(opened);
    const auto is_public = [&](const char* source) { return opened == source ? "public = true\n" : ""; };
    const RunningEngine running(
        {"--root", programs_ / "root", "--sources", "file,powercap,mmio", "--readers", "everyone"},
        file_section("secret", programs_ / "secret", is_public("file")) + "[source.powercap]\n" +
            is_public("powercap") + "[[mmio]]\nname = 'card'\npath = '" + programs_ / "registers" + "'\n" +
            is_public("mmio") + "registers = [{name = 'r', offset = 0, bits = 64, endian = 'little'}]");
    const Outcome copy = run({"cat", running.segment()}, become(kStranger));
    ASSERT_EQ(copy.status, 0);
    EXPECT_EQ(copy.out.find(bytes) != std::string::npos, opened != "none");
  }
}

TEST_F(Access, RootFollowsNoConfigurationThatOthersCanWrite) {
  const Scratch top;
  const std::string config = top.write("etc/hwtap.toml", "period = '1s'");
  top.link("link.toml", "etc/../etc/hwtap.toml");
  for (const std::string& name : {config, top / "link.toml"}) {
    for (const std::string& weak : {config, top / "etc"}) {
      EXPECT_EQ(check(name).status, 0);
      for (const auto& [mode, why] : {std::pair{0775U, "its group"}, {0757U, "everyone"}}) {
        chmod(weak.c_str(), mode);
        EXPECT_TRUE(refused(check(name), 2, {"others can write", weak, why}));
      }
      chmod(weak.c_str(), 0755);
      ASSERT_EQ(chown(weak.c_str(), kStranger, 0), 0);
      EXPECT_TRUE(refused(run(engine({"--config", name})), 2, {weak, "user 61002"}));
      EXPECT_EQ(run({programs_ / "hwtapd", "check", "--config", name}, become(kMember)).status, 0);
      ASSERT_EQ(chown(weak.c_str(), 0, 0), 0);
    }
  }
  ASSERT_EQ(lchown((top / "link.toml").c_str(), kStranger, 0), 0);
  EXPECT_TRUE(refused(check(top / "link.toml"), 2, {"user 61002"}));
  EXPECT_EQ(check(shared_.write("sticky.toml", "")).status, 0);
  EXPECT_EQ(run({"sh", "-c", "echo | " HWTAPD " check --config /dev/stdin"}).status, 0);
}

TEST_F(Access, RootFollowsNoHeaderThatOthersCanWrite) {
  const Scratch top;
  const std::string header = top.write("a.h", "#include \"b.h\"\n");
  const std::string included = top.write("b.h", "struct mlx5_ifc_x_bits { u8 count[0x20]; };\n");
  const std::string dump = top.write("dump", "1234");
  const std::string config = top.write(
      "hwtap.toml", "[[mmio]]\nname = 'x'\npath = 'dump'\nheader = 'a.h'\nstruct = 'mlx5_ifc_x_bits'\n");
  for (const std::string& weak : {header, included}) {
    EXPECT_EQ(check(config).err, "");
    chmod(weak.c_str(), 0666);
    EXPECT_TRUE(refused(check(config), 2, {"header", weak, "writable by everyone"}));
    EXPECT_EQ(run({HWTAPD, "decode", "--header", header, "--struct", "mlx5_ifc_x_bits", dump}).status, 0);
    chmod(weak.c_str(), 0644);
  }
}

}  // namespace
}  // namespace hwtap::test
