find_package(Python 3.9 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND)
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/hwtap)
hwtap_layer(hwtap_python_parts consumers/python reader.cpp recording.cpp regions.cpp
  USES hwtap hwtap_recording pybind11::module)
set_target_properties(hwtap_python_parts PROPERTIES CXX_VISIBILITY_PRESET hidden DISABLE_PRECOMPILE_HEADERS ON)
pybind11_add_module(hwtap_python NO_EXTRAS module.cpp)
target_link_libraries(hwtap_python PRIVATE hwtap_python_parts)
target_link_options(hwtap_python PRIVATE -Wl,--exclude-libs,ALL)

set(HWTAP_PYTHON_DIR lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/dist-packages CACHE STRING
    "Where the Python package is installed, under the prefix")
file(RELATIVE_PATH to_library /${HWTAP_PYTHON_DIR}/hwtap /${CMAKE_INSTALL_LIBDIR})
set_target_properties(hwtap_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/${to_library})
foreach(file __init__.py _engine.py _errors.py _native.pyi _recording.py _regions.py py.typed)
  configure_file(hwtap/${file} ${package}/${file} COPYONLY)
  install(FILES hwtap/${file} DESTINATION ${HWTAP_PYTHON_DIR}/hwtap)
endforeach()
install(TARGETS hwtap_python DESTINATION ${HWTAP_PYTHON_DIR}/hwtap)
