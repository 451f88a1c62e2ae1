hwtap_layer(hwtap_api consumers/api
  attachment.cpp catalogue.cpp locator.cpp pattern.cpp reads.cpp
  USES hwtap_shm)
target_include_directories(hwtap_api PUBLIC api)

# This is loaded into other people's programs, so it brings its own C++ runtime and exports only hwtap_*.
add_library(hwtap SHARED api/c_api.cpp)
target_link_libraries(hwtap PRIVATE hwtap_api)
target_include_directories(hwtap INTERFACE api)
target_link_options(hwtap PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
if(NOT HWTAP_SANITIZE)
  target_link_options(hwtap PRIVATE -static-libstdc++ -static-libgcc -Wl,-z,defs)
endif()
set_target_properties(hwtap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS hwtap)
install(DIRECTORY api/hwtap TYPE INCLUDE)
