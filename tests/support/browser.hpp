// Headless Chromium, on a file and with no network.
#pragma once

#include <nlohmann/json.hpp>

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

// What the script returns, run in the page. That is in a frame, since Chromium's windows are at least 500 px
// wide.
inline nlohmann::json seen_in_page(const Scratch& scratch, const std::string& page, const std::string& script,
                                   int width = 900, const Words& options = {}) {
  scratch.write("framed.html", contents(page) + R"(<script>
      const all = (selector, within = document) => [...within.querySelectorAll(selector)];
      const texts = (selector, within) => all(selector, within).map((one) => one.textContent.trim());
      const mouse = (box, type, x, y) => {
        const canvas = all("canvas", box).pop();
        const { left, top } = canvas.getBoundingClientRect();
        canvas.dispatchEvent(new MouseEvent(type, { clientX: left + x, clientY: top + y, bubbles: true }));
      };
      let result;
      try { result = (() => {)" + script +
                                   R"(})(); } catch (error) { result = error.stack; }
      parent.postMessage(JSON.stringify(result), "*");
    </script>)");
  const std::string outer = scratch.write("outer.html", R"(<script>onmessage = ({ data }) => {
        document.documentElement.innerHTML = "<pre>" + btoa(unescape(encodeURIComponent(data))) + "</pre>"; };
      </script><iframe src="framed.html" style="border:0;height:700px;width:)" +
                                                            std::to_string(width) + R"(px"></iframe>)");
  const Outcome browser =
      run_chromium(scratch, outer, options + Words{"--virtual-time-budget=5000", "--dump-dom"});
  const std::size_t begin = browser.out.find("<body><pre>");
  if (begin == std::string::npos) return browser.out + browser.err;
  const std::string coded = browser.out.substr(begin + 11, browser.out.find("</pre>", begin) - begin - 11);
  return nlohmann::json::parse(run({"base64", "-d", scratch.write("coded", coded)}).out);
}

}  // namespace hwtap::test
