hwtap_layer(hwtap_launch consumers/launch USES hwtap_shm)
hwtap_layer(hwtap_compare consumers/compare USES hwtap_analysis fmt::fmt nlohmann_json::nlohmann_json)
hwtap_layer(hwtap_job consumers/job USES hwtap_analysis fmt::fmt nlohmann_json::nlohmann_json)
hwtap_layer(hwtap_recording consumers/recording USES hwtap_job PkgConfig::zstd)
include(recording/assets.cmake)
hwtap_layer(hwtap_mpi_helper consumers/mpi/helper USES hwtap_launch hwtap_recording hwtap_nvml)
hwtap_layer(hwtap_top consumers/top USES hwtap_display fmt::fmt PkgConfig::ncurses)
hwtap_layer(hwtap_doctor consumers/doctor USES hwtap_display fmt::fmt)
hwtap_layer(hwtap_cli consumers/cli EXCEPT main.cpp
  USES hwtap_compare hwtap_doctor hwtap_mpi_helper hwtap_top CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(hwtap_cli PRIVATE HWTAP_VERSION="${PROJECT_VERSION}"
  HWTAP_LIBRARY_DIR="${CMAKE_INSTALL_LIBDIR}")

# ncurses sets feature macros that the standard headers were not compiled with.
set_target_properties(hwtap_top hwtap_cli PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
set_source_files_properties(top/terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

pkg_check_modules(prometheus QUIET IMPORTED_TARGET prometheus-cpp-core)
find_library(CIVETWEB_LIBRARY civetweb)
find_library(CIVETWEB_CPP_LIBRARY civetweb-cpp)
if(prometheus_FOUND AND CIVETWEB_LIBRARY AND CIVETWEB_CPP_LIBRARY)
  hwtap_layer(hwtap_prometheus consumers/prometheus
    USES hwtap_analysis PkgConfig::prometheus ${CIVETWEB_CPP_LIBRARY} ${CIVETWEB_LIBRARY})
  target_link_libraries(hwtap_cli PRIVATE hwtap_prometheus)
  target_compile_definitions(hwtap_cli PRIVATE HWTAP_PROMETHEUS)
endif()

add_executable(hwtap_program cli/main.cpp)
target_link_libraries(hwtap_program PRIVATE hwtap_cli)
set_target_properties(hwtap_program PROPERTIES OUTPUT_NAME hwtap)
add_dependencies(hwtap_program hwtapd)
install(TARGETS hwtap_program)

# Each of these is built if what it needs is found. A sanitized library cannot be loaded into a plain program.
if(NOT HWTAP_SANITIZE)
  add_subdirectory(mpi)
  add_subdirectory(papi)
  add_subdirectory(python)
  add_subdirectory(fortran)
endif()
