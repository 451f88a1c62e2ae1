// Changes to what a test's process may see and do.
#pragma once

namespace hwtap::test {

// Moves this process into new namespaces (CLONE_NEWNET, CLONE_NEWNS). False if it may not.
bool enter_namespaces(int flags);

// As Docker's default profile does.
void forbid_io_uring();

// From here on, any system call but exit_group kills the process.
void forbid_system_calls();

bool io_uring_works();

}  // namespace hwtap::test
