// hwtapd decode: prints the fields of a dump of a PRM structure.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hwtap::engine {

struct DecodeCommand {
  std::optional<std::string> header;
  std::string type;
  std::vector<std::string> fields;
  std::string dump;
  bool json = false;
};

// Returns the text to print.
std::string decode_dump(const DecodeCommand& command);

}  // namespace hwtap::engine
