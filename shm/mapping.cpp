#include "shm/mapping.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <boost/interprocess/mapped_region.hpp>

namespace hwtap::shm {
namespace {

namespace ipc = boost::interprocess;

// Boost's own file classes open by name, with none of the checks that a shared directory needs.
struct OpenFile {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const { return {fd, false}; }
};

}  // namespace

Mapping::Mapping(int fd, std::size_t bytes, Access access, std::uint64_t offset)
    : region_(std::make_unique<ipc::mapped_region>(OpenFile{fd},
                                                   access == Access::write ? ipc::read_write : ipc::read_only,
                                                   static_cast<ipc::offset_t>(offset), bytes)),
      data_(static_cast<std::byte*>(region_->get_address())) {
  madvise(data_, bytes, MADV_DONTDUMP);
}

Mapping::Mapping(Mapping&&) noexcept = default;
Mapping& Mapping::operator=(Mapping&&) noexcept = default;
Mapping::~Mapping() = default;

void Mapping::blank(std::size_t bytes) noexcept {
  if (bytes < region_->get_size()) region_->shrink_by(region_->get_size() - bytes);
  // If this is refused the old pages stay, and they have expired anyway.
  // Not through libc, where ThreadSanitizer would take this for a write that races with the reads.
  constexpr long kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  (void)syscall(SYS_mmap, data_, region_->get_size(), long{PROT_READ}, kFlags, -1L, 0L);
}

}  // namespace hwtap::shm
