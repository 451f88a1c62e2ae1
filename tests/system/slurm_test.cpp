// Steps that share a directory, and runs that start jobs, under a real Slurm.
#include "tests/support/slurm.hpp"

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {
namespace under_slurm {

// `meet NAME COUNT` returns once that many tasks have called it, so that they surely overlap.
constexpr const char* kMeet = R"sh(touch "$1.$SLURM_STEP_ID.$SLURM_PROCID"
    until [ "$(ls "$1".* | wc -l)" -ge "$2" ]; do sleep 0.02; done)sh";

// The last word of each node's command.
Words commands_in(const nlohmann::json& job) {
  Words words;
  for (const nlohmann::json& node : job.at("nodes")) words.push_back(node.at("command").back());
  return words;
}

TEST_F(Slurm, EveryStepThatSharesADirectoryIsRecordedAndReportedAlone) {
  if (!start()) return;
  work_.write("meet", kMeet);
  ASSERT_TRUE(succeeds(R"sh(salloc -N2 -n4 bash -ec '
      srun -n2 hwtap record -o a/b/c/ -- true first
      srun --overlap hwtap record -o a/b/c -- sh meet tasks 8 second &
      until [ -e tasks.1.0 ]; do sleep 0.02; done
      srun --overlap hwtap record --force -o a/b/c/ -- sh meet tasks 8 third
      wait $!
      mpirun --npernode 1 hwtap record -o a/b/c/ -- true fourth
      mpirun --npernode 1 hwtap record -o a/b/c/ -- true fifth')sh"));
  EXPECT_EQ(as_user("ls a/b/c | grep -v -- - | xargs").out,
            "n1.hwtap n1@1.1.hwtap n1@1.2.hwtap n2.hwtap n2@1.1.hwtap n2@1.2.hwtap\n");
  const auto report = [&](const std::string& options, const std::string& word) {
    const Outcome outcome = as_user("hwtap report a/b/c -o /dev/null --json job.json " + options);
    EXPECT_EQ(commands_in(json_in("job.json")), Words(2, word)) << outcome.err;
    return outcome.err;
  };
  EXPECT_THAT(report("", "fifth"), AllOf(HasSubstr("this is step 1.run-2"),
                                         HasSubstr("1.0 ('true'), 1.1 ('sh'), 1.2 ('sh'), 1.run (")));
  EXPECT_EQ(report("--step 1.0", "first"), "");
  report("--step 1", "second");
  report("--step 1.2", "third");
  report("--step 1.run", "fourth");
  EXPECT_TRUE(refused(as_user("hwtap export --csv a/b/c --step 9"), 2, {"'9'", "1.0", "1.run-2"}));

  // A later job takes the first names only by force.
  ASSERT_TRUE(succeeds("srun -N2 hwtap record -o a/b/c/ -- true sixth; cmp a/b/c/n1@2.0.hwtap{,}"));
  report("--step 1.0", "first");
  ASSERT_TRUE(succeeds("srun -N2 hwtap record --force -o a/b/c/ -- true seventh"));
  report("--step 0", "seventh");
  EXPECT_EQ(as_user("hwtap export --csv a/b/c --step 1.0").status, 2);

  // A node that was killed before it wrote anything is missed in its own step alone.
  work_.write("a/b/c/n2@1.1.hwtap", "");
  EXPECT_THAT(as_user("hwtap export --csv a/b/c --step 1.1").err, HasSubstr("left out, since"));
  EXPECT_THAT(report("--step 1.2", "third"), Not(HasSubstr("left out")));
  work_.remove("a/b/c/n2@1.1.hwtap");
  EXPECT_THAT(as_user("hwtap export --csv a/b/c --step 1.1").err, HasSubstr("only 1 of the job's 2 nodes"));
}

TEST_F(Slurm, ALateTaskOrAClosedDirectorySpoilsNothing) {
  if (!start()) return;
  const Outcome late = as_user(R"sh(srun -N1 -n2 sh -c '
      [ $SLURM_PROCID = 0 ] || until [ -e gone ]; do sleep 0.02; done
      hwtap record -o late/ -- true && touch gone'
      ls late)sh");
  EXPECT_EQ(late.out, "n1.hwtap\n");
  EXPECT_THAT(late.err, HasSubstr("runs unrecorded"));

  const Outcome closed = as_user("mkdir -m 555 closed; srun -N2 hwtap record -o closed/a/b/ -- echo ran");
  EXPECT_EQ(closed.status, 0);
  EXPECT_EQ(closed.out, "ran\nran\n");
  EXPECT_THAT(closed.err, HasSubstr("cannot make the directory 'closed/a/b/': "));
}

TEST_F(Slurm, MpiStepsThatRunAtOnceAreEachRecorded) {
  if (!start()) return;
  work_.write("meet", kMeet);
  ASSERT_TRUE(succeeds("mpicc.openmpi -o app " SOURCE_DIR R"sh(/tests/slurm/app.c
      salloc -N2 bash -ec '
      srun --overlap hwtap mpi --record a/b ./app "sh meet ranks 4 first" &
      until [ -e ranks.0.0 ]; do sleep 0.02; done
      srun --overlap hwtap mpi --record a/b ./app "sh meet ranks 4 second"
      wait $!'
      for step in 0 1; do hwtap report a/b --step $step -o /dev/null --json $step.json; done)sh"));
  EXPECT_EQ(commands_in(json_in("0.json")), Words(2, "sh meet ranks 4 first"));
  EXPECT_EQ(commands_in(json_in("1.json")), Words(2, "sh meet ranks 4 second"));

  const Outcome compared = as_user("hwtap compare a/b a/b --step 0 --step 1");
  EXPECT_EQ(compared.status, 0);
  EXPECT_THAT(compared.err, testing::MatchesRegex("hwtap: this is step 1.0 .*hwtap: this is step 1.1 .*"));
  EXPECT_TRUE(refused(as_user("hwtap report a/b --step 0 --step 1"), 2, {"--step", "one at most"}));
}

TEST_F(Slurm, AStepThatIsKilledWholeKeepsItsRecordingAndTheNextFreesItsMemory) {
  if (!start({"--cgroups"})) return;
  const auto files_on_n1 = [&] { return run(root_shell_on("n1", "ls /dev/shm")).out; };
  ASSERT_TRUE(succeeds(R"sh(srun --nodelist=n1 hwtap record -o runs/ -- sleep 600 &
      until hwtap export --csv runs >/dev/null; do sleep 0.05; done
      scancel --signal=KILL 1.0
      wait
      hwtap export --csv runs | grep -c n1,counter)sh"));
  ASSERT_THAT(files_on_n1(), AllOf(HasSubstr(".private."), HasSubstr(".election.")));
  // A live engine's files stay, however old.
  Process live(root_shell_on("n1", "as-user hwtap run -- sh -c 'basename $HWTAP_SEGMENT; sleep 600'"));
  const std::string segment = live.line().value_or("none");
  run(root_shell_on("n1", "touch --no-create --date=yesterday /dev/shm/*"));
  ASSERT_TRUE(succeeds("srun --nodelist=n1 hwtap run -- true"));
  EXPECT_THAT(files_on_n1(),
              AllOf(Not(HasSubstr(".job-")), Not(HasSubstr(".election.")), HasSubstr(segment + '\n')));
}

TEST_F(Slurm, ARunLendsItsEngineAndItsMarksOnlyOnItsOwnNode) {
  if (!start()) return;
  // Only an engine with this configuration has the metric file.own.
  work_.write("own.toml", file_section("own", work_.write("own", "7")));
  work_.write("look", R"sh(hwtap get cpu.ctxt >/dev/null || { echo "$(hostname) failed"; exit; }
      hwtap get file.own >/dev/null 2>&1 && echo "$(hostname) lent" || echo "$(hostname) another")sh");
  const auto on_n1 = [&](const std::string& script) {
    work_.write("script", script);
    const Outcome outcome = run(root_shell_on("n1", "as-user bash -e script"));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  const std::string everywhere = " srun -N2 sh look | sort";
  EXPECT_EQ(on_n1("hwtap run --config own.toml --" + everywhere), "n1 lent\nn2 another\n");
  EXPECT_EQ(
      on_n1("salloc -N2 hwtap record -o a.hwtap --config own.toml -- mpirun --npernode 1 sh look | sort"),
      "n1 lent\nn2 another\n");
  // The batch job is on the run's own node, while the run lasts.
  EXPECT_EQ(on_n1(R"sh(hwtap run --config own.toml -- sh -c '
      sbatch --quiet --nodelist=n1 --wrap "sh look >seen.new; mv seen.new seen"
      until cat seen; do sleep 0.05; done')sh"),
            "n1 another\n");
  // A run within a batch job lends to that job's steps.
  EXPECT_EQ(on_n1(
                R"sh(sbatch --quiet -N2 --wrap "
          hwtap run --config own.toml -- srun sh look | sort >new; mv new both"
      until cat both; do sleep 0.05; done)sh"),
            "n1 lent\nn2 another\n");

  on_n1("hwtap run --json run.json -- srun -N2 " WORKLOAD " 0 1");
  EXPECT_EQ(json_in("run.json")["regions"][0]["calls"], 1);

  if (exists(BUILD_DIR "/python/hwtap")) {
    work_.write("lend.py", R"py(import hwtap, os
with hwtap.engine(config="own.toml"):
    os.system("srun -N2 sh look | sort"))py");
    EXPECT_EQ(on_n1("PYTHONPATH=" BUILD_DIR "/python /usr/bin/python3 lend.py"), "n1 lent\nn2 another\n");
  }

  // An engine in a default place is lent too, unless the user has named it.
  Process engine(root_shell_on("n1", "as-user hwtapd --config own.toml"));
  ASSERT_TRUE(engine.line());
  EXPECT_EQ(on_n1("hwtap run --" + everywhere), "n1 lent\nn2 another\n");
  EXPECT_EQ(on_n1("hwtap run --segment hwtap.65534 --" + everywhere), "n1 lent\nn2 failed\n");
  EXPECT_EQ(on_n1("HWTAP_SEGMENT=hwtap.65534 hwtap run --" + everywhere), "n1 lent\nn2 failed\n");

  // The library's readers find their own node's engine.
  const std::string read = "hwtap run -- srun --nodelist=n1 " BUILD_DIR "/examples/read";
  EXPECT_TRUE(succeeds(read));
  if (exists(BUILD_DIR "/python/hwtap")) {
    EXPECT_TRUE(succeeds("PYTHONPATH=" BUILD_DIR
                         "/python hwtap run -- srun --nodelist=n1 /usr/bin/python3 -c "
                         "'import hwtap; hwtap.Reader().find(\"file.own\")'"));
  }
}

}  // namespace under_slurm
}  // namespace
}  // namespace hwtap::test
