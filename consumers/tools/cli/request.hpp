// What the command line asks for.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "consumers/model/pattern.hpp"

namespace hwtap::cli {

enum class Command {
  list,
  get,
  watch,
  top,
  info,
  doctor,
  run,
  record,
  export_recording,
  report,
  compare,
  mpi,
  serve
};
enum class Format { table, json, csv, perfetto, pftrace };

struct Request {
  Command command = Command::get;
  Format format = Format::table;
  std::vector<model::Pattern> patterns;
  std::optional<std::string> segment;
  std::vector<std::string> engine_options;
  std::chrono::nanoseconds interval = std::chrono::seconds(1);
  std::optional<std::uint64_t> count;
  std::optional<std::string> card;
  bool once = false;
  bool force = false;
  std::string listen;
  std::vector<std::string> words;  // a command to run, or the files to read
  std::optional<std::string> output;
  std::optional<std::string> json_path;
};

// Nothing after --help or --version. Throws UsageError.
std::optional<Request> parse_request(int argc, char** argv);

}  // namespace hwtap::cli
