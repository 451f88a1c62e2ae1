# libhwtap, and the files by which other builds find it.
hwtap_layer(hwtap_api consumers/api EXCEPT c_api.cpp USES hwtap_shm)
target_include_directories(hwtap_api PUBLIC consumers/api)
hwtap_layer(hwtap_display consumers/display USES hwtap_api)
hwtap_layer(hwtap_analysis consumers/analysis EXCEPT c_api.cpp USES hwtap_display)

add_library(hwtap SHARED consumers/api/c_api.cpp consumers/analysis/c_api.cpp)
add_library(hwtap::hwtap ALIAS hwtap)
target_link_libraries(hwtap PRIVATE hwtap_analysis)
target_include_directories(hwtap INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/consumers/api> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
hwtap_guest_library(hwtap consumers/api/exports.map EXPORT hwtap)
set_target_properties(hwtap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(DIRECTORY consumers/api/hwtap TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(hwtap-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT hwtap NAMESPACE hwtap:: FILE hwtap-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hwtap)
install(FILES ${PROJECT_BINARY_DIR}/hwtap-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/hwtap)

# Relative to the file, so that `cmake --install --prefix` gives a right one.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/hwtap.pc.in hwtap.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hwtap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
