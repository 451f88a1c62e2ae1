// One counter under the engine's rule, read every 100 ms of a clock of its own.
#pragma once

#include "engine/publish/counter.hpp"

namespace hwtap::test {

struct JudgedCounter {
  static constexpr std::int64_t kPeriodNs = 100'000'000;

  explicit JudgedCounter(engine::Wrap wrap, const char* unit = "raw")
      : rule({{.kind = shm::Kind::counter, .unit = unit}, wrap}) {}

  engine::Reading read(std::uint64_t reading) {
    now_ns += kPeriodNs;
    return line.follow(reading, now_ns) ? engine::Reading{reading}
                                        : rule.judge(line, {reading}, {now_ns, kPeriodNs});
  }

  engine::CounterLine line;
  engine::CounterRule rule;
  std::int64_t now_ns = 1'000'000'000;
};

}  // namespace hwtap::test
