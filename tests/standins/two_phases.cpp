// A program to profile: two_phases FILE. Only its second function raises the counter file.n, which FILE
// holds.
#include <fstream>
#include <hwtap/hwtap.hpp>

namespace {

[[gnu::always_inline]] inline void spin() {
  for (volatile int i = 0; i < 50'000'000;) i = i + 1;
}

}  // namespace

extern "C" [[gnu::noinline]] void quiet() { spin(); }

extern "C" [[gnu::noinline]] void noisy(const char* path) {
  const hwtap::Reader reader;
  const hwtap::Metric metric = reader.find("file.n");
  std::ofstream(path, std::ios::in) << "1234";
  for (bool seen = false; !seen; spin()) seen = reader.read(metric).value == 1234;
}

int main(int argc, char** argv) try {
  quiet();
  noisy(argv[argc - 1]);
  quiet();
} catch (const std::exception&) {
  return 1;
}
