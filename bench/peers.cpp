#include "peers.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <pcp/pmapi.h>
#include <pwd.h>
#include <sys/un.h>

namespace hwtap::bench {
namespace {

using namespace test;

const std::string kPeers = SOURCE_DIR "/build/peers";
const std::string kLinuxAgent = kPeers + "/usr/lib/pcp/pmdas/linux/pmda_linux.so";

void on_the_first_cpu() { pin(two_cpus().first); }

void require(bool started, const std::string& peer) {
  if (!started) throw std::runtime_error(peer + " did not start; scripts/bench --peers unpacks it");
}

template <class Address>
Descriptor connected(int family, const Address& address) {
  Descriptor client(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool made =
      client && connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return made ? std::move(client) : Descriptor();
}

bool is_whole_reply(std::string_view reply) {
  constexpr std::string_view kLength = "Content-Length: ";
  const std::size_t end = reply.find("\r\n\r\n");
  if (end == std::string_view::npos) return false;
  const std::size_t length = reply.substr(0, end).find(kLength);
  if (length == std::string_view::npos) return reply.ends_with("\r\n0\r\n\r\n");
  return reply.size() >= end + 4 + std::stoul(std::string(reply.substr(length + kLength.size(), 12)));
}

Words exporter_words(std::span<const char* const> collectors) {
  Words words{kPeers + "/usr/bin/prometheus-node-exporter",
              fmt::format("--web.listen-address=127.0.0.1:{}", NodeExporter::kPort),
              "--web.disable-exporter-metrics", "--collector.disable-defaults", "--log.level=error"};
  for (const char* name : collectors) words.push_back(fmt::format("--collector.{}", name));
  return words;
}

std::string collectd_config(const std::string& directory, Duration period, const Words& plugins) {
  std::string text = fmt::format(R"(Hostname "node"
FQDNLookup false
BaseDir "{0}"
PIDFile "{0}/pid"
PluginDir "{1}/usr/lib/collectd"
TypesDB "{1}/usr/share/collectd/types.db"
Interval {2}
ReadThreads 1
WriteThreads 1
<Chain "PostCache">
  Target "stop"
</Chain>
)",
                                 directory, kPeers, std::chrono::duration<double>(period).count());
  for (const std::string& plugin : plugins) text += fmt::format("LoadPlugin {}\n", plugin);
  return text + fmt::format("LoadPlugin unixsock\n<Plugin unixsock>\n  SocketFile \"{}/socket\"\n</Plugin>\n",
                            directory);
}

}  // namespace

Client::Client(std::uint16_t port)
    : socket_(connected(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}})) {}

Client::Client(const std::string& socket_path) {
  sockaddr_un address{AF_UNIX};
  socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  socket_ = connected(AF_UNIX, address);
}

std::string Client::ask(std::string_view request, const std::function<bool(std::string_view)>& whole) const {
  if (send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return {};
  std::string reply;
  for (std::array<char, 1 << 16> buffer; !whole(reply);) {
    const ssize_t count = read(socket_.get(), buffer.data(), buffer.size());
    if (count <= 0) return {};
    reply.append(buffer.data(), count);
  }
  return reply;
}

std::size_t Client::scrape(bool gzip) const {
  return ask(fmt::format("GET /metrics HTTP/1.1\r\nHost: localhost\r\n{}\r\n",
                         gzip ? "Accept-Encoding: gzip\r\n" : ""),
             is_whole_reply)
      .size();
}

NodeExporter::NodeExporter(std::span<const char* const> collectors)
    : Process(exporter_words(collectors), on_the_first_cpu) {
  require(eventually([] { return Client(kPort).scrape() > 0; }), "node_exporter");
}

Collectd::Collectd(Duration period, const Words& plugins)
    : Process({kPeers + "/usr/sbin/collectd", "-f", "-C",
               write("conf", collectd_config(path(), period, plugins))},
              on_the_first_cpu) {
  require(eventually([&] { return exists(socket()); }), "collectd");
}

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
Pcp::Pcp(Through through, std::vector<const char*> names) : ids_(names.size()) {
  setenv("PCP_BINADM_DIR", (kPeers + "/usr/lib/pcp/bin").c_str(), 1);
  setenv("PCP_PMDAS_DIR", (kPeers + "/usr/lib/pcp/pmdas").c_str(), 1);
  static const Scratch kept;
  // The names are loaded with no preprocessor, and the file has a comment.
  static const std::string linux_names = kept.write(
      "names", run({kPeers + "/usr/lib/pcp/bin/pmcpp", "-P", kPeers + "/usr/lib/pcp/pmns/root_linux"}).out);
  setenv("PMNS_DEFAULT", linux_names.c_str(), 1);
  if (through == Through::pmcd) {
    pmcd_.emplace(Words{"env",
                        "PCP_RUN_DIR=" + scratch_.path(),
                        "PCP_LOG_DIR=" + scratch_.path(),
                        kPeers + "/usr/lib/pcp/bin/pmcd",
                        "-f",
                        "-A",
                        "-i",
                        "127.0.0.1",
                        "-p",
                        "19321",
                        "-s",
                        scratch_ / "socket",
                        "-U",
                        getpwuid(geteuid())->pw_name,
                        "-l",
                        scratch_ / "log",
                        "-n",
                        linux_names,
                        "-c",
                        scratch_.write("conf", "linux 60 dso linux_init " + kLinuxAgent + '\n')},
                  on_the_first_cpu);
    eventually([&] {
      return (context_ = pmNewContext(PM_CONTEXT_HOST, ("unix:" + scratch_ / "socket").c_str())) >= 0;
    });
  } else {
    static const bool chosen = pmSpecLocalPMDA("clear") == nullptr &&
                               pmSpecLocalPMDA(("add,60," + kLinuxAgent + ",linux_init").c_str()) == nullptr;
    if (chosen) context_ = pmNewContext(PM_CONTEXT_LOCAL, nullptr);
  }
  const int count = static_cast<int>(names.size());
  require(context_ >= 0 && pmLookupName(count, names.data(), ids_.data()) == count && fetch() >= count,
          "PCP");
}
// NOLINTEND(concurrency-mt-unsafe)

Pcp::~Pcp() { pmDestroyContext(context_); }

int Pcp::fetch() {
  pmResult* result = nullptr;
  if (pmUseContext(context_) < 0 || pmFetch(static_cast<int>(ids_.size()), ids_.data(), &result) < 0)
    return 0;
  int values = 0;
  for (const pmValueSet* set : std::span(&result->vset[0], result->numpmid))
    values += std::max(set->numval, 0);
  pmFreeResult(result);
  return values;
}

}  // namespace hwtap::bench
