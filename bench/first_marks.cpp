// first_marks (plain | follow | floor) PAUSE_MS
// Times the first region of the main thread, of eight later threads that stay alive, and of a child of fork.
// Prints a line for each: who, nanoseconds, and the page faults in a whole ring of marks made after the
// pause. With `follow` it has a follower on a thread. With `floor` it calls no hwtap, and does the least that
// gives a thread memory of its own for marks: it maps some, and writes a time there.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <hwtap/hwtap.hpp>
#include <latch>
#include <optional>
#include <semaphore>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kRegionsInARing = 1 << 14;
constexpr int kLaterThreads = 8;

bool is_floor = false;

void first_mark() {
  if (!is_floor) {
    hwtap_region_begin("first");
    return;
  }
  void* memory = mmap(nullptr, 865 << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) *static_cast<Clock::time_point*>(memory) = Clock::now();
}

long own_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

void measure(const char* who, std::chrono::milliseconds pause) {
  Clock::now();  // whose own first call takes page faults
  const Clock::time_point start = Clock::now();
  first_mark();
  const std::chrono::nanoseconds taken = Clock::now() - start;
  if (!is_floor) hwtap_region_end();
  if (pause > 0ms) std::this_thread::sleep_for(pause);
  const long faults_before = own_faults();
  for (int i = 0; i < kRegionsInARing && !is_floor; ++i) const hwtap::Region region("later");
  const long faults = own_faults() - faults_before;
  std::printf("%s %ld %ld\n", who, static_cast<long>(taken.count()), faults);
  (void)std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  const std::chrono::milliseconds pause(std::strtol(argv[2], nullptr, 10));
  is_floor = mode == "floor";
  std::optional<hwtap::Follower> follower;
  if (mode == "follow") follower.emplace(std::vector<std::string>(), HWTAP_FOLLOW_ON_THREAD);

  measure("first", pause);
  std::latch end(1);
  std::binary_semaphore measured(0);
  std::vector<std::jthread> threads(kLaterThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      measure("later", pause);
      measured.release();
      end.wait();
    });
    measured.acquire();
  }
  end.count_down();
  threads.clear();
  if (fork() == 0) {
    measure("forked", pause);
    _exit(0);
  }
  int status = 1;
  wait(&status);
  return status == 0 ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
