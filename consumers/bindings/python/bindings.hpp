// What the parts of the module hwtap._native share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <hwtap/hwtap.hpp>
#include <string>
#include <vector>

namespace hwtap::python {

namespace py = pybind11;

void bind_reader(py::module_& module);
void bind_regions(py::module_& module);
void bind_recording(py::module_& module);

// A name need not be UTF-8. As in Python's file names, each byte that is not becomes a lone surrogate.
inline py::str text_of(std::string_view bytes) {
  return py::reinterpret_steal<py::str>(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

// An argument that is a str, with any such surrogates, or bytes.
struct Name {
  std::string bytes;
};

inline std::vector<std::string> bytes_of(const std::vector<Name>& names) {
  std::vector<std::string> all(names.size());
  std::ranges::transform(names, all.begin(), &Name::bytes);
  return all;
}

// The array takes the vector's memory, with no copy.
template <class Item>
py::array_t<Item> array_of(std::vector<Item> items) {
  auto* kept = new std::vector<Item>(std::move(items));
  const py::capsule owner(kept, [](void* vector) { delete static_cast<std::vector<Item>*>(vector); });
  return py::array_t<Item>(std::ssize(*kept), kept->data(), owner);
}

// The fields of hwtap.Samples.
struct Columns {
  std::vector<std::int64_t> time_ns;
  std::vector<double> value;
  std::vector<std::uint64_t> raw;
  std::vector<std::int8_t> status;

  void add(const hwtap_value& one, hwtap_status its_status) {
    time_ns.push_back(one.time_ns);
    value.push_back(one.value);
    raw.push_back(one.raw);
    status.push_back(static_cast<std::int8_t>(its_status));
  }

  py::object take() {
    return py::module_::import("hwtap").attr("Samples")(array_of(std::move(time_ns)),
                                                        array_of(std::move(value)), array_of(std::move(raw)),
                                                        array_of(std::move(status)));
  }
};

}  // namespace hwtap::python

template <>
struct pybind11::detail::type_caster<hwtap::python::Name> {
  PYBIND11_TYPE_CASTER(hwtap::python::Name, _("str"));

  bool load(handle given, bool convert) {
    // This fails for a surrogate, and is the quick way for all else.
    if (make_caster<std::string> plain; plain.load(given, convert)) {
      value.bytes = cast_op<std::string&&>(std::move(plain));
      return true;
    }
    if (!isinstance<str>(given)) return false;
    value.bytes = given.attr("encode")("utf-8", "surrogateescape").cast<std::string>();
    return true;
  }
};
