// What no second node on one machine can show: a private segment in a directory that nodes share.
#include "shm/lent_names.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch.hpp"

namespace hwtap::test {
namespace {

TEST(LentNames, APrivateSegmentThatAnotherNodeMadeIsDistantThoughItCanBeSeen) {
  const Scratch shared;
  const std::string own = shared.write("hwtap.0.private.1" + shm::private_tags(shared.path()), "");
  const std::string boot = contents("/proc/sys/kernel/random/boot_id").substr(0, 8);
  ASSERT_TRUE(own.ends_with(boot));
  EXPECT_FALSE(shm::is_of_a_distant_run(own.c_str()));
  EXPECT_TRUE(shm::is_of_a_distant_run(shared.write("hwtap.0.private.1.boot-xxxxxxxx", "").c_str()));
}

TEST(LentNames, AMissingSegmentThatAUserNamedIsNeverDistant) {
  for (const char* name : {"/dev/shm/hwtap.999999", "/dev/shm/mine.private.1", "/dev/shm/hwtap.private.1"})
    EXPECT_FALSE(shm::is_of_a_distant_run(name)) << name;
}

}  // namespace
}  // namespace hwtap::test
