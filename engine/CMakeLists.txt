hwtap_layer(hwtap_access engine/access
  amdgpu_info.cpp ethtool.cpp file_ring.cpp fwctl.cpp interfaces.cpp kept_file.cpp mapped_range.cpp nvml.cpp
  root.cpp smi_counter.cpp
  USES hwtap_shm fmt::fmt PkgConfig::uring ${CMAKE_DL_LIBS})
target_include_directories(hwtap_access SYSTEM PRIVATE ${drm_INCLUDE_DIRS})
hwtap_layer(hwtap_decode engine/decode
  cpuid.cpp numbers.cpp register_passes.cpp registers.cpp stencil.cpp xrt.cpp
  gpu_metrics/layouts.cpp gpu_metrics/meaning.cpp gpu_metrics/shape.cpp
  prm/builtin.cpp prm/constants.cpp prm/header.cpp prm/layout.cpp prm/meaning.cpp prm/outline.cpp
  prm/tokens.cpp
  USES hwtap_shm)
hwtap_layer(hwtap_config engine/config
  config_file.cpp input.cpp mmio_section.cpp section.cpp trust.cpp values.cpp
  USES hwtap_decode fmt::fmt tomlplusplus::tomlplusplus)
hwtap_layer(hwtap_hardware engine/hardware
  cpuinfo.cpp describe.cpp devices.cpp topology.cpp
  USES hwtap_access hwtap_decode PkgConfig::hwloc)
hwtap_layer(hwtap_sources engine/sources
  attributes.cpp rows.cpp survey.cpp table.cpp
  cpu.cpp cpufreq.cpp disk.cpp ethtool.cpp file.cpp hwmon.cpp infiniband.cpp memory.cpp mlx5.cpp mmio.cpp
  net.cpp powercap.cpp pressure.cpp thermal.cpp vmstat.cpp gpu.cpp
  cray.cpp edac.cpp interrupts.cpp numa.cpp per_cpu.cpp schedstat.cpp smi.cpp tcp.cpp tuning.cpp
  cgroup/discover.cpp cgroup/probe.cpp
  amdgpu/discover.cpp amdgpu/probe.cpp amdgpu/sensors.cpp amdgpu/summary.cpp amdgpu/tables.cpp
  nvidia/discover.cpp nvidia/groups.cpp nvidia/probe.cpp xrt/bitstream.cpp xrt/discover.cpp xrt/sensors.cpp xrt/usage.cpp
  USES hwtap_config hwtap_hardware)
hwtap_layer(hwtap_sampling engine/sampling
  cpu_set.cpp engine.cpp group.cpp group_sheet.cpp lanes.cpp pinned_lane.cpp publisher.cpp ring_lane.cpp
  self_probe.cpp supervisor.cpp task.cpp
  USES hwtap_sources)
# The shared libarchive loads libxml2 and ICU, which would add a third to every engine's memory.
find_library(archive_library NAMES libarchive.a archive REQUIRED)
hwtap_layer(hwtap_capture engine/capture
  archive.cpp capture.cpp scrub.cpp tree.cpp
  USES hwtap_sources ${archive_library} ZLIB::ZLIB)
hwtap_layer(hwtap_daemon engine/daemon
  decode_command.cpp engine_lock.cpp options.cpp
  USES hwtap_capture hwtap_sampling CLI11::CLI11)
target_compile_definitions(hwtap_daemon PRIVATE HWTAP_VERSION="${PROJECT_VERSION}")

add_executable(hwtapd daemon/main.cpp)
target_link_libraries(hwtapd PRIVATE hwtap_daemon)
install(TARGETS hwtapd)
