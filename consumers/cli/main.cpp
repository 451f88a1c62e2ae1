#include <iostream>

#include "consumers/cli/commands.hpp"
#include "consumers/launch/private_engine.hpp"
#include "shm/support/error.hpp"

int main(int argc, char** argv) {
  try {
    if (const auto request = hwtap::cli::parse_request(argc, argv)) hwtap::cli::carry_out(*request);
    return 0;
  } catch (const hwtap::launch::EngineRefused& refusal) {
    return refusal.status();
  } catch (const std::exception& error) {
    std::cerr << "hwtap: " << error.what() << '\n';
    return dynamic_cast<const hwtap::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
