// hwtapd: the daemon, with hwtap's own sources.
#include "engine/daemon/daemon.hpp"
#include "engine/sources/table.hpp"

int main(int argc, char** argv) { hwtap::engine::run_daemon(argc, argv, hwtap::engine::all_sources()); }
