// A server whose requests are now and then delayed by chosen causes: delayed CAUSE[,CAUSE] SECONDS GAP_MS
//
//   process    the process "burner" takes the requests' CPU         fsync       a request syncs a file here
//   thread     so does the thread "sibling"                         call        a request calls getrandom
//   mutex      the thread "holder" holds a lock that they need      fork        a request forks
//   shootdown  the thread "unmapper" changes a mapping              faults      a request touches new pages
//   none       for a cause from outside                             computing   a request has far more to do
//
// These go with another: with "sleepy" every request also sleeps 4 ms, and with "guarded" each follows a
// handled SIGSEGV. "reads" is a request of thousands of tiny reads, and "socket" one that asks the thread
// "backend" over TCP. With "selective" a slow request is marked only while a thread strikes.
//
// Each strikes for a few milliseconds, with gaps of GAP_MS. Requests run on the last CPU, and their region
// marks those that take 75 % longer than usual. It prints how many did, and the id of the task at fault
// or 0.
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <functional>
#include <hwtap/hwtap.hpp>
#include <mutex>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kStrike = 3ms;
constexpr auto kSleep = 4ms;
constexpr std::size_t kPage = 4096;

void work(int units) {
  volatile unsigned state = 1;
  for (int i = 0; i < 20'000 * units; ++i) state = state * 1664525 + 1013904223;
}

void repeat_for(Clock::duration time, const std::function<void()>& step) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) step();
}

void burn() {
  repeat_for(kStrike, [] {});
}

void move_to(int cpu) {
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

char* map_small_pages(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return static_cast<char*>(memory);
}

void touch(volatile char* memory, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += kPage) memory[at] = 1;
}

char* const guard_page = map_small_pages(kPage);

void trip_guard() {
  (void)std::signal(SIGSEGV, [](int) {
    mprotect(guard_page, kPage, PROT_READ | PROT_WRITE);
  });  // NOLINT(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c)
  mprotect(guard_page, kPage, PROT_NONE);
  touch(guard_page, kPage);
}

// Both ends of a TCP connection on loopback.
std::pair<int, int> connect_to_self() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* named = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int near = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || near < 0 || bind(listener, named, size) != 0 || listen(listener, 1) != 0 ||
      getsockname(listener, named, &size) != 0 || connect(near, named, size) != 0)
    std::abort();
  return {near, accept(listener, nullptr, nullptr)};
}

