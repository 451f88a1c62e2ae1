// Clients that misuse an engine's socket, users who may not use it, and sockets that are not the engine's.
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "tests/support/raw_client.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using Verdict = shm::Answer::Outcome;
using RequestKind = shm::Request::Kind;

class RequestFaults : public testing::Test {
 protected:
  // Another process, so that its requests are not taken for this one's.
  bool another_reader_is_served() {
    return eventually([&] {
      const std::string before = std::to_string(++count_);
      scratch_.write("n", before);
      const Outcome outcome = run({HWTAP, "run", "--segment", engine_.segment(), "-m", "file.n", "--", "sh",
                                   "-c", "echo " + std::to_string(count_ += 500) + " 1<>" + scratch_ / "n"});
      return testing::Value(outcome.err, testing::ContainsRegex("file.n +500 "));
    });
  }

  // Runs `body` in a child process of that user's, and returns what it returns.
  static int as_user(uid_t user, std::optional<gid_t> group, const std::function<int()>& body) {
    const pid_t child = fork();
    if (child == 0) {
      const gid_t extra = group.value_or(0);
      _exit(setgroups(group ? 1 : 0, &extra) != 0 || setgid(user) != 0 || setuid(user) != 0 ? 126 : body());
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
  }

  Scratch scratch_;
  int count_ = 1000;
  RunningEngine engine_{{"--sources", "cpu,file", "--period", "1h"},
                        file_section("n", scratch_.write("n", "1000"), "kind = 'counter'")};
};

TEST_F(RequestFaults, JunkIsRefusedAndEndsOnlyItsOwnConnection) {
  const std::string sound = shm::encode(shm::Request{RequestKind::period, 1, 1'000'000, {"cpu"}});
  std::vector<std::string> junk{"GET / HTTP/1.0\r\n\r\n",
                                sound.substr(0, 10),
                                sound.substr(0, sound.size() - 1),
                                sound + std::string(100'000, '\0'),
                                shm::encode(shm::Request{RequestKind::period, 1, -5}),
                                shm::encode(shm::Request{RequestKind{99}})};
  std::mt19937 random(16);
  for (int i = 0; i < 20; ++i)
    std::ranges::generate(junk.emplace_back(1 + random() % 200, '\0'), [&] { return random(); });
  for (const std::string& bytes : junk) {
    const RawClient client(engine_.segment());
    ASSERT_TRUE(client.send(bytes));
    EXPECT_EQ(client.receive().value_or(shm::Answer()).outcome, Verdict::not_understood);
    EXPECT_EQ(client.receive(), std::nullopt);
  }
  EXPECT_TRUE(another_reader_is_served());
}

TEST_F(RequestFaults, AThousandSilentConnectionsAreRefusedAndKeepNobodyOut) {
  std::vector<RawClient> clients;
  std::size_t refused = 0;
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(clients.emplace_back(engine_.segment()).is_connected());
    if (clients.size() <= 64) continue;
    refused +=
        clients.back().receive().value_or(shm::Answer()).outcome == Verdict::too_many_connections ? 1 : 0;
    clients.pop_back();
  }
  EXPECT_EQ(refused, 1000 - 64);
  EXPECT_TRUE(another_reader_is_served());
  EXPECT_EQ(hwtap_sample_now(engine_.reader().get(), nullptr, 0), HWTAP_ERROR_NO_ENGINE);
  EXPECT_THAT(hwtap_last_error(), HasSubstr("too many connections"));
}

TEST_F(RequestFaults, AClientThatNeverReadsItsAnswersIsCutOff) {
  const RawClient client(engine_.segment());
  EXPECT_TRUE(eventually([&] {
    while (client.send(shm::encode(shm::Request{RequestKind::sample}))) continue;
    return client.has_ended();
  }));
  EXPECT_TRUE(another_reader_is_served());
}

TEST_F(RequestFaults, AFloodIsLimitedAndLeavesSamplesForOthers) {
  std::atomic<bool> floods{true};
  std::atomic<int> limited{0};
  std::thread flood([&] {
    const RawClient client(engine_.segment());
    while (floods)
      limited +=
          client.ask({RequestKind::sample}).value_or(shm::Answer()).outcome == Verdict::limited ? 1 : 0;
  });
  EXPECT_TRUE(eventually([&] { return limited > 1000; }));
  EXPECT_TRUE(another_reader_is_served());
  floods = false;
  flood.join();
}

TEST_F(RequestFaults, AStoppedEngineIsGivenUpOnAndItsLateAnswerIsNotTakenForTheNext) {
  Reader& reader = engine_.reader();
  engine_.process().signal(SIGSTOP);
  EXPECT_EQ(hwtap_sample_now(reader.get(), nullptr, 0), HWTAP_ERROR_NO_ENGINE);
  EXPECT_THAT(hwtap_last_error(), HasSubstr("did not answer in time"));
  engine_.process().signal(SIGCONT);
  std::int64_t granted_ns = 0;
  EXPECT_TRUE(eventually(
      [&] { return hwtap_request_period(reader.get(), nullptr, 0, 1'000'000'000, &granted_ns) >= 0; }));
  EXPECT_EQ(granted_ns, 1'000'000'000);
}

TEST_F(RequestFaults, ADescriptorThatTheProgramHasReusedIsLeftAlone) {
  const int next_free = Descriptor(dup(0)).get();
  std::optional<Reader> reader(std::in_place, engine_.segment());
  ASSERT_TRUE(eventually([&] { return hwtap_sample_now(reader->get(), nullptr, 0) == HWTAP_OK; }));
  struct stat status {};
  ASSERT_TRUE(fstat(next_free, &status) == 0 && S_ISSOCK(status.st_mode));
  close(next_free);
  const Descriptor own(open(scratch_.write("own", "").c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_EQ(own.get(), next_free);
  EXPECT_TRUE(eventually([&] { return hwtap_sample_now(reader->get(), nullptr, 0) == HWTAP_OK; }));
  reader.reset();
  EXPECT_EQ(write(own.get(), "x", 1), 1);
  EXPECT_EQ(contents(scratch_ / "own"), "x");
}

TEST_F(RequestFaults, TheSocketAdmitsExactlyTheReaders) {
  constexpr gid_t kGroup = 61000;
  if (geteuid() != 0 || as_user(61001, kGroup, [] { return 0; }) != 0)
    GTEST_SKIP() << "only root can act as other users";
  for (const auto& [readers, member, stranger] :
       {std::tuple{"owner", 0, 0}, {"group:61000", 1, 0}, {"everyone", 1, 1}}) {
    const RunningEngine engine({"--sources", "cpu", "--readers", readers});
    const auto is_answered = [&] { return RawClient(engine.segment()).ask({RequestKind::sample}) ? 1 : 0; };
    EXPECT_EQ(as_user(61001, kGroup, is_answered), member) << readers;
    EXPECT_EQ(as_user(61002, std::nullopt, is_answered), stranger) << readers;
  }
}

TEST_F(RequestFaults, OneUserIsNotToldAnothersProcess) {
  if (geteuid() != 0 || as_user(61002, std::nullopt, [] { return 0; }) != 0)
    GTEST_SKIP() << "only root can act as other users";
  const RunningEngine engine({"--sources", "cpu", "--readers", "everyone"}, "request_budget = '100%'");
  const RawClient holder(engine.segment());
  holder.ask({RequestKind::period, 1, 20'000'000});
  const auto holders = [&] {
    return RawClient(engine.segment()).ask({RequestKind::holders}).value_or(shm::Answer()).holders;
  };
  EXPECT_EQ(holders().at(0).pid, getpid());
  EXPECT_EQ(
      as_user(61002, std::nullopt, [&] { return holders().size() == 1 && holders()[0].pid == 0 ? 1 : 0; }),
      1);
}

TEST_F(RequestFaults, AnotherUsersSocketIsNotBelievedAndARootEngineReplacesIt) {
  if (geteuid() != 0 || as_user(61002, std::nullopt, [] { return 0; }) != 0)
    GTEST_SKIP() << "only root can act as other users";
  const std::string path = engine_.segment() + ".socket";
  engine_.process().signal(SIGSTOP);
  std::filesystem::remove(path);
  chmod(std::filesystem::path(path).parent_path().c_str(), 01777);
  // The listener's credentials are those of whoever called listen(), and this process keeps it open.
  const Descriptor planted(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  ASSERT_EQ(as_user(61002, std::nullopt,
                    [&] { return call_at_path(bind, planted.get(), path) ? listen(planted.get(), 8) : 1; }),
            0);
  EXPECT_EQ(hwtap_sample_now(engine_.reader().get(), nullptr, 0), HWTAP_ERROR_NO_ENGINE);
  EXPECT_THAT(hwtap_last_error(), HasSubstr("another user's"));
  engine_.process().signal(SIGCONT);
  EXPECT_TRUE(another_reader_is_served());
}

TEST_F(RequestFaults, AFileOfTheUsersUnderTheSocketsNameIsLeftAlone) {
  engine_.stop(SIGTERM);
  const std::string path = engine_.segment() + ".socket";
  EXPECT_FALSE(exists(path));
  std::ofstream(path) << "notes";
  engine_.start();
  EXPECT_THAT(engine_.stop(SIGTERM).err, HasSubstr("is a file of yours and no socket"));
  EXPECT_EQ(contents(path), "notes");
}

}  // namespace
}  // namespace hwtap::test
