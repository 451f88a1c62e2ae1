// Where the processes that a launcher starts on one node agree which of them records it. All is done with
// locks on one file, so whoever is killed holds nobody up.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class RecorderElection {
 public:
  // Waits while another is setting up. Those that give the same topic meet.
  explicit RecorderElection(const std::string& topic);
  RecorderElection(const RecorderElection&) = delete;
  RecorderElection& operator=(const RecorderElection&) = delete;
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
