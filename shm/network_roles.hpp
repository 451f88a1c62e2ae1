// Which network counters mean trouble. Sources take their roles from here, as do recordings without roles.
#pragma once

#include <string_view>

#include "shm/role.hpp"

namespace hwtap::shm {

// From a metric's whole name, such as "ethtool.rx_missed". A name that is not known has no role.
Role network_role_of(std::string_view metric);

}  // namespace hwtap::shm
