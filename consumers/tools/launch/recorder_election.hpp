// The processes that a launcher starts on one node elect a host, which records the node; the rest are its
// guests. The election uses only locks on one file, so a process that is killed holds nobody up.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class RecorderElection {
 public:
  // Processes that give the same topic take part in one election. Waits while a host is setting up.
  explicit RecorderElection(const std::string& topic);
  ~RecorderElection();

  bool is_host() const { return is_host_; }

  // For the host: lets the guests in, with these variables for their commands.
  void open_to_guests(const std::vector<std::string>& environment);
  std::vector<std::string> environment() const;

  // For the host: false while a guest is still there.
  bool try_to_close();
  bool had_guests() const;

 private:
  std::string path_;
  Descriptor file_;
  bool is_host_ = false;
};

}  // namespace hwtap::launch
