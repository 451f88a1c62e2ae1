#include "engine/access/amdgpu_info.hpp"

#include <amdgpu_drm.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>

namespace hwtap::engine {

int AmdgpuInfo::read(Sensor sensor, std::uint32_t& value) noexcept {
  constexpr std::array<std::uint32_t, 6> kIds{AMDGPU_INFO_SENSOR_GFX_SCLK,      AMDGPU_INFO_SENSOR_GFX_MCLK,
                                              AMDGPU_INFO_SENSOR_GPU_TEMP,      AMDGPU_INFO_SENSOR_GPU_LOAD,
                                              AMDGPU_INFO_SENSOR_GPU_AVG_POWER, AMDGPU_INFO_SENSOR_VDDGFX};
  if (!file_) file_ = Descriptor(open(path_.c_str(), O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!file_) return errno;
  drm_amdgpu_info request{};
  request.return_pointer = reinterpret_cast<std::uintptr_t>(&value);
  request.return_size = sizeof value;
  request.query = AMDGPU_INFO_SENSOR;
  request.sensor_info.type = kIds[static_cast<std::size_t>(sensor)];
  return ioctl(file_.get(), DRM_IOCTL_AMDGPU_INFO, &request) == 0 ? 0 : errno;
}

}  // namespace hwtap::engine
