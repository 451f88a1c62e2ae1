#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hwtap::engine {

struct DecodeRequest {
  std::optional<std::string> header;
  std::string type;
  std::vector<std::string> fields;
  std::string dump;
  bool json = false;
};

// What `hwtapd decode` prints.
std::string decode_dump(const DecodeRequest& request);

}  // namespace hwtap::engine
