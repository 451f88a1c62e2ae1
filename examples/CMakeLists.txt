set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(read read.c)
add_executable(latency latency.cpp)
add_library(profiler MODULE profiler.c)
target_link_libraries(read hwtap)
target_link_libraries(latency hwtap Threads::Threads)
target_link_libraries(profiler hwtap)

add_executable(hwtapd_acme source/acme.cpp)
target_link_libraries(hwtapd_acme hwtap_daemon hwtap_sources)

# The tutorials have their reader compile these two. They are here for the linter.
add_library(table_example OBJECT EXCLUDE_FROM_ALL table.c)
pkg_check_modules(mpi QUIET ompi-c)
if(mpi_FOUND)
  add_library(heat_example OBJECT EXCLUDE_FROM_ALL heat.c)
  target_include_directories(heat_example SYSTEM PRIVATE ${mpi_INCLUDE_DIRS})
endif()

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(benchmark_example benchmark.cpp)
  set_target_properties(benchmark_example PROPERTIES OUTPUT_NAME benchmark)
  target_link_libraries(benchmark_example hwtap benchmark::benchmark)
endif()

pkg_check_modules(papi QUIET IMPORTED_TARGET papi)
if(papi_FOUND AND TARGET hwtap_papi)
  add_executable(papi_example papi.c)
  set_target_properties(papi_example PROPERTIES OUTPUT_NAME papi)
  target_link_libraries(papi_example PkgConfig::papi)
endif()

if(TARGET hwtap_fortran)
  add_executable(read_fortran read.f90)
  target_link_libraries(read_fortran hwtap_fortran)
endif()
