#include "engine/daemon/sys_admin.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "engine/access/smi_counter.hpp"
#include "engine/sources/table.hpp"

namespace hwtap::engine {
namespace {

bool samples_smis(const Settings& settings, const Root& root) {
  const auto section = settings.sections.find("smi");
  return why_off(*std::ranges::find(all_sources(), "smi", &Source::name), settings, root).empty() &&
         !hides_privileged(settings,
                           section == settings.sections.end() ? Sampling() : section->second.sampling);
}

}  // namespace

void drop_sys_admin_if_asked(const Settings& settings, const Root& root, unsigned cpu) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
  const char* asked = std::getenv("HWTAP_DROP_SYS_ADMIN");
  if (asked == nullptr || std::string_view(asked) != "1") return;
  try {
    if (samples_smis(settings, root)) SmiCounter::of_process(root, cpu);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the source tries again, and says why
  }

  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const bool known = syscall(SYS_capget, &header, sets.data()) == 0;
  __user_cap_data_struct& set = sets[CAP_TO_INDEX(CAP_SYS_ADMIN)];
  for (std::uint32_t* bits : {&set.effective, &set.permitted, &set.inheritable})
    *bits &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
  // Without the last call, root would have it again in any program that it started.
  if (!known || syscall(SYS_capset, &header, sets.data()) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0) {
    throw std::runtime_error("cannot give up CAP_SYS_ADMIN: " +
                             error_text(errno, "allow the system calls capset and prctl"));
  }
}

}  // namespace hwtap::engine
