#pragma once

#include <memory>

#include "consumers/analysis/selection.hpp"
#include "consumers/api/attachment.hpp"

class CivetServer;

namespace hwtap::prometheus {

struct Options {
  analysis::Patterns patterns;
  std::string listen;
  std::chrono::nanoseconds window;
};

// It answers on threads of its own, which take no signals.
class Server {
 public:
  Server(api::Attachment& reader, const Options& options);
  ~Server();

  const std::string& address() const { return address_; }

  // Returns how soon to call it again.
  std::chrono::nanoseconds keep_up();

 private:
  class Handler;

  std::unique_ptr<Handler> handler_;
  std::unique_ptr<CivetServer> server_;
  std::string address_;
};

}  // namespace hwtap::prometheus
