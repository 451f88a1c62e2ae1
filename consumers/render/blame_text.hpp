// The words for slow marks' causes. Callers escape them for their output.
#pragma once

#include "consumers/model/summary.hpp"

namespace hwtap::render {

// With fewer calls, a region's percentiles say little that its mean does not.
inline constexpr std::uint64_t kFewestCallsForPercentiles = 20;

std::string duration_text(std::int64_t time_ns);

// "1000 calls. Median 10.2 us, 99 % within 12.0 us, ..."
std::string percentiles_sentence(const model::Histogram& durations, const model::Percentiles& times);

// As the JSON has them: "tlb_shootdown", "switches".
const char* cause_name(model::Delay cause);
const char* evidence_name(model::Evidence evidence);

// "'gzip' (pid 4321)", "'local timer'", "another user's task", or nothing.
std::string actor_text(const model::Actor& who);

// "preempted by 'gzip' (pid 4321)", "blocked in futex, until 'writer' (thread 4325 of pid 4321) woke it".
std::string cause_text(const model::Blamed& what);

// What a CPU did: "'gzip' (pid 4321)", "idle", "the interrupt 'eth0'". Nothing for other kinds of event.
std::string cpu_event_text(const model::Event& event, std::uint32_t marking_tid);

// Of what made the marks slow.
std::string main_cause_text(const model::Blame& blame);

// The marks' name, count and length, and what made them slow.
std::string slow_marks_heading(const model::SlowMarks& marks);

// Which evidence the marks had, what it leaves out, and how to get more.
std::string evidence_text(const model::Blame& blame, const model::End& end);

}  // namespace hwtap::render
