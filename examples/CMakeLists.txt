set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(latency latency.cpp)
target_link_libraries(latency hwtap Threads::Threads)
