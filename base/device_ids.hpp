// The many spellings of a device's identity.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hwtap {

// "0000:3b:00.0" as sysfs has it, from "00000000:3B:00.0", "0000:3b:00" and the like. Where the text has no
// domain, the result has a glob's * in its place.
std::optional<std::string> pci_address(std::string_view text);

// The UUID in lower case, without "GPU-" or "0x" in front, and without dashes.
std::string bare_uuid(std::string_view text);

}  // namespace hwtap
