// Gives each region its share of what its threads used. A mark makes no system call, so a thread's usage
// between two readings is shared out by the time that the thread spent in each region meanwhile.
#pragma once

#include <unordered_map>

#include "consumers/model/account.hpp"
#include "consumers/model/records.hpp"

namespace hwtap::analysis {

using namespace model;

class ShareFold {
 public:
  void thread(std::uint32_t track, std::uint32_t tid);
  void mark(const Mark& mark);
  void usage(const ThreadUsage& usage);

  // `seconds` is the region's time over all its calls. Returns nothing if the readings cover under half of
  // that.
  std::optional<RegionShare> share_of(std::uint32_t name, double seconds) const;

 private:
  struct Open {
    std::uint32_t name;
    std::int64_t since_ns;
  };

  struct Track {
    std::uint32_t tid = 0;
    std::vector<Open> open;
    std::unordered_map<std::uint32_t, double> inside_ns;  // by name, since the thread's last reading
  };

  struct Sums {
    RegionShare share;
    double covered = 0;
    double doubt = 0;  // the seconds that may have been used just outside, or just inside
  };

  void add_inside(Track& track, const Open& open, std::int64_t until_ns);
  void forget_inside(Track& track);

  std::unordered_map<std::uint32_t, Track> tracks_;
  std::unordered_map<std::uint32_t, std::uint32_t> tracks_by_tid_;
  std::unordered_map<std::uint32_t, Sums> by_name_;
  std::size_t held_ = 0;  // the entries of every track's `open` and `inside_ns`
};

}  // namespace hwtap::analysis
