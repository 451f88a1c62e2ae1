// For segments and recordings from engines that did not flag their privileged metrics.
#pragma once

#include "shm/metric.hpp"

namespace hwtap::shm {

// False only for the metrics that kernels let every user read.
bool may_be_privileged(const Metric& metric);

}  // namespace hwtap::shm
