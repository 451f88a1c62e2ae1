// hwtap top: the node on one screen.
#pragma once

#include <chrono>

#include "consumers/stream/handles/attachment.hpp"

namespace hwtap::top {

// With `card`, an FPGA's number or PCI address, both show that card. They throw if there is no such card.
std::string plain_text(stream::Attachment& reader, const std::optional<std::string>& card);
void run_on_terminal(stream::Attachment& reader, const std::optional<std::string>& card,
                     std::chrono::nanoseconds interval);

}  // namespace hwtap::top
