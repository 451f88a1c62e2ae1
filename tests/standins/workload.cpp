// Does known amounts of work, each in a region: workload BYTES PAGES [NAME]
#include <arpa/inet.h>
#include <sys/mman.h>
#include <unistd.h>

#include <hwtap/hwtap.hpp>
#include <thread>

namespace {

// So that a region's work lies between samples that are its own.
void await_samples() {
  try {
    const hwtap::Reader reader;
    for (const hwtap::Metric metric : reader.list("vmstat.pgfault")) {
      for (const auto first = reader.read(metric).sequence; reader.read(metric).sequence < first + 3;)
        usleep(1000);
    }
  } catch (const hwtap::Error&) {
    // There is no engine to wait for.
  }
}

// In datagrams of 1000 bytes, counting their 28 of headers.
bool send_bytes(long bytes) {
  const int socket_fd = socket(AF_INET, SOCK_DGRAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  bool sound = bind(socket_fd, name, size) == 0 && getsockname(socket_fd, name, &size) == 0 &&
               connect(socket_fd, name, size) == 0;
  for (std::string data(972, 'x'); sound && bytes > 0; bytes -= 1000)
    sound =
        send(socket_fd, data.data(), data.size(), 0) > 0 && recv(socket_fd, data.data(), data.size(), 0) > 0;
  return sound;
}

void touch_pages(long pages) {
  const long page = sysconf(_SC_PAGESIZE);
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(memory), pages * page, MADV_NOHUGEPAGE);
  for (long i = 0; i < pages; ++i) memory[i * page] = 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const hwtap::Region all(argc > 3 ? argv[3] : "all");
  std::thread([&] {
    const hwtap::Region region("touch");
    await_samples();
    touch_pages(std::strtol(argv[2], nullptr, 10));
    await_samples();
  }).join();
  const hwtap::Region region("send");
  await_samples();
  const auto begin = std::chrono::steady_clock::now();
  const bool sent = send_bytes(std::strtol(argv[1], nullptr, 10));
  hwtap::mark(argc > 3 ? argv[3] : "sending", begin, std::chrono::steady_clock::now());
  await_samples();
  return sent ? 0 : 1;
}
