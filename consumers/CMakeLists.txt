# The layers beyond those of libhwtap, which library.cmake has. docs/development.md draws their arrows.
hwtap_layer(hwtap_files consumers/stream/files USES hwtap_stream PkgConfig::zstd nlohmann_json::nlohmann_json)
hwtap_layer(hwtap_render_commands consumers/render/commands USES hwtap_render fmt::fmt)
hwtap_layer(hwtap_render_job consumers/render/job USES hwtap_analysis hwtap_render fmt::fmt)
hwtap_layer(hwtap_render_report consumers/render/report USES hwtap_files hwtap_render_job)
include(render/report/assets.cmake)
hwtap_layer(hwtap_render_exports consumers/render/exports EXCEPT trace_protobuf.cpp USES hwtap_analysis hwtap_files hwtap_render fmt::fmt)
hwtap_layer(hwtap_launch consumers/tools/launch USES hwtap_render)
hwtap_layer(hwtap_mpi_helper consumers/mpi/helper USES hwtap_files hwtap_launch hwtap_nvml hwtap_render_job)
hwtap_layer(hwtap_top consumers/tools/top USES hwtap_render fmt::fmt PkgConfig::ncurses)
hwtap_layer(hwtap_doctor consumers/tools/doctor USES hwtap_render fmt::fmt)
hwtap_layer(hwtap_cli consumers/tools/cli EXCEPT main.cpp USES hwtap_doctor hwtap_mpi_helper hwtap_render_commands
  hwtap_render_exports hwtap_render_report hwtap_top CLI11::CLI11)
target_compile_definitions(hwtap_cli PRIVATE HWTAP_VERSION="${PROJECT_VERSION}"
  HWTAP_LIBRARY_DIR="${CMAKE_INSTALL_LIBDIR}")

# ncurses sets feature macros that the standard headers were not compiled with.
set_target_properties(hwtap_top hwtap_cli PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
set_source_files_properties(tools/top/terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(PROTOZERO_INCLUDE_DIR)
  target_sources(hwtap_render_exports PRIVATE render/exports/trace_protobuf.cpp)
  target_include_directories(hwtap_render_exports SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_compile_definitions(hwtap_cli PRIVATE HWTAP_PROTOZERO)
endif()

pkg_check_modules(prometheus QUIET IMPORTED_TARGET prometheus-cpp-core)
find_library(CIVETWEB_LIBRARY civetweb)
find_library(CIVETWEB_CPP_LIBRARY civetweb-cpp)
if(prometheus_FOUND AND CIVETWEB_LIBRARY AND CIVETWEB_CPP_LIBRARY)
  hwtap_layer(hwtap_prometheus consumers/render/prometheus USES hwtap_stream PkgConfig::prometheus)
  hwtap_layer(hwtap_serve consumers/tools/serve USES hwtap_prometheus ${CIVETWEB_CPP_LIBRARY} ${CIVETWEB_LIBRARY})
  target_link_libraries(hwtap_cli PRIVATE hwtap_serve)
  target_compile_definitions(hwtap_cli PRIVATE HWTAP_PROMETHEUS)
endif()

add_executable(hwtap_program tools/cli/main.cpp)
target_link_libraries(hwtap_program PRIVATE hwtap_cli)
set_target_properties(hwtap_program PROPERTIES OUTPUT_NAME hwtap)
add_dependencies(hwtap_program hwtapd)
install(TARGETS hwtap_program)

# Each of these is built if what it needs is found. A sanitized library cannot be loaded into a plain program.
if(NOT HWTAP_SANITIZE)
  add_subdirectory(mpi)
  add_subdirectory(bindings/papi)
  add_subdirectory(bindings/python)
  add_subdirectory(bindings/fortran)
endif()
