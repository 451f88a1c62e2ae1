// The entry point of the module hwtap._native.
#include "consumers/bindings/python/bindings.hpp"

PYBIND11_MODULE(_native, module) {
  hwtap::python::bind_reader(module);
  hwtap::python::bind_regions(module);
  hwtap::python::bind_recording(module);
}
