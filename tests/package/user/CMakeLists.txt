# A user's project: it takes hwtap from a git URL if it is given one, and otherwise from where it is installed.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)

if(URL)
  include(FetchContent)
  FetchContent_Declare(hwtap GIT_REPOSITORY ${URL} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(hwtap)
else()
  find_package(hwtap 0.1 REQUIRED)
endif()

add_executable(read read.c)
target_link_libraries(read PRIVATE hwtap::hwtap)
