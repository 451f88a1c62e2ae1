// Keeps a child process from holding the rank's standard error, which a launcher would wait for.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace hwtap::mpi {

class HeldMessages {
 public:
  // A child that `start` starts has this object's memory as its standard error.
  void around(const auto& start) {
    struct Restore {
      Descriptor own{fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)};
      ~Restore() { dup2(own.get(), STDERR_FILENO); }
    };
    const Restore restore;
    dup2(file_.get(), STDERR_FILENO);
    start();
  }

  // Tells what has been written since the last call.
  void pass_on() {
    std::array<char, 4096> text;
    for (ssize_t count = 0; (count = pread(file_.get(), text.data(), text.size(), told_)) > 0; told_ += count)
      tell(std::string(text.data(), count));
  }

 private:
  Descriptor file_{memfd_create("hwtap-messages", MFD_CLOEXEC)};
  off_t told_ = 0;
};

}  // namespace hwtap::mpi
