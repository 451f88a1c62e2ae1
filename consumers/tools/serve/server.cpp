#include "consumers/tools/serve/server.hpp"

#include <CivetServer.h>

#include <csignal>
#include <regex>

#include "base/error.hpp"
#include "base/no_signals.hpp"
#include "base/text.hpp"
#include "consumers/render/prometheus/collector.hpp"

namespace hwtap::prometheus {

// Not prometheus-cpp's own, which compresses each answer at twenty times the cost of making it.
class Server::Handler : public CivetHandler, public Collector {
 public:
  using CivetHandler::handleGet;
  using CivetHandler::handleHead;
  using Collector::Collector;

  bool handleGet(CivetServer*, mg_connection* connection) override { return answer(connection, true); }
  bool handleHead(CivetServer*, mg_connection* connection) override { return answer(connection, false); }

 private:
  bool answer(mg_connection* connection, bool with_body) {
    const std::string text = scrape();
    const std::string head =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nConnection: "
        "close\r\nContent-Length: " +
        std::to_string(text.size()) + "\r\n\r\n";
    const std::string whole = with_body ? head + text : head;
    mg_write(connection, whole.data(), whole.size());
    return true;
  }
};

Server::Server(stream::Attachment& reader, const Options& options)
    : handler_(std::make_unique<Handler>(reader, options.patterns, options.window)) {
  // The library would take a bare port for every interface, and more syntax of its own besides.
  const std::string listen = lower_case(trim(options.listen).substr(0, 100));
  std::smatch parts;
  if (!std::regex_match(listen, parts,
                        std::regex(R"((?:([0-9.]+|\[[0-9a-f:.]+\]|localhost)?:)?([0-9]{1,5}))")) ||
      std::stoi(parts[2]) > 65535)
    throw UsageError("--listen: " + quote(options.listen) +
                     " is not understood; give 127.0.0.1:9747, or 0.0.0.0:9747 for every interface");
  const std::string host = !parts[1].matched || parts[1] == "localhost" ? "127.0.0.1" : parts[1].str();
  handler_->keep_up();
  (void)std::signal(SIGPIPE, SIG_IGN);
  try {
    const NoSignals none;
    // A slow client holds one thread, for up to five seconds at a time.
    server_ = std::make_unique<CivetServer>(std::vector<std::string>{
        "listening_ports", host + ':' + parts[2].str(), "num_threads", "64", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    throw std::runtime_error("cannot listen on " + host + ':' + parts[2].str() +
                             (host[0] == '[' ? "; CivetWeb may be built without IPv6"
                                             : "; it is in use, or is not this machine's") +
                             ", so choose another with --listen");
  }
  server_->addHandler("/metrics", *handler_);
  address_ = host + ':' + std::to_string(server_->getListeningPorts().at(0));
}

Server::~Server() = default;

std::chrono::nanoseconds Server::keep_up() { return handler_->keep_up(); }

}  // namespace hwtap::prometheus
