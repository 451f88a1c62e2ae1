// A program with a chosen trouble, for SECONDS: troubled KIND SECONDS [ARGUMENT...]
//
//   spin CPU...    a busy thread for each CPU, or for each "any". The main thread only waits
//   idle THREADS   threads that wake now and then
//   bursts THREADS threads that work together for a quarter of the time, and sleep for the rest
//   leak           allocates and touches memory throughout
//   start-up       does so for the first third
//   fill           touches memory throughout, all of which it allocated at the start
//   fork           touches 64 MiB, and then has four children that touch none
//   phases         the regions "compute" and "sleep", in turns of 100 ms, beside a busy thread with none
//   faults FILE    writes the file, drops it from the cache, and faults 64 of its pages back in
//
// It prints a line once it has begun.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <hwtap/hwtap.hpp>
#include <span>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kMib = 1 << 20;

void spin_until(Clock::time_point end) {
  while (Clock::now() < end) continue;
}

void pin(const char* cpu) {
  if (std::strcmp(cpu, "any") == 0) return;
  cpu_set_t one{};
  CPU_SET(std::strtol(cpu, nullptr, 10), &one);
  sched_setaffinity(0, sizeof one, &one);
}

char* map(std::size_t bytes) {
  return static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// Touches a MiB every 20 ms, by the clock, so that the growth is steady on a busy machine too.
void grow(Clock::time_point begin, Clock::time_point end, char* allocated) {
  for (std::size_t step = 0; begin + step * 20ms < end; ++step) {
    std::this_thread::sleep_until(begin + step * 20ms);
    std::memset(allocated == nullptr ? map(kMib) : allocated + step * kMib, 1, kMib);
  }
}

void alternate(Clock::time_point end) {
  const std::jthread beside([&] { spin_until(end); });
  while (Clock::now() < end) {
    {
      const hwtap::Region region("compute");
      spin_until(Clock::now() + 100ms);
    }
    const hwtap::Region region("sleep");
    std::this_thread::sleep_for(100ms);
  }
}

void share_memory(Clock::time_point end) {
  std::memset(map(64 * kMib), 1, 64 * kMib);
  for (int child = 0; child < 4; ++child) {
    if (fork() != 0) continue;
    std::this_thread::sleep_until(end);
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
}

void fault_in(const char* path) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  const std::string bytes(64 * page, 'x');
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  if (file < 0 || write(file, bytes.data(), bytes.size()) != std::ssize(bytes)) return;
  fsync(file);
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  void* mapped = mmap(nullptr, bytes.size(), PROT_READ, MAP_SHARED, file, 0);
  madvise(mapped, bytes.size(), MADV_RANDOM);
  for (std::size_t at = 0; at < bytes.size(); at += page) (void)+static_cast<volatile char*>(mapped)[at];
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view kind = argv[1];
  const auto length = std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(std::strtod(argv[2], nullptr)));
  const std::span arguments(argv + 3, argv + argc);
  const Clock::time_point begin = Clock::now();
  const Clock::time_point end = begin + length;
  std::vector<std::jthread> threads;
  for (const char* cpu : kind == "spin" ? arguments : arguments.first(0)) {
    threads.emplace_back([=] {
      pin(cpu);
      spin_until(end);
    });
  }
  for (long count = kind == "idle" || kind == "bursts" ? std::strtol(arguments[0], nullptr, 10) : 0;
       count > 0; --count) {
    threads.emplace_back([=] {
      for (Clock::time_point turn = begin; turn < end; std::this_thread::sleep_until(turn += 40ms))
        spin_until(kind == "idle" ? turn : turn + 10ms);
    });
  }
  if (kind == "faults") fault_in(arguments[0]);
  if (write(STDOUT_FILENO, "begun\n", 6) != 6) return 1;
  if (kind == "leak" || kind == "start-up") grow(begin, kind == "leak" ? end : begin + length / 3, nullptr);
  if (kind == "fill") grow(begin, end, map((length / 20ms + 1) * kMib));
  if (kind == "phases") alternate(end);
  if (kind == "fork") share_memory(end);
  if (threads.empty()) std::this_thread::sleep_until(end);
}
