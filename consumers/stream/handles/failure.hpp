// An error that carries the status which the C interface returns for it.
#pragma once

#include <hwtap/hwtap.h>

#include <stdexcept>
#include <string>

namespace hwtap::stream {

class Failure : public std::runtime_error {
 public:
  Failure(hwtap_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  hwtap_status status() const noexcept { return status_; }

 private:
  hwtap_status status_;
};

}  // namespace hwtap::stream
