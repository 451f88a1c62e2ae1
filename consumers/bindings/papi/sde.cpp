// libhwtap_papi.so: registers each metric as a software-defined event of PAPI's.
#include <dlfcn.h>
#include <link.h>
#include <sde_lib.h>

#include <algorithm>
#include <hwtap/hwtap.hpp>
#include <map>
#include <mutex>
#include <utility>

#include "consumers/bindings/papi/regions.hpp"

namespace hwtap::papi {
namespace {

constexpr std::string_view kPrefix = "hwtap::";

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

// Set while PAPI_start or PAPI_reset reads an event. A signal handler may call those, so this storage must
// not allocate.
[[gnu::tls_model("initial-exec")]] thread_local bool is_starting = false;

// An event as PAPI sees it.
struct RegisteredEvent {
  explicit RegisteredEvent(const std::string& name) {
    const char* list = std::getenv("PAPI_EVENTS");  // NOLINT(concurrency-mt-unsafe): as PAPI does
    is_subtracted = list != nullptr && regions_subtract(std::string(kPrefix) + name, list);
  }

  long long read() noexcept {
    if (is_starting) {
      // The event keeps its own baseline, so PAPI is left nothing to subtract.
      event.start();
      return 0;
    }
    if (!is_subtracted) return event.read();
    if (is_in_region_call()) return read_in_region(event);
    // Python's ctypes, for one, makes the high-level calls past this library. Each missing value is then
    // lower than the last, so that two do not cancel out.
    return event.level().is_live ? event.read() : kNoValue - missing_reads++;
  }

  Event event;
  bool is_subtracted = false;  // by the high-level calls
  bool was_asked_for = false;
  long long missing_reads = 0;
};

long long read_for_papi(void* registered) noexcept {
  return static_cast<RegisteredEvent*>(registered)->read();
}

class EventRegistry {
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
    const bool is_alive = attach() && reader_->refresh() >= 0;
    std::string why = reader_ ? hwtap_last_error() : failure_;
    for (const std::string& pattern : {name, replaced(name, '+', ',')}) {
      if (!is_alive || (events_.contains(name) && events_.at(name).event.is_connected())) break;
      try {
        add(name, reader_->find(pattern));
      } catch (const Error& error) {
        why = error.what();
      }
    }
    // PAPI's own stand-in for an unknown event would give 0 in a region.
    RegisteredEvent& asked = registered(name, false);
    const bool is_first_use = !std::exchange(asked.was_asked_for, true);
    if (!is_alive) {
      // The engine may have died since this library was loaded, and its last values not have gone stale yet.
      if (is_first_use) asked.event.disconnect();
      complain_once("hwtap: " + why + ". Its PAPI events read -1.\n");
    } else if (is_first_use && !asked.event.is_connected()) {
      (void)fprintf(stderr, "hwtap: %s. That PAPI event reads -1.\n", why.c_str());
    }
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

  RegisteredEvent& registered(const std::string& name, bool is_counter) {
    const auto [found, is_new] = events_.try_emplace(name, name);
    if (is_new) {
      papi_sde_register_counter_cb(library_, name.c_str(),
                                   PAPI_SDE_RO | (is_counter ? PAPI_SDE_DELTA : PAPI_SDE_INSTANT),
                                   PAPI_SDE_long_long, read_for_papi, &found->second);
    }
    return found->second;
  }

  void add(const std::string& name, Metric metric) {
    const Description description = reader_->describe(metric);
    Event& event = registered(name, description.kind == HWTAP_COUNTER).event;
    if (event.is_connected()) return;
    event.connect(reader_->get(), metric, description);
    papi_sde_describe_counter(library_, name.c_str(), event.help().c_str());
  }

  std::mutex mutex_;
  papi_handle_t library_ = papi_sde_init("hwtap");
  std::unique_ptr<Reader> reader_;
  std::string failure_;
  std::map<std::string, RegisteredEvent> events_;
};

// Never destroyed, since PAPI may be read as the program exits.
EventRegistry& events() {
  static auto* const made = new EventRegistry;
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

// Finds the function of PAPI's that one here hides. Only a search finds it where a plugin has loaded PAPI.
void* papis_own(const char* name) {
  if (void* next = dlsym(RTLD_NEXT, name)) return next;
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        return static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name), 0;
      },
      &files);
  for (const std::string& file : files) {
    void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    void* found = library == nullptr ? nullptr : dlsym(library, name);
    // The library then stays open, so that the function stays there.
    if (found != nullptr && found != dlsym(RTLD_DEFAULT, name)) return found;
    if (library != nullptr) dlclose(library);
  }
  return nullptr;
}

template <RegionCall Kind>
int pass_on(const char* name, const char* region) {
  constexpr int kPapiMiscellaneousError = -14;
  static std::atomic<void*> known;
  if (known.load() == nullptr) never_failing([&] { known = papis_own(name); });
  const auto call = reinterpret_cast<int (*)(const char*)>(known.load());
  return call == nullptr ? kPapiMiscellaneousError : make_region_call(Kind, call, region);
}

// This is looked up at load, since a signal handler may reset a counter.
const auto reset_in_libsde = reinterpret_cast<int (*)(uint32_t)>(dlsym(RTLD_NEXT, "sde_ti_reset_counter"));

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

// PAPI_start and PAPI_reset come this way, and libsde then reads the event to take it off later readings.
extern "C" [[gnu::visibility("default")]] int sde_ti_reset_counter(uint32_t code) {
  using namespace hwtap::papi;
  is_starting = true;
  const int status = reset_in_libsde == nullptr ? SDE_OK : reset_in_libsde(code);
  is_starting = false;
  return status;
}

// NOLINTBEGIN(readability-identifier-naming): PAPI's names
extern "C" [[gnu::visibility("default")]] int PAPI_hl_region_begin(const char* region) {
  return hwtap::papi::pass_on<hwtap::papi::RegionCall::begin>("PAPI_hl_region_begin", region);
}

extern "C" [[gnu::visibility("default")]] int PAPI_hl_read(const char* region) {
  return hwtap::papi::pass_on<hwtap::papi::RegionCall::read>("PAPI_hl_read", region);
}

extern "C" [[gnu::visibility("default")]] int PAPI_hl_region_end(const char* region) {
  return hwtap::papi::pass_on<hwtap::papi::RegionCall::end>("PAPI_hl_region_end", region);
}
// NOLINTEND(readability-identifier-naming)
