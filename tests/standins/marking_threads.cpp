// marking_threads THREADS CALLS [BYTES]
// Each thread passes through one region CALLS times, and all are alive at once. Then the program fills BYTES
// of /dev/shm, as one that shares memory would.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <barrier>
#include <cstring>
#include <hwtap/hwtap.hpp>
#include <thread>

namespace {

bool fill_shared_memory(long bytes) {
  const int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
  if (ftruncate(file, bytes) != 0) return false;
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) std::memset(memory, 1, bytes);
  return memory != MAP_FAILED;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long count = std::strtol(argv[1], nullptr, 10);
  const long calls = std::strtol(argv[2], nullptr, 10);
  std::barrier all(count + 1);
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (long i = 0; i < calls; ++i) const hwtap::Region region("work");
      all.arrive_and_wait();
      all.arrive_and_wait();
    });
  }
  all.arrive_and_wait();
  const bool filled = argc == 3 || fill_shared_memory(std::strtol(argv[3], nullptr, 10));
  all.arrive_and_wait();
  return filled ? 0 : 1;
}
