// Roles for segments and recordings that carry none. Their writers had a fixed set of sources, so
// these tables never grow.
#pragma once

#include "shm/metric.hpp"

namespace hwtap::shm {

// Gives each metric of a group its source, its role and its device, from its name and labels.
void infer_roles(Group& group);

// The name under which the built-in sources publish a role, to say in a message what is missing. A name that
// ends in a dot stands for several of that source's. Empty if they have no such role.
std::string_view usual_name_of(Role role);

}  // namespace hwtap::shm
