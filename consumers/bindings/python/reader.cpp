// Reader, Metric and Value. Every call into the library holds the GIL, so none can race a close or a fork.
#include <pybind11/stl.h>

#include <chrono>
#include <optional>

#include "consumers/bindings/python/bindings.hpp"
#include "consumers/stream/handles/attachment.hpp"
#include "shm/lent_names.hpp"

namespace hwtap::python {
namespace {

using namespace std::chrono_literals;
using namespace py::literals;

// Sets Python's pending exception to the package's class for the error's status.
void set_python_error(const Error& error) {
  try {
    const py::object made =
        py::module_::import("hwtap._errors").attr("for_status")(error.status(), text_of(error.what()));
    PyErr_SetObject(made.get_type().ptr(), made.ptr());
  } catch (py::error_already_set& raised) {
    raised.restore();
  }
}

struct OpenReader {
  std::optional<std::string> segment;
  std::unique_ptr<Reader> reader;

  Reader& get() const {
    if (!reader) throw py::value_error("the reader is closed");
    return *reader;
  }
};

using SharedReader = std::shared_ptr<OpenReader>;

SharedReader open_reader(const py::object& segment) {
  auto opened = std::make_shared<OpenReader>();
  // The name is kept, so that a pickled copy in another process reads the same segment.
  if (!segment.is_none()) {
    opened->segment = py::module_::import("os").attr("fsencode")(segment).cast<std::string>();
  } else if (const shm::InheritedSegment inherited = shm::inherited_segment(); inherited.is_named) {
    opened->segment = inherited.name;
  }
  opened->reader = std::make_unique<Reader>(opened->segment ? opened->segment->c_str() : nullptr);
  return opened;
}

struct FoundMetric {
  SharedReader owner;
  Metric handle;

  Description about() const { return owner->get().describe(handle); }
  Value sample() const { return owner->get().read(handle); }

  double checked(const Value& value) const {
    if (value) return value.value;
    const char* why =
        value.status == HWTAP_STALE
            ? " is stale: its engine or device has stopped answering; Reader.refresh() follows a new engine"
        : value.status == HWTAP_SATURATED
            ? " is stuck at its maximum; sample() gives that lower bound"
            : " is unavailable: its device is gone, asleep or unreadable; hwtap get says which";
    throw Error(value.status, about().full_name + std::string(why));
  }

  double wait(std::optional<double> timeout) const {
    const auto start = std::chrono::steady_clock::now();
    const auto nap =
        std::clamp<std::chrono::nanoseconds>(std::chrono::nanoseconds(about().period_ns / 20), 50us, 5ms);
    for (const std::uint64_t first = sample().sequence;;) {
      const Value value = sample();
      if (value.sequence != first || value.status == HWTAP_STALE || value.status == HWTAP_UNAVAILABLE)
        return checked(value);
      if (timeout && std::chrono::steady_clock::now() - start > std::chrono::duration<double>(*timeout)) {
        PyErr_SetObject(PyExc_TimeoutError,
                        text_of(about().full_name + std::string(" had no new sample in time")).ptr());
        throw py::error_already_set();
      }
      py::module_::import("time").attr("sleep")(std::chrono::duration<double>(nap).count());
    }
  }

