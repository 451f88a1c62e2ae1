// libhwtap_papi.so: registers each metric as a software-defined event of PAPI's.
#include <dlfcn.h>
#include <sde_lib.h>

#include <algorithm>
#include <hwtap/hwtap.hpp>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "consumers/papi/event.hpp"

namespace hwtap::papi {
namespace {

constexpr std::string_view kPrefix = "hwtap::";

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

class Events {
 public:
  // This runs in every process that inherits the preload, so it is silent.
  void add_all() {
    if (!attach()) return;
    for (const Metric metric : reader_->list()) {
      const std::string name = reader_->describe(metric).full_name;
      add(name, metric);
      add(replaced(name, ',', '+'), metric);
    }
  }

  // Any pattern for one metric is an event's name too.
  void add_by_pattern(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (!attach()) return complain_once("hwtap: " + failure_ + ". Its PAPI events read -1.\n");
    const bool is_first_use = asked_.insert(name).second;
    if (reader_->refresh() < 0) {
      // It has died since this library was loaded. An event that is not registered reads -1.
      if (is_first_use) papi_sde_unregister_counter(library_, name.c_str());
      return complain_once(std::string("hwtap: ") + hwtap_last_error() + ". Its PAPI events read -1.\n");
    }
    if (events_.contains(name)) return;
    std::string why;
    for (const std::string& pattern : {name, replaced(name, '+', ',')}) {
      try {
        return add(name, reader_->find(pattern));
      } catch (const Error& error) {
        why = error.what();
      }
    }
    events_[name];
    (void)fprintf(stderr, "hwtap: %s. That PAPI event reads -1.\n", why.c_str());
  }

 private:
  bool attach() {
    try {
      if (reader_) return true;
      auto opened = std::make_unique<Reader>();
      // With a dead engine there are no events, since a counter of its would read as one that did not move.
      if (opened->refresh() < 0) throw Error(HWTAP_ERROR_NO_ENGINE, hwtap_last_error());
      reader_ = std::move(opened);

    } catch (const Error& error) {
      failure_ = error.what();
    }
    return reader_ != nullptr;
  }

  void add(const std::string& name, Metric metric) {
    std::optional<Event>& event = events_[name];
    if (event) return;
    Event& added = event.emplace(reader_->get(), metric, reader_->describe(metric));

    papi_sde_register_counter_cb(
        library_, name.c_str(), PAPI_SDE_RO | (added.is_counter() ? PAPI_SDE_DELTA : PAPI_SDE_INSTANT),
        PAPI_SDE_long_long, [](void* one) { return static_cast<Event*>(one)->read(); }, &added);
    papi_sde_describe_counter(library_, name.c_str(), added.help().c_str());
  }

  std::mutex mutex_;
  papi_handle_t library_ = papi_sde_init("hwtap");
  std::unique_ptr<Reader> reader_;
  std::string failure_;
  std::set<std::string> asked_;
  std::map<std::string, std::optional<Event>> events_;
};

// Never destroyed, since PAPI may be read as the program exits.
Events& events() {
  static auto* const made = new Events;
  return *made;
}

template <class Body>
void never_failing(Body body) noexcept {
  try {
    body();
  } catch (const std::exception& error) {
    (void)fprintf(stderr, "hwtap: %s\n", error.what());
  }
}

[[gnu::constructor]] void register_at_load() {
  never_failing([] { events().add_all(); });
}

}  // namespace
}  // namespace hwtap::papi

// PAPI asks libsde for each event by this call, and libsde accepts any name in silence. Standing before it,
// we can take a pattern, and say what is wrong with a name. Were a PAPI not to call it, the full names would
// still work.
extern "C" [[gnu::visibility("default")]] int sde_ti_name_to_code(const char* name, uint32_t* code) {
  using namespace hwtap::papi;
  if (std::string_view(name).starts_with(kPrefix))
    never_failing([&] { events().add_by_pattern(name + kPrefix.size()); });
  const auto next =
      reinterpret_cast<int (*)(const char*, uint32_t*)>(dlsym(RTLD_NEXT, "sde_ti_name_to_code"));
  return next == nullptr ? SDE_ENOEVNT : next(name, code);
}