class Server {
 public:
  Server(const std::string& causes, Clock::duration gap) : causes_(',' + causes + ','), gap_(gap) {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus_.push_back(cpu);
    }
    move_to(cpus_.back());
    limit_ = usual_time() * 7 / 4 + (has("sleepy") ? kSleep + 700us : 0ms);
    if (has("reads")) file_ = open("/dev/zero", O_RDONLY);
    if (has("fork")) touch(map_small_pages(kForkedBytes), kForkedBytes);
    if (has("call")) touch(buffer_, kBufferBytes);
    if (has("fsync")) file_ = open(".", O_TMPFILE | O_WRONLY, 0600);
    start_culprits();
    // So that whatever wakes on this CPU gets it at once.
    if (has("process") || has("thread")) setpriority(PRIO_PROCESS, gettid(), 19);
  }

  void serve(Clock::duration time) {
    int slow = 0;
    auto next_strike = Clock::now() + gap_;
    repeat_for(time, [&] {
      const bool strikes = Clock::now() > next_strike;
      if (strikes) prepare_strike();
      slow += request(strikes) > limit_;
      if (strikes) next_strike = Clock::now() + gap_;
    });
    std::printf("%d %d\n", slow, culprit_.load());
    if (burner_ != 0) kill(burner_, SIGKILL);
    while (wait(nullptr) > 0) continue;
  }

 private:
  static constexpr std::size_t kBufferBytes = 4 << 20;
  static constexpr std::size_t kForkedBytes = 128 << 20;

  bool has(const char* cause) const {
    return causes_.find(',' + std::string(cause) + ',') != std::string::npos;
  }

  static Clock::duration usual_time() {
    std::vector<Clock::duration> times(51);
    for (Clock::duration& time : times) {
      const auto begin = Clock::now();
      work(1);
      time = Clock::now() - begin;
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  }

  void start_thread(const char* name, int cpu, const std::function<void()>& strike) {
    threads_.emplace_back([=, this](const std::stop_token& stop) {
      prctl(PR_SET_NAME, name);
      move_to(cpu);
      culprit_ = gettid();
      for (std::this_thread::sleep_for(gap_); !stop.stop_requested(); std::this_thread::sleep_for(gap_)) {
        thread_strikes_ = true;
        strike();
        thread_strikes_ = false;
      }
    });
  }

  void start_culprits() {
    if (has("process")) culprit_ = burner_ = fork();
    if (has("process") && burner_ == 0) {
      prctl(PR_SET_NAME, "burner");
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (;; burn()) std::this_thread::sleep_for(gap_);
    }
    if (has("thread")) start_thread("sibling", cpus_.back(), burn);
    if (has("mutex")) {
      start_thread("holder", cpus_.front(), [this] {
        const std::scoped_lock lock(mutex_);
        burn();
      });
    }
    if (has("socket")) {
      const std::pair ends = connect_to_self();
      file_ = ends.first;
      start_thread("backend", cpus_.front(), [far = ends.second] {
        char byte = 0;
        if (recv(far, &byte, 1, MSG_DONTWAIT) != 1) return;
        burn();
        send(far, &byte, 1, 0);
      });
    }
    if (has("shootdown")) {
      start_thread("unmapper", cpus_.front(), [page = map_small_pages(kPage)] {
        repeat_for(kStrike, [&] {
          touch(page, kPage);
          mprotect(page, kPage, PROT_READ);
          mprotect(page, kPage, PROT_READ | PROT_WRITE);
        });
      });
    }
  }

  void prepare_strike() const {
    if (has("guarded")) trip_guard();
    if (has("faults")) madvise(buffer_, kBufferBytes, MADV_DONTNEED);
    if (has("fsync") && pwrite(file_, buffer_, kBufferBytes / 4, 0) < 0) std::abort();
  }

  void strike() const {
    if (has("faults")) touch(buffer_, kBufferBytes);
    if (has("fsync")) fsync(file_);
    if (has("call")) syscall(SYS_getrandom, buffer_, kBufferBytes / 4, 0);
    if (has("computing")) work(60);
    for (int count = has("reads") ? 5000 : 0; count > 0; --count) (void)!read(file_, buffer_, 1);
    if (has("socket") && write(file_, buffer_, 1) == 1) (void)!read(file_, buffer_, 1);
    if (has("fork") && fork() == 0) {
      move_to(cpus_.front());
      _exit(0);
    }
  }

  Clock::duration request(bool strikes) {
    const hwtap::Region region("request", is_selective_ && !thread_strikes_ ? 1h : limit_);
    const auto begin = Clock::now();
    work(1);
    mutex_.lock();
    mutex_.unlock();
    if (strikes) strike();
    if (has("sleepy")) std::this_thread::sleep_for(kSleep);
    return Clock::now() - begin;
  }

  std::string causes_;
  bool is_selective_ = has("selective");
  Clock::duration gap_;
  Clock::duration limit_{};
  std::vector<int> cpus_;
  char* buffer_ = map_small_pages(kBufferBytes);
  int file_ = -1;
  pid_t burner_ = 0;
  std::atomic<pid_t> culprit_ = 0;
  std::atomic<bool> thread_strikes_ = false;
  std::mutex mutex_;
  std::vector<std::jthread> threads_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto time_of = [](const char* text, double unit) {
    return std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(std::strtod(text, nullptr) * unit));
  };
  Server(argv[1], time_of(argv[3], 1e-3)).serve(time_of(argv[2], 1));
}
