#pragma once

#include "support/process.h"

namespace trainer::test {

inline bool has_browser() { return run({"chromium", "--version"}).code == 0; }

/// What the page's script adds to it in a browser.
inline std::string drawn_page(const std::string& report) {
  const TempDir alone;
  write_text(alone / "report.html", report);
  const Outcome browser = run(
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + (alone / "profile").string(),
       "--dump-dom", "file://" + (alone / "report.html").string()});
  EXPECT_TRUE(ended(browser, 0));
  return browser.out.substr(browser.out.rfind("</script>"));
}

}  // namespace trainer::test
