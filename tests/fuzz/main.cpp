// Runs the target named in $HWTAP_FUZZ, with its seeds put in $HWTAP_FUZZ_CORPUS. With no name, lists them
// all.
#include <fstream>
#include <iostream>

#include "target.hpp"

namespace {
void (*run)(std::string_view input);
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace hwtap::fuzz;
  std::vector<Target> targets = engine_targets();
  for (const Target& target : reader_targets()) targets.push_back(target);
  targets.push_back(sources_target());
  const char* wanted = secure_getenv("HWTAP_FUZZ");
  for (const Target& target : targets) {
    if (wanted == nullptr) std::cout << target.name << std::endl;
    if (wanted == nullptr || std::string_view(wanted) != target.name) continue;
    run = target.run;
    int number = 0;
    if (const char* corpus = secure_getenv("HWTAP_FUZZ_CORPUS")) {
      for (const std::string& seed : target.seeds())
        std::ofstream(corpus + ("/seed" + std::to_string(++number))) << seed;
    }
    return 0;
  }
  std::quick_exit(wanted == nullptr ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  run({data, size});
  return 0;
}
