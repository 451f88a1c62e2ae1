// A recording of 100 requests of 1 ms, from 1 s on CLOCK_MONOTONIC, and of two slow ones with their
// timelines.
#pragma once

#include <fcntl.h>

#include "consumers/stream/files/recorder.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {

inline const std::string kLongName(255, 'w');

// From 200 ms, a request took 8 ms, of which `culprit` had 6 on CPU 3. From 300 ms, one took 5 with an
// interrupt of 4.
inline std::string record_slow_requests(const Scratch& scratch, const std::string& culprit = "gzip") {
  using model::MarkKind;
  using enum model::Event::Kind;
  std::string path = scratch.write("slow.hwtap", "");
  stream::Recorder out(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)));
  Script script(out);
  for (const std::string cpu : {"2", "3"})
    script.add(shm::Kind::counter, "cpu.time", {{"cpu", cpu}, {"mode", "user"}}, "seconds", shm::kHeadline,
               [](double ms) { return ms / 2000; });
  script.add(shm::Kind::gauge, "t.nearly_still", {{"name", kLongName}}, "bytes", shm::kHeadline,
             [](double ms) { return 8e9 + ms; });
  script.declare();
  script.start();
  out.thread(0, 7, 7);
  out.name(0, "request");
  out.name(0, kLongName);
  const auto region = [&](std::uint32_t name, double begin_ms, double end_ms) {
    script.mark(MarkKind::begin, name, begin_ms, begin_ms);
    script.mark(MarkKind::end, name, begin_ms, end_ms);
  };
  const auto slow_request = [&](double begin_ms, double end_ms, std::vector<model::Event> events) {
    region(1, begin_ms, end_ms);
    out.mark_timeline({model::Evidence::kernel, 7, true, std::move(events)});
    script.mark(MarkKind::slow, 1, begin_ms, end_ms, 3);
  };
  const auto ns = Script::ns;
  const model::Actor own{"server", 7, 7};
  script.samples(0, 400);
  for (int ms = 0; ms < 100; ++ms) region(1, ms, ms + 1);
  region(2, 100, 150);
  slow_request(200, 208,
               {{ns(200), ns(201), 3, task_ran, own, model::Event::Exit::preempted},
                {ns(201), ns(207), 3, task_ran, {culprit, 9, 9}},
                {ns(207), ns(208), 3, task_ran, own}});
  slow_request(300, 305, {{ns(300), ns(305), 3, task_ran, own}, {ns(301), ns(305), 3, interrupt, {"eth0"}}});
  script.end(400);
  out.flush();
  return path;
}

}  // namespace hwtap::test
