// What the command line asks for.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "consumers/api/pattern.hpp"

namespace hwtap::cli {

enum class Command { list, get, watch, top, info, doctor };
enum class Format { table, json, csv };

struct Request {
  Command command = Command::get;
  Format format = Format::table;
  std::vector<api::Pattern> patterns;
  std::optional<std::string> segment;
  std::vector<std::string> engine_options;
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::optional<std::uint64_t> count;
  std::optional<std::string> card;
  bool once = false;
};

// Nothing after --help or --version. Throws UsageError.
std::optional<Request> parse_request(int argc, char** argv);

}  // namespace hwtap::cli
