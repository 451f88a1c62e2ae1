// The names of the numbers that the kernel's timeline holds.
#pragma once

#include <string>

namespace hwtap::stream {

std::string system_call_name(unsigned number);
std::string softirq_name(unsigned number);

// Of the interrupts that an x86 CPU's own controller raises.
std::string vector_name(unsigned vector);

}  // namespace hwtap::stream
