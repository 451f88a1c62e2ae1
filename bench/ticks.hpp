// The CPU that sampling takes: the floor's, and any process's.
#pragma once

#include "harness.hpp"

namespace hwtap::bench {

using Duration = std::chrono::nanoseconds;

// Each is read at every nth tick.
struct FloorFile {
  std::string path;
  std::int64_t every = 1;
  bool is_one_record = false;  // the kernel makes all its text at once
};

std::vector<FloorFile> five_files();

// Long enough for twenty ticks, and no less than 0.3 s.
Duration turn_at(Duration period);

void sleep_to_next_tick(Duration period);

// Microseconds of CPU for each tick of a thread on the first CPU, which sleeps to each deadline and calls
// `tick`.
double thread_per_tick(Duration period, Duration turn, const std::function<void()>& tick);

// Reads files to their ends, through descriptors that it keeps, and parses nothing.
class FloorReader {
 public:
  // `short_read` spares the empty read of a file that is one record, as the engine does.
  enum class Until { empty_read, short_read };

  explicit FloorReader(std::vector<FloorFile> files, Until until = Until::empty_read);
  void tick();
  double per_tick(Duration period, Duration turn) {
    return thread_per_tick(period, turn, [this] { tick(); });
  }

 private:
  std::vector<FloorFile> files_;
  Until until_;
  std::vector<Descriptor> opened_;
  std::vector<char> buffer_ = std::vector<char>(1 << 20);
  std::int64_t ticks_ = 0;
};

// Continues a process for one turn, and stops it again, so that it never runs beside another contestant.
// Microseconds of CPU in all its threads, for each rise of `ticks` or else for each period.
double process_per_tick(pid_t process, Duration period, Duration turn,
                        const std::function<std::uint64_t()>& ticks = {});

// The five sources, on the first CPU.
class FiveSources {
 public:
  explicit FiveSources(Duration period);

  const std::string& segment() const { return engine_.segment(); }
  double per_tick();

 private:
  Duration period_;
  Engine engine_;
  Reader reader_{engine_.segment()};
};

}  // namespace hwtap::bench
