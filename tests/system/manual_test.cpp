// The manual, as its reader meets it: the tutorials' commands are run, and every link is followed.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <regex>
#include <string>
#include <thread>
#include <vector>

#include "base/text.hpp"
#include "tests/support/manual_page.hpp"
#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {
namespace manual {

namespace fs = std::filesystem;

const Words kTutorials{"docs/tutorial-benchmark.md", "docs/tutorial-mpi.md", "docs/tutorial-profiler.md"};

const std::regex kNote(" +(NOTE|estimate|has estimates)$");

// A line without what differs from one run to the next: figures and their units, the widths of columns, and
// a table's notes.
std::string shape_of(const std::string& line) {
  static const std::regex kFigure(
      R"((from |[+~-])?[0-9]([0-9.,e-]*[0-9])?( ?([num]?s|[KMG]iB|[BkMG%x])(?![a-z]))?(/s)?)");
  static const std::regex kSpaces(" +");
  const std::string bare = std::regex_replace(std::string(trim(line)), kNote, "");
  return std::regex_replace(std::regex_replace(bare, kFigure, "#"), kSpaces, " ");
}

// These say which counters the machine has.
bool depends_on_the_hardware(const std::string& line) {
  return line.starts_with("Energy") || line.starts_with("Not checked:") ||
         line.ends_with("no such counters here");
}

bool machine_is_busy() {
  const auto idle_seconds = [] {
    const std::string uptime = contents("/proc/uptime");
    return std::stod(uptime.substr(uptime.find(' ')));
  };
  const double before = idle_seconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(250));
  return (idle_seconds() - before) / 0.25 < static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)) - 0.3;
}

// Types each `sh` block of a page into one shell, and holds what it prints against the `text` block after it.
class TypedPage {
 public:
  explicit TypedPage(const std::string& page) : page_(page) {
    // What the reader's checkout has after scripts/build.
    chmod(checkout_.write("scripts/build", "#!/bin/sh\n").c_str(), 0755);
    fs::create_directory(checkout_ / "build");
    for (const std::string name : {"examples", "consumers"})
      fs::create_symlink(SOURCE_DIR "/" + name, checkout_ / name);
    for (const std::string name : {"bin", "lib", "examples"})
      fs::create_symlink(BUILD_DIR "/" + name, checkout_ / "build/" + name);
    outcome_ = run({"bash", "-e", checkout_.write("typed.sh", script())}, enter_own_node);
  }

  // So that the default segment, the host's name and the network are the test's own.
  static void enter_own_node() {
    const auto empty = [](const char* path) {
      return !exists(path) || mount("tmpfs", path, "tmpfs", 0, nullptr) == 0;
    };
    if (!enter_namespaces(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS) || !empty("/dev/shm") ||
        !empty("/run/hwtap") || sethostname("node1", 5) != 0)
      _exit(1);
  }

  bool every_command_succeeded() const { return outcome_.status == 0; }

  std::string all_printed() const {
    std::string text;
    for (std::size_t block = 0; block < page_.blocks.size(); ++block) text += printed_by(block);
    return text + outcome_.err;
  }

  Words lines_not_printed() const {
    Words missing;
    for (std::size_t block = 0; block < page_.blocks.size(); ++block) {
      // A sentence wraps at other places with other figures, so lines are sought in the whole.
      std::string printed;
      for (const std::string& line : lines_in(printed_by(block)))
        printed += ' ' + std::string(trim(std::regex_replace(line, kNote, "")));
      printed = shape_of(printed);
      for (const std::string& line : shown_for(block)) {
        if (!depends_on_the_hardware(line) && printed.find(shape_of(line)) == std::string::npos)
          missing.push_back(line);
      }
    }
    return missing;
  }

 private:
  std::string output_of(std::size_t block) const { return checkout_ / "printed." + std::to_string(block); }
  std::string printed_by(std::size_t block) const { return contents(output_of(block)); }

  Words shown_for(std::size_t block) const {
    const bool has_output = block + 1 < page_.blocks.size() && page_.blocks[block + 1].language == "text";
    return has_output ? page_.blocks[block + 1].quoted_lines() : Words();
  }

  std::string script() const {
    std::string text = "cd " + checkout_.path() + R"sh(
        trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
        unset HWTAP_SEGMENT
        export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        ip link set lo up
        )sh";
    for (std::size_t block = 0; block < page_.blocks.size(); ++block) {
      const CodeBlock& commands = page_.blocks[block];
      if (commands.language != "sh") continue;
      text +=
          "{\n" + join(commands.lines, "\n") + "\n} </dev/null >" + output_of(block) + " 2>&1\necho done\n";
      // The reader waits for a program in the background to print what the page shows.
      if (commands.lines.back().ends_with('&') && !shown_for(block).empty())
        text += "until grep -qxF '" + shown_for(block).back() + "' " + output_of(block) +
                "; do kill -0 $!; sleep 0.01; done\n";
    }
    return text;
  }

  ManualPage page_;
  Scratch checkout_;
  Outcome outcome_;
};

