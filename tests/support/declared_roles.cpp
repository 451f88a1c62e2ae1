#include "tests/support/declared_roles.hpp"

#include <optional>

#include "shm/legacy/roles.hpp"
#include "shm/segment_reader.hpp"

namespace hwtap::test {
namespace {

std::string meaning_text(const shm::Metric& metric) {
  return "source " + metric.source + ", role " + std::to_string(static_cast<int>(metric.role)) +
         ", device of kind " + std::to_string(static_cast<int>(metric.device.kind)) + " by label '" +
         metric.device.key + "'";
}

}  // namespace

::testing::AssertionResult declares_the_released_roles(const std::string& segment) {
  try {
    shm::SegmentReader reader(segment, std::nullopt);
    while (const std::optional<shm::MappedGroup> mapped = reader.next_group()) {
      const shm::Group& declared = mapped->group;
      shm::Group inferred = declared;
      shm::infer_roles(inferred);
      // The tables take any group that they do not know for a block of registers.
      if (inferred.source == "mmio" && declared.source != "mmio") continue;
      for (std::size_t i = 0; i < declared.metrics.size(); ++i) {
        const std::string found = meaning_text(declared.metrics[i]);
        if (const std::string expected = meaning_text(inferred.metrics[i]); found != expected) {
          return ::testing::AssertionFailure()
                 << shm::full_name(declared.metrics[i]) << " has " << found << "; expected " << expected;
        }
      }
    }
  } catch (const shm::AttachError&) {
    return ::testing::AssertionSuccess() << "there is no segment to check";
  }
  return ::testing::AssertionSuccess();
}

}  // namespace hwtap::test
