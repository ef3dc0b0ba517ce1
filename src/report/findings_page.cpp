// The page itself is findings.js, which draws the JSON that is put into it here.

#include "report/findings_page.h"

#include <ranges>

#include "report/pages.h"
#include "trainer/core/text.h"

namespace trainer {

void write_findings_page(const fs::path& file, const DeepFindings& findings,
                         const std::function<Image(int64_t)>& picture) {
  constexpr size_t kMostGroups = 200;
  constexpr size_t kMostInAGroup = 8;
  const auto describe = [&](const std::vector<FileGroup>& groups) {
    Json shown = Json::array();
    for (const FileGroup& group : groups | std::views::take(kMostGroups)) {
      Json& files = shown.emplace_back();
      for (const FoundFile& found : group | std::views::take(kMostInAGroup)) {
        files.push_back({{"path", to_valid_utf8(found.path)},
                         {"split", found.split},
                         {"label", to_valid_utf8(found.label)},
                         {"likely", to_valid_utf8(found.likely)},
                         {"reason", found.failure},
                         {"jpeg", thumbnail(picture, found.index)}});
      }
    }
    return Json{{"count", groups.size()}, {"groups", shown}};
  };
  write_page(file, "src/report/findings.js",
             {{"suspect_label", describe(findings.suspect_labels)},
              {"near_duplicate", describe(findings.near_duplicates)},
              {"outlier", describe(findings.outliers)}});
}

}  // namespace trainer
