#pragma once

#include <memory>

#include "consumers/model/pattern.hpp"
#include "consumers/stream/handles/attachment.hpp"

class CivetServer;

namespace hwtap::prometheus {

struct Options {
  model::Patterns patterns;
  std::string listen;
  std::chrono::nanoseconds window;
};

// It answers on threads of its own, which take no signals.
class Server {
 public:
  Server(stream::Attachment& reader, const Options& options);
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
