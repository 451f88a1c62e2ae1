// A writer at full speed, and reader processes that look for a sample made of two.
// It is built twice: on the real ring, and on a copy whose sequence check has been taken out.
// Prints the samples that were read, and those that were torn.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include RING_HEADER

namespace {

using namespace hwtap::shm;

// Few slots, so that the writer laps the readers, and many values, so that a read takes a while.
constexpr RingShape kShape{.values = 200, .slots = 2};
constexpr int kReaders = 3;
constexpr std::uint64_t kMostTries = 2'000'000'000;

struct Tally {
  Word whole;
  Word torn;
  Word lapped;  // reads that the check refused
  Word running;
};

template <class T>
T* shared(std::size_t bytes) {
  return static_cast<T*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

void read_until_sure(const Word* head, Tally& tally, std::uint64_t laps) {
  const RingView ring(head, kShape.slots, kShape.slot_bytes());
  std::vector<std::uint64_t> words(kShape.values + 1);
  for (std::uint64_t i = 0; i < kMostTries && tally.torn == 0 && (tally.lapped < laps || tally.whole < laps);
       ++i) {
    const std::uint64_t sample = ring.head();
    const bool whole = ring.read(sample, [&](Slot slot) {
      for (std::uint32_t k = 0; k < kShape.values; ++k) {
        words[k] = slot.raw(Column::at(kShape, k));
        // On one core, this is the only way for the writer to run in the middle of a read.
        if (i % 4096 == 0 && k == kShape.values / 2) sched_yield();
      }
      words.back() = static_cast<std::uint64_t>(slot.end_ns());
    });
    const bool mixed = std::ranges::any_of(words, [&](std::uint64_t word) { return word != words[0]; });
    ++(!whole ? tally.lapped : mixed ? tally.torn : tally.whole);
  }
}

}  // namespace

int main() {
  auto* head = shared<Word>(kShape.bytes());
  auto* tally = shared<Tally>(sizeof(Tally));
  tally->running = kReaders;
  const std::uint64_t laps = sysconf(_SC_NPROCESSORS_ONLN) > 1 ? 2'000 : 100;
  for (int i = 0; i < kReaders; ++i) {
    if (fork() != 0) continue;
    alarm(120);
    read_until_sure(head, *tally, laps);
    --tally->running;
    _exit(0);
  }
  alarm(120);
  const RingWriter writer(head, kShape);
  const std::vector<Cause> causes(kShape.cause_words() * 8);
  std::vector<std::uint64_t> values(kShape.values);
  for (std::int64_t sample = 1; tally->running > 0; ++sample) {
    std::ranges::fill(values, sample);
    writer.publish({sample, sample, sample}, values, causes);
  }
  while (wait(nullptr) > 0) {
  }
  std::printf("%lu %lu\n", tally->whole.load(), tally->torn.load());
}
