// Turns exceptions into statuses, for the C functions.
#pragma once

#include "base/error.hpp"
#include "consumers/stream/handles/failure.hpp"
#include "shm/segment_reader.hpp"

namespace hwtap::api {

inline thread_local std::array<char, 1024> last_error;

inline hwtap_status remember(hwtap_status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

inline hwtap_status status_of(shm::AttachError::Why why) noexcept {
  if (why == shm::AttachError::Why::absent) return HWTAP_ERROR_NO_ENGINE;
  return why == shm::AttachError::Why::denied ? HWTAP_ERROR_ACCESS : HWTAP_ERROR_FORMAT;
}

// Runs the body of a C function. A failure becomes its status, and the text of hwtap_last_error().
template <class Body>
hwtap_status guarded(bool pointers_given, Body body) noexcept {
  if (!pointers_given)
    return remember(HWTAP_ERROR_ARGUMENT, "an argument is NULL; did the call that makes it succeed?");
  try {
    return body();
  } catch (const stream::Failure& error) {
    return remember(error.status(), error.what());
  } catch (const shm::AttachError& error) {
    return remember(status_of(error.why()), error.what());
  } catch (const UsageError& error) {
    return remember(HWTAP_ERROR_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return remember(HWTAP_ERROR_SYSTEM, error.what());
  }
}

}  // namespace hwtap::api
