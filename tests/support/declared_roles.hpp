// Compares the roles that an engine declared with those that readers infer for older segments and recordings.
// The two must agree, or one run would have other findings than a recording of it by the last release.
#pragma once

#include <gtest/gtest.h>

#include <string>

namespace hwtap::test {

// Checks each metric's source, role and device against shm/legacy/. Passes over sources that are newer than
// those tables, and a segment that the test has removed or damaged.
::testing::AssertionResult declares_the_released_roles(const std::string& segment);

}  // namespace hwtap::test
