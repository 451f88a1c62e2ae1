# The tests that need only the reader, as a project of their own, for scripts/test-arm.
cmake_minimum_required(VERSION 3.25)
project(hwtap_ring_tests LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_FLAGS_RELEASE "")
cmake_path(SET top NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

include(${top}/cmake/ccache.cmake)
set(BUILD_GMOCK OFF CACHE BOOL "")
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
set(Boost_INCLUDE_DIR /usr/include)
add_subdirectory(${top} hwtap)
include(tear_race.cmake)

add_executable(ring_tests ../unit/segment_test.cpp ../support/process.cpp ../support/scratch.cpp)
target_include_directories(ring_tests PRIVATE ${top})
target_link_libraries(ring_tests hwtap hwtap_shm gtest_main)
foreach(program tear_race tear_race_unchecked)
  target_compile_options(${program} PRIVATE -O2)
  file(GENERATE OUTPUT ${program}.sh CONTENT "#!/bin/sh\nexec qemu-aarch64 '$<TARGET_FILE:${program}>'\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
target_compile_definitions(ring_tests PRIVATE SOURCE_DIR="${top}"
  TEAR_RACE="${PROJECT_BINARY_DIR}/tear_race.sh" TEAR_RACE_UNCHECKED="${PROJECT_BINARY_DIR}/tear_race_unchecked.sh")
