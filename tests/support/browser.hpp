// Headless Chromium, on a file and with no network.
#pragma once

#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

#define REQUIRE_CHROMIUM() \
  if (SANITIZED || !exists("/usr/bin/chromium")) GTEST_SKIP() << "it takes Chromium, and no sanitizer"

inline Outcome run_chromium(const Scratch& scratch, const std::string& page, const Words& options) {
  return run(Words{"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic",
                   "--no-first-run", "--disable-background-networking", "--disable-component-update",
                   "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--user-data-dir=" + scratch / "profile", "--window-size=1000,800"} +
             options + Words{"file://" + page});
}

}  // namespace hwtap::test
