// hung_fs MOUNT CONTROL: a file system in which names that begin "d" are directories, and all others read
// "42". While CONTROL exists, reads hang as a stuck driver's do, and so does a look at the name "slow". Each
// prints a line as it hangs.
#define FUSE_USE_VERSION 31
#include <fuse.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace {

const char* control;

void say(const char* line) {
  std::puts(line);
  (void)std::fflush(stdout);
}

void hang_if_told() {
  if (access(control, F_OK) == 0) say("hung");
  while (access(control, F_OK) == 0) usleep(20'000);
}

void* start(fuse_conn_info* connection, fuse_config* config) {
  // Otherwise the kernel makes the read asynchronous, and the caller never blocks in it.
  connection->want &= ~FUSE_CAP_ASYNC_DIO;
  config->direct_io = 1;
  say("ready");
  return nullptr;
}

int describe(const char* path, struct stat* status, fuse_file_info* /*file*/) {
  const std::string_view name = std::strrchr(path, '/') + 1;
  if (name == "slow") hang_if_told();
  *status = {};
  status->st_mode = name.empty() || name.starts_with('d') ? S_IFDIR | 0755 : S_IFREG | 0444;
  status->st_nlink = 1;
  status->st_size = 4096;
  return 0;
}

int read_file(const char* /*path*/, char* buffer, std::size_t size, off_t offset, fuse_file_info* /*file*/) {
  hang_if_told();
  return offset == 0 ? static_cast<int>(std::string_view("42").copy(buffer, size)) : 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  control = argv[2];
  const fuse_operations operations{.getattr = describe, .read = read_file, .init = start};
  std::array<const char*, 4> words{argv[0], "-f", "-omax_threads=200", argv[1]};
  return fuse_main(words.size(), const_cast<char**>(words.data()), &operations, nullptr);
}