// `needs` are shell commands that succeed on a machine that has what the page asks for. `claims` are patterns
// for the figures that the page's argument rests on.
void follow_tutorial(const std::string& page, const Words& needs, const Words& claims) {
  if (SANITIZED) GTEST_SKIP() << "the tutorials link their own programs with the library, with no sanitizer";
  if (run({"ip", "link"}, TypedPage::enter_own_node).status != 0) GTEST_SKIP() << "it takes namespaces";
  for (const std::string& need : needs) {
    if (run({"sh", "-c", need}).status != 0)
      GTEST_SKIP() << "it takes a machine on which this works: " << need;
  }
  // The tutorials ask for a quiet machine, and even one that is quiet may be disturbed for a moment.
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    const bool was_busy = machine_is_busy();
    const TypedPage typed(page);
    const std::string printed = typed.all_printed();
    ASSERT_TRUE(typed.every_command_succeeded()) << printed;
    Words missing = typed.lines_not_printed();
    for (const std::string& claim : claims) {
      if (!std::regex_search(printed, std::regex(claim))) missing.push_back(claim);
    }
    if (missing.empty()) return;
    if (was_busy || machine_is_busy() || printed.find("The hypervisor took") != std::string::npos)
      GTEST_SKIP() << "every command worked, but it takes a quiet machine to see:\n" << join(missing, "\n");
    ASSERT_LT(attempt, kAttempts) << "these were not printed:\n" << join(missing, "\n") << "\n\n" << printed;
  }
}

const std::string kTwoCpus = "taskset -c 0 true && taskset -c 1 true";

TEST(Alone, TheBenchmarkTutorialPrintsWhatItShows) {
  follow_tutorial(
      kTutorials[0], {kTwoCpus, HWTAP " get kernel.switches"},
      {R"(from CPU 1 for [^']*'s time\):\s+'sha256sum')", R"(Main\s+cause:\s+blocked[^']*'rebuilder')"});
}

TEST(Alone, TheMpiTutorialPrintsWhatItShows) {
  follow_tutorial(
      kTutorials[1], {kTwoCpus, "command -v mpicc && command -v mpirun && command -v jq"},
      {"waited for rank 0 on [^ ]*, which had more to do", "waited for rank 0 on [^ ]*, which was itself"});
}

// The program fills 65,536 pages.
TEST(Alone, TheProfilerTutorialPrintsWhatItShows) {
  follow_tutorial(kTutorials[2], {"command -v cc", "test $(getconf PAGESIZE) = 4096"},
                  {R"(\n[56]\d{4} build_table\n)"});
}

TEST(Manual, TheReadmeShowsOnlyOutputThatATutorialHasRun) {
  std::string tutorials;
  for (const std::string& page : kTutorials) tutorials += contents(SOURCE_DIR "/" + page);
  int quoted = 0;
  for (const CodeBlock& block : ManualPage("README.md").blocks) {
    if (block.language != "text") continue;
    for (const std::string& line : block.quoted_lines()) {
      EXPECT_NE(tutorials.find(line), std::string::npos) << line;
      ++quoted;
    }
  }
  EXPECT_GT(quoted, 0);
}

TEST(Manual, TheTutorialsQuoteTheExamplesAsTheyAre) {
  std::string examples;
  for (const fs::directory_entry& file : fs::directory_iterator(SOURCE_DIR "/examples")) {
    if (file.is_regular_file()) examples += contents(file.path());
  }
  for (const std::string& page : kTutorials) {
    int quoted = 0;
    for (const CodeBlock& block : ManualPage(page).blocks) {
      if (block.language != "c" && block.language != "cpp") continue;
      for (const std::string& line : block.quoted_lines()) {
        EXPECT_NE(examples.find(line), std::string::npos) << page << ": " << line;
        ++quoted;
      }
    }
    EXPECT_GT(quoted, 0) << page;
  }
}

TEST(Manual, EveryLinkLeadsToAFileAndAHeading) {
  std::vector<fs::path> pages{"README.md", "CHANGELOG.md"};
  for (const fs::directory_entry& file : fs::directory_iterator(SOURCE_DIR "/docs")) {
    if (file.path().extension() == ".md") pages.push_back("docs" / file.path().filename());
  }
  const std::regex link(R"(\]\(([^):#]*)(#([^)]*))?\))");
  int followed = 0;
  for (const fs::path& page : pages) {
    const std::string prose = join(ManualPage(page).prose, "\n");
    for (std::sregex_iterator found(prose.begin(), prose.end(), link), end; found != end;
         ++found, ++followed) {
      const fs::path target = found->length(1) == 0 ? page : page.parent_path() / found->str(1);
      EXPECT_TRUE(fs::exists(SOURCE_DIR / target) &&
                  (found->length(3) == 0 || ManualPage(target).anchors().contains(found->str(3))))
          << page << " links to " << found->str();
    }
  }
  EXPECT_GT(followed, 100);
}

}  // namespace manual
}  // namespace
}  // namespace hwtap::test
