#include <iostream>

#include "base/error.hpp"
#include "base/inherited.hpp"
#include "consumers/tools/cli/commands.hpp"
#include "consumers/tools/cli/runs.hpp"
#include "consumers/tools/launch/command.hpp"
#include "consumers/tools/launch/private_engine.hpp"

int main(int argc, char** argv) {
  hwtap::reserve_standard_descriptors();
  try {
    if (argc == 3 && std::string_view(argv[1]) == "mpi-helper") return hwtap::cli::help_mpi_rank(argv[2]);
    const auto request = hwtap::cli::parse_request(argc, argv);
    return request ? hwtap::cli::carry_out(*request) : 0;
  } catch (const hwtap::launch::EngineRefused& refusal) {
    return refusal.status();
  } catch (const std::exception& error) {
    std::cerr << "hwtap: " << error.what() << '\n';
    if (const auto* failed = dynamic_cast<const hwtap::launch::CannotRun*>(&error)) return failed->status();
    return dynamic_cast<const hwtap::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
