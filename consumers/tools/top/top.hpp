// hwtap top: the node on one screen.
#pragma once

#include <chrono>

#include "consumers/stream/handles/attachment.hpp"

namespace hwtap::top {

struct Options {
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::optional<std::string> card;  // an FPGA's number or PCI address
};

// Both throw if there is no such card.
std::string plain_text(stream::Attachment& reader, const Options& options);
void run_on_terminal(stream::Attachment& reader, const Options& options);

}  // namespace hwtap::top
