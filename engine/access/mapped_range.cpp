#include "engine/access/mapped_range.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/access/root.hpp"

namespace hwtap::engine {
namespace {

using shm::Cause;

std::uint64_t hexadecimal_in(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 16); }

// The kernel maps a BAR from the start of its page, and a small BAR may start later.
std::uint64_t start_of_bar(const Path& resource) {
  const std::string name = resource.filename();
  if (!name.starts_with("resource") || name.size() <= 8 || !is_digit(name[8])) return 0;
  std::istringstream table(text_of(resource.parent_path() / "resource"));
  std::string row;
  for (int bar = 0; bar <= name[8] - '0'; ++bar) std::getline(table, row);
  return hexadecimal_in(row);
}

std::string remedy_for(int error, bool is_bar) {
  const std::string lockdown = text_of("/sys/kernel/security/lockdown");
  if (error == EPERM && !lockdown.empty() && lockdown.find("[none]") == std::string::npos) {
    return "the kernel is in lockdown, which forbids this even to root; boot without it (Secure Boot turns "
           "it on)";
  }
  if (error == EPERM || error == EACCES) {
    return geteuid() == 0
               ? "root lacks the privilege here: check the container's capabilities, and kernel lockdown"
               : "this takes privilege; run the engine as root, or give its user read access";
  }
  if (error == EINVAL && is_bar) {
    return "if a driver is bound, the kernel keeps the BAR to itself; boot with iomem=relaxed, or unbind the "
           "driver";
  }
  if (error == ENOENT || error == ENOTDIR) return "check the path";
  return is_bar ? "only a memory BAR can be mapped, and not one of I/O ports"
                : "check that it can be mapped, and that the range lies inside it";
}

[[noreturn]] void refuse(const char* action, const std::string& path, int error, bool is_bar) {
  Cause cause = error == ENOENT || error == ENOTDIR ? Cause::missing : Cause::failed;
  if (error == EPERM || error == EACCES) cause = Cause::denied;
  throw MapError(cause, fmt::format("cannot {} {}: {}; {}", action, quote(path), error_text(error),
                                    remedy_for(error, is_bar)));
}

}  // namespace

constinit thread_local sigjmp_buf* volatile MappedRange::escape_ = nullptr;

void MappedRange::on_bus_error(int signal) {
  sigjmp_buf* const target = escape_;
  escape_ = nullptr;
  if (target != nullptr) siglongjmp(*target, 1);  // NOLINT(cert-err52-cpp)
  (void)std::signal(signal, SIG_DFL);
  (void)raise(signal);
}

MappedRange::MappedRange(FileRange range) : range_(std::move(range)) {
  // The handler never returns, so the signal must not be blocked while it runs.
  struct sigaction action {};
  action.sa_handler = on_bus_error;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGBUS, &action, nullptr);

  // O_SYNC asks /dev/mem for no caching. O_NONBLOCK keeps a FIFO from hanging us.
  file_ = Descriptor(open(range_.path.c_str(), O_RDONLY | O_SYNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  struct statfs system {};
  if (!file_ || fstat(file_.get(), &status) != 0 || fstatfs(file_.get(), &system) != 0) {
    refuse("open", range_.path, errno, false);
  }
  const bool is_bar = S_ISREG(status.st_mode) && system.f_type == SYSFS_MAGIC;
  plain_ = S_ISREG(status.st_mode) && !is_bar;
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const std::uint64_t end = range_.offset + range_.bytes;
  const Path maps = fmt::format("/sys/dev/char/{}:{}/maps", major(status.st_rdev), minor(status.st_rdev));
  std::uint64_t first = range_.offset;
  std::uint64_t file_offset = 0;
  if (S_ISCHR(status.st_mode) && present(maps)) {
    // To UIO, mmap's offset is the number of a map, which is always mapped from its start.
    const Path map = maps / ("map" + std::to_string(range_.uio_map));
    const std::uint64_t size = hexadecimal_in(text_of(map / "size"));
    if (end > size) refuse_size(size, "UIO map");
    first += hexadecimal_in(text_of(map / "offset")) % page;
    file_offset = range_.uio_map * page;
  } else {
    if (range_.uio_map != 0)
      throw MapError(Cause::out_of_range, quote(range_.path) + " is no UIO device; remove map");
    if (is_bar && end > static_cast<std::uint64_t>(status.st_size)) refuse_size(status.st_size, "BAR");
    if (is_bar) first += start_of_bar(resolve(range_.path)) % page;
    file_offset = first / page * page;
    first %= page;
  }
  page_bytes_ = shm::round_up(first + range_.bytes, page);
  pages_ = mmap(nullptr, page_bytes_, PROT_READ, MAP_SHARED, file_.get(), static_cast<off_t>(file_offset));
  if (pages_ == MAP_FAILED) refuse("map", range_.path, errno, is_bar);
  base_ = static_cast<const volatile std::byte*>(pages_) + first;
  // If this is refused, a page that has been evicted costs one sample a fault.
  if (plain_) mlock2(pages_, page_bytes_, MLOCK_ONFAULT);
}

MappedRange::~MappedRange() { munmap(pages_, page_bytes_); }

void MappedRange::refuse_size(std::uint64_t size, const char* what) const {
  throw MapError(Cause::out_of_range, fmt::format("{0} bytes at offset {1:#x} ({1}) end at {2}, past the {3} "
                                                  "bytes of the {4} {5}; correct an offset",
                                                  range_.bytes, range_.offset, range_.offset + range_.bytes,
                                                  size, what, quote(range_.path)));
}

bool MappedRange::is_whole() const noexcept {
  return !plain_ || lseek(file_.get(), 0, SEEK_END) >= static_cast<off_t>(range_.offset + range_.bytes);
}

void MappedRange::check_size() const {
  if (!is_whole()) refuse_size(lseek(file_.get(), 0, SEEK_END), "file");
}

bool pages_may_block(const std::string& path) {
  constexpr auto kLocal =
      std::to_array<long>({SYSFS_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC, HUGETLBFS_MAGIC, EXT4_SUPER_MAGIC,
                           XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC});
  struct statfs system {};
  return statfs(path.c_str(), &system) != 0 || std::ranges::count(kLocal, system.f_type) == 0;
}

}  // namespace hwtap::engine
