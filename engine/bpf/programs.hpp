// One of the embedded sets of BPF programs, with the array that it shares. The kernel ties programs and hooks
// to descriptors, so none outlasts this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace hwtap::engine {

// Whether this process has the capabilities. The kernel may refuse all the same.
bool may_use_bpf();

// How many CPUs the kernel could ever have online.
unsigned possible_cpu_count();

class BpfPrograms {
 public:
  enum class Set { counters, timeline };

  // Loads the programs, which takes tens of milliseconds. The array gets `entries`, and `settings` are the
  // set's constants. Throws std::runtime_error, with the cause and the remedy.
  BpfPrograms(Set set, std::uint32_t entries, std::span<const std::byte> settings = {});
  ~BpfPrograms();

  // The array, which stays mapped for as long as this object lasts.
  void* array() const;
  int array_descriptor() const;

  // Attaches a program to the hook that it was written for, or else to this tracepoint. Returns false if the
  // kernel lacks the hook, and throws as the constructor does for any other failure.
  bool attach(const char* program, const char* tracepoint = nullptr);

  // Attaches two programs to the starts and ends of x86's own interrupts, which have no handlers.
  void attach_to_vectors(const char* on_start, const char* on_end);

  // Attaches a program to one of perf's software events, in user mode on every CPU. Returns false if perf is
  // refused.
  bool attach_to_event(const char* program, std::uint64_t event);

  void detach_all() noexcept;

  // Runs a program once on that CPU, which it interrupts. A CPU that is offline is passed over.
  void run_on(const char* program, unsigned cpu) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace hwtap::engine
