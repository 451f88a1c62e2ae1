// Regions, marks and the follower.
#include <pybind11/stl.h>

#include <mutex>
#include <optional>

#include "consumers/bindings/python/bindings.hpp"

namespace hwtap::python {
namespace {

struct SharedFollower {
  SharedFollower(const std::vector<Name>& patterns, const std::optional<std::string>& segment)
      : follower(bytes_of(patterns), HWTAP_FOLLOW_ON_THREAD, segment ? segment->c_str() : nullptr) {}

  // A summary may wait for samples, so other Python threads run meanwhile.
  std::string summary(std::uint32_t format) {
    const py::gil_scoped_release released;
    const std::scoped_lock lock(mutex);
    return follower.summary(format);
  }

  Follower follower;
  std::mutex mutex;
};

}  // namespace

void bind_regions(py::module_& module) {
  module.def("region_begin", [](const Name& name) { return hwtap_region_begin(name.bytes.c_str()); });
  module.def("region_begin_with_limit", [](const Name& name, std::int64_t limit_ns) {
    return hwtap_region_begin_with_limit(name.bytes.c_str(), limit_ns);
  });
  module.def("region_begin_with_percentile", [](const Name& name, double percentile) {
    return hwtap_region_begin_with_percentile(name.bytes.c_str(), percentile);
  });
  module.def("region_end", hwtap_region_end);
  module.def(
      "mark",
      [](const Name& name, std::int64_t begin_ns, std::int64_t end_ns) {
        detail::check(hwtap_mark(name.bytes.c_str(), begin_ns, end_ns));
      },
      py::arg("name"), py::arg("begin_ns"), py::arg("end_ns"),
      "Says that something was slow between these times of time.monotonic_ns().");
  py::class_<SharedFollower>(module, "Follower")
      .def(py::init<const std::vector<Name>&, const std::optional<std::string>&>())
      .def("json", [](SharedFollower& self) { return text_of(self.summary(HWTAP_JSON)); })
      .def("text", [](SharedFollower& self) { return text_of(self.summary(HWTAP_TEXT)); });
}

}  // namespace hwtap::python