  py::object history() const {
    Columns columns;
    Samples samples;
    const std::uint64_t last = sample().sequence;
    for (std::uint64_t cursor = 0;
         cursor < last && detail::check(owner->get().read_since({handle}, cursor, samples)) == HWTAP_OK &&
         samples.size() > 0;) {
      for (std::size_t i = 0; i < samples.size(); ++i) columns.add(samples.at(i), samples.at(i).status);
    }
    return columns.take();
  }
};

std::vector<Metric> handles_of(const SharedReader& owner, const std::vector<FoundMetric>& metrics) {
  std::vector<Metric> handles;
  for (const FoundMetric& metric : metrics) {
    if (metric.owner != owner) throw py::value_error("a metric is another reader's; find it with this one");
    handles.push_back(metric.handle);
  }
  return handles;
}

void bind_value(py::module_& module) {
  py::class_<Value>(module, "Value",
                    "One reading. The value is NaN unless the status is 'ok' or 'saturated'.")
      .def_readonly("value", &Value::value)
      .def_readonly("raw", &Value::raw)
      .def_readonly("time_ns", &Value::time_ns)
      .def_readonly("sequence", &Value::sequence)
      .def_property_readonly("status", [](const Value& value) { return hwtap_status_name(value.status); })
      .def("__bool__", [](const Value& value) { return value.status == HWTAP_OK; })
      .def("__repr__", [](const Value& value) {
        return py::str("<hwtap.Value {} {}>").format(value.value, hwtap_status_name(value.status));
      });
}

// Metric.read() bypasses pybind11, whose dispatch would cost several times the read.
PyObject* read_metric(PyObject* self, PyObject*) {
  try {
    const auto& metric = py::handle(self).cast<const FoundMetric&>();
    return PyFloat_FromDouble(metric.checked(metric.sample()));
  } catch (const Error& error) {
    set_python_error(error);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
  return nullptr;
}

void bind_metric(py::module_& module) {
  py::class_<FoundMetric> metric(module, "Metric", "One metric of a Reader's.");
  static PyMethodDef read{"read", read_metric, METH_NOARGS,
                          "The latest value. It raises NoValueError if that is not live."};
  metric.attr("read") = py::reinterpret_steal<py::object>(
      PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(metric.ptr()), &read));
  for (const auto& [name, member] : {std::pair("full_name", &Description::full_name),
                                     {"name", &Description::name},
                                     {"unit", &Description::unit},
                                     {"help", &Description::help},
                                     {"group", &Description::group}}) {
    metric.def_property_readonly(
        name, [text = member](const FoundMetric& self) { return text_of(self.about().*text); });
  }
  metric
      .def_property_readonly("kind",
                             [](const FoundMetric& self) {
                               return std::array{"counter", "gauge", "bits", "info"}.at(self.about().kind);
                             })
      .def_property_readonly("period_ns", [](const FoundMetric& self) { return self.about().period_ns; })
      .def_property_readonly("labels",
                             [](const FoundMetric& self) {
                               const Description about = self.about();
                               py::dict labels;
                               for (std::size_t i = 0; i < about.label_count; ++i)
                                 labels[text_of(about.label_keys[i])] = text_of(about.label_values[i]);
                               return labels;
                             })
      .def_property_readonly("bit_names",
                             [](const FoundMetric& self) {
                               const Description about = self.about();
                               py::list names;
                               for (std::size_t i = 0; i < about.bit_count; ++i)
                                 names.append(text_of(about.bit_names[i]));
                               return names;
                             })
      .def("sample", &FoundMetric::sample, "The latest reading, with its status.")
      .def("wait", &FoundMetric::wait, "timeout"_a = py::none(), "As read(), of the next sample.")
      .def("history", &FoundMetric::history, "Every sample that the ring holds, oldest first.")
      .def("__repr__",
           [](const FoundMetric& self) {
             return text_of(std::string("<hwtap.Metric ") +
                            (self.owner->reader ? self.about().full_name : "of a closed reader") + '>');
           })
      .def(py::pickle(
          [](const FoundMetric& self) {
            return py::make_tuple(self.owner, py::bytes(self.about().full_name));
          },
          [](const py::tuple& state) {
            const auto owner = state[0].cast<SharedReader>();
            return FoundMetric{owner, owner->get().find(state[1].cast<std::string>())};
          }));
}

}  // namespace

void bind_reader(py::module_& module) {
  py::register_local_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const Error& error) {
          set_python_error(error);
        }
      });
  bind_value(module);
  bind_metric(module);
  module.def("await_sources", [](const std::string& segment) {
    stream::Attachment reader{stream::Locator(segment.c_str())};
    const py::gil_scoped_release others_run;
    return reader.await_sources([] {
      const py::gil_scoped_acquire held;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  });
  py::class_<OpenReader, SharedReader>(
      module, "Reader", "Reads a segment: the one named, $HWTAP_SEGMENT, or a running engine's.")
      .def(py::init(&open_reader), "segment"_a = py::none())
      .def(
          "find",
          [](const SharedReader& self, const Name& pattern) {
            return FoundMetric{self, self->get().find(pattern.bytes)};
          },
          "pattern"_a, "The one metric that matches.")
      .def(
          "metrics",
          [](const SharedReader& self, const Name& pattern) {
            py::list found;
            for (const Metric handle : self->get().list(pattern.bytes))
              found.append(FoundMetric{self, handle});
            return found;
          },
          "pattern"_a = "*", "All that match.")
      .def(
          "refresh",
          [](const OpenReader& self) { return detail::check(self.get().refresh()) == HWTAP_RESTARTED; },
          "Follows a restarted engine. True if there was one: counters then need new baselines.")
      .def(
          "sample_now",
          [](const SharedReader& self, const std::vector<FoundMetric>& metrics) {
            return self->get().sample_now(handles_of(self, metrics)) == HWTAP_OK;
          },
          "metrics"_a = py::tuple(),
          "Has those metrics sampled, or else all, and waits. False if any was left out, or did not answer.")
      .def(
          "request_period",
          [](const SharedReader& self, double seconds, const std::vector<FoundMetric>& metrics) {
            if (!(seconds == 0 || (seconds >= 1e-7 && seconds <= 3600)))
              throw py::value_error("a period is in seconds, from 1e-7 to 3600, or 0 to give it up");
            const auto period =
                std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
            return std::chrono::duration<double>(
                       self->get().request_period(period, handles_of(self, metrics)))
                .count();
          },
          "seconds"_a, "metrics"_a = py::tuple(),
          "Has those metrics, or else all, sampled this often until the reader closes. Returns the seconds "
          "granted.")
      .def("close", [](OpenReader& self) { self.reader.reset(); })
      .def("__enter__", [](const SharedReader& self) { return self; })
      .def("__exit__", [](OpenReader& self, const py::args&) { self.reader.reset(); })
      .def(py::pickle(
          [](const OpenReader& self) {
            return self.get(),
                   py::make_tuple(self.segment ? py::object(py::bytes(*self.segment)) : py::none());
          },
          [](const py::tuple& state) { return open_reader(state[0]); }));
}

}  // namespace hwtap::python
