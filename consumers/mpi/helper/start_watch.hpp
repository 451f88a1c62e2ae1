// `hwtap mpi` may become the program, so nothing of it is sure to be left to say that it never started MPI.
// The library cannot say it either: it is in no static program, and a script may leave MPI to a child. So a
// watcher process waits, until the library tells it that MPI has started (watch.c), or else until the program
// ends.
#pragma once

#include <string>

namespace hwtap::mpi {

// Starts the watcher for the job's first rank, and names it in the environment. A failure is silent.
void watch_for_start(const std::string& message);

// Ends the watcher in silence, for a program that could not be run at all.
void cancel_watch();

}  // namespace hwtap::mpi
