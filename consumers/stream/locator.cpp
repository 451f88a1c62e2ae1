#include "consumers/stream/locator.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "base/descriptor.hpp"
#include "shm/lent_names.hpp"
#include "shm/names.hpp"

namespace hwtap::stream {
namespace {

// Null when unset or empty, and in a set-id program, whose user must not choose what it trusts.
const char* setting(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

std::optional<uid_t> trusted_owner() {
  const char* value = setting("HWTAP_OWNER");
  if (value == nullptr) return std::nullopt;
  const std::string_view text = trim(value);
  uid_t user = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), user);
  if (error != std::errc{} || end != text.end()) {
    throw UsageError("HWTAP_OWNER is " + quote(value) + "; give a user's number, as `id -u NAME` prints it");
  }
  return user;
}

// Only root can make the service's directory, so whoever has it is trusted there. In a user namespace root's
// own files seem to be nobody's.
std::optional<uid_t> owner_of_service(const std::string& path) {
  struct stat status {};
  if (path != shm::kServicePath || stat(shm::kServiceDirectory, &status) != 0 ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return std::nullopt;
  return status.st_uid;
}

}  // namespace

Locator::Locator(const char* name) : owner_(trusted_owner()) {
  const shm::InheritedSegment wanted =
      name != nullptr ? shm::InheritedSegment{name, true} : shm::inherited_segment();
  named_ = wanted.is_named;
  paths_ = named_ ? std::vector{std::filesystem::absolute(shm::segment_path(wanted.name)).string()}
                  : shm::default_paths(geteuid());
  if (named_ || wanted.name.empty()) return;
  std::erase(paths_, wanted.name);
  paths_.insert(paths_.begin(), wanted.name);
}

Locator::Pulse Locator::pulse_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::array<std::uint64_t, sizeof(shm::Header) / sizeof(std::uint64_t)> words{};
  if (pread(file.get(), words.data(), sizeof words, 0) != sizeof words) return {};
  return {words[offsetof(shm::Header, instance) / sizeof words[0]],
          words[offsetof(shm::Header, alive_until_ns) / sizeof words[0]]};
}

bool Locator::may_have_successor(const shm::SegmentReader* held) {
  const bool is_alive = held != nullptr && held->alive();
  pulses_.resize(paths_.size());
  bool may = false;
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    // An engine started in another default place is no reason to leave a live one.
    if (is_alive && paths_[i] != held->path()) continue;
    const Pulse pulse = pulse_of(paths_[i]);
    const bool is_other = pulse.first != 0 && (held == nullptr || pulse.first != held->instance());
    may |= std::exchange(pulses_[i], pulse) != pulse && is_other;
  }
  return may;
}

std::unique_ptr<shm::SegmentReader> Locator::successor_of(const shm::SegmentReader* held, bool insists) {
  if (!may_have_successor(held) && !insists) return nullptr;
  std::unique_ptr<shm::SegmentReader> found;
  try {
    found = attach();
  } catch (const shm::AttachError&) {
    if (insists) throw;
    return nullptr;
  }
  const bool replaces = held == nullptr || (found->instance() != held->instance() &&
                                            (found->path() == held->path() || !held->alive()));
  return replaces && found->alive() ? std::move(found) : nullptr;
}

std::unique_ptr<shm::SegmentReader> Locator::attach() const {
  using Why = shm::AttachError::Why;
  std::unique_ptr<shm::SegmentReader> dead;
  std::optional<shm::AttachError> refusal;
  for (const std::string& path : paths_) {
    try {
      auto segment = std::make_unique<shm::SegmentReader>(path, owner_ ? owner_ : owner_of_service(path));
      if (named_ || segment->alive()) return segment;
      if (!dead) dead = std::move(segment);
    } catch (const shm::AttachError& error) {
      if (!refusal && (named_ || error.why() != Why::absent)) refusal = error;
    }
  }
  if (dead) return dead;
  if (refusal) throw shm::AttachError(*refusal);
  throw shm::AttachError(Why::absent, "no engine is running (looked for " + join(paths_, ", ") +
                                          "); start hwtapd, or name its segment in HWTAP_SEGMENT");
}

}  // namespace hwtap::stream
