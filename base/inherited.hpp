// The descriptors that a program was started with. All that hwtap opens close on exec, and these do not.
#pragma once

#include <sys/stat.h>

#include <vector>

namespace hwtap {

// Call this first. Otherwise a file that the program opens could take the number of a closed 0, 1 or 2, and
// be written to as such. The stand-ins fail as closed descriptors do, and a command finds them closed again.
void reserve_standard_descriptors();

// Both lists are in rising order.
std::vector<int> open_descriptors();
std::vector<int> inherited_descriptors();

// The descriptor by which this process was given that file to write to, or -1.
int given_descriptor(const struct stat& file);

// The other end of a pipe, socket or terminal waits until every copy is closed. Regular files stay open,
// since closing one would drop this process's record locks. Standard error stays too.
void close_inherited_streams(int lowest);

}  // namespace hwtap
