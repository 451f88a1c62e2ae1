#include "consumers/tools/serve/server.hpp"

#include <CivetServer.h>

#include <regex>
#include <set>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "consumers/render/prometheus/collector.hpp"

namespace hwtap::prometheus {
namespace {

// prometheus-cpp's own handler compresses each answer, at twenty times the cost of making it.
class Handler : public CivetHandler, public Collector {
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

std::string withheld_text(stream::Attachment& reader, const model::Patterns& patterns) {
  std::set<std::string> sources;
  for (const model::Pattern& pattern : patterns.empty() ? std::vector{model::Pattern("*")} : patterns) {
    for (const hwtap_metric metric : reader.list(pattern, model::is_privileged_reading))
      sources.insert(printable(shm::family_of(reader.describe(metric).metric)));
  }
  if (sources.empty()) return "";
  return "hwtap: the privileged values of " + join({sources.begin(), sources.end()}, ", ") +
         " are not served; public = true in their section of the engine's configuration gives them to "
         "anyone\n";
}

}  // namespace

void serve(stream::Attachment& reader, const model::Patterns& patterns, const std::string& listen,
           std::chrono::nanoseconds window, void (*announce)(std::string_view)) {
  // This reads the catalogue, so it comes before the server's threads have the reader.
  const std::string withheld = withheld_text(reader, patterns);
  Handler handler(reader, patterns, window);
  // CivetWeb would take a bare port for every interface, and more syntax of its own besides.
  const std::string address = lower_case(trim(listen).substr(0, 100));
  std::smatch parts;
  if (!std::regex_match(address, parts,
                        std::regex(R"((?:([0-9.]+|\[[0-9a-f:.]+\]|localhost)?:)?([0-9]{1,5}))")) ||
      std::stoi(parts[2]) > 65535)
    throw UsageError("--listen: " + quote(listen) +
                     " is not understood; give 127.0.0.1:9747, or 0.0.0.0:9747 for every interface");
  const std::string host = !parts[1].matched || parts[1] == "localhost" ? "127.0.0.1" : parts[1].str();
  handler.keep_up();
  (void)std::signal(SIGPIPE, SIG_IGN);
  std::optional<CivetServer> server;
  try {
    const NoSignals none;
    // A slow client holds one thread, for up to five seconds at a time.
    server.emplace(std::vector<std::string>{"listening_ports", host + ':' + parts[2].str(), "num_threads",
                                            "64", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    throw std::runtime_error("cannot listen on " + host + ':' + parts[2].str() +
                             (host[0] == '[' ? "; CivetWeb may be built without IPv6"
                                             : "; it is in use, or is not this machine's") +
                             ", so choose another with --listen");
  }
  server->addHandler("/metrics", handler);
  const sigset_t endings = signal_set({SIGINT, SIGTERM});
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  tell(withheld);
  announce("Serving http://" + host + ':' + std::to_string(server->getListeningPorts().at(0)) + "/metrics\n");
  for (timespec pause{}; sigtimedwait(&endings, nullptr, &pause) < 0;)
    pause = to_timespec(handler.keep_up().count());
}

}  // namespace hwtap::prometheus
