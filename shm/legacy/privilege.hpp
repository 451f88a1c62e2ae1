// For segments and recordings from engines that did not flag their privileged metrics.
#pragma once

#include "shm/metric.hpp"

namespace hwtap::shm {

// False only for what kernels give every user.
bool may_be_privileged(const Metric& metric);

}  // namespace hwtap::shm
