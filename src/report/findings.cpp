#include "report/findings.h"

#include <fmt/ranges.h>
#include <fmt/std.h>
#include <ranges>

#include "core/outputs.h"
#include "core/table.h"
#include "core/text.h"
#include "report/pages.h"

namespace trainer {
namespace {

std::string remark_on(const FoundFile& file) {
  if (!file.likely.empty())
    return fmt::format(" ({}, {}): probably {}", file.split, file.label, file.likely);
  return file.failure.empty() ? fmt::format(" ({}, {})", file.split, file.label)
                              : ": " + file.failure;
}

}  // namespace

void report_findings(const Findings& findings, const fs::path& table,
                     const std::function<void(const std::string&)>& print) {
  constexpr int kShown = 6;
  std::string rows =
      fmt::format("finding,group,split,label,path,reason{}\n", findings.deep ? ",likely" : "");
  const auto report = [&](const char* kind, const char* title,
                          const std::vector<FileGroup>& groups) {
    print(fmt::format("{}: {}", title, groups.size()));
    int listed = 0;
    for (size_t i = 0; i < groups.size(); ++i) {
      for (const FoundFile& file : groups[i]) {
        rows += fmt::format("{},{},{},{},{},{}{}\n", kind, i, file.split, csv_text(file.label),
                            csv_text(file.path), csv_text(file.failure),
                            findings.deep ? ',' + csv_text(file.likely) : "");
        if (++listed > kShown) continue;
        print(to_valid_utf8(fmt::format("  {} {}{}", &file == groups[i].data() ? "-" : "=",
                                        file.path, remark_on(file))));
      }
    }
    if (listed > kShown)
      print(fmt::format("  ... and {}, in {}", counted(listed - kShown, "more file"), table));
  };
  report("unreadable", "Unreadable files", findings.unreadable);
  report("duplicate", "Sets of duplicates", findings.duplicates);
  report("conflict", "Duplicates with conflicting labels", findings.conflicts);
  report("leak", "Images in both train and val", findings.leaks);
  if (findings.test_leaks)
    report("test_leak", "Test images that are also in train or val", *findings.test_leaks);
  if (const std::optional<DeepFindings>& deep = findings.deep) {
    report("near_duplicate", "Sets of near copies", deep->near_duplicates);
    report("suspect_label", "Suspect labels", deep->suspect_labels);
    if (const auto& classes = deep->unrecognised_classes; !classes.empty()) {
      print(
          fmt::format("The features cannot tell {} of the classes from others, so their labels are "
                      "not judged: {}",
                      classes.size(), fmt::join(classes | std::views::take(20), ", ")));
    }
    report("outlier", "Images that may belong to no class", deep->outliers);
    print(fmt::format("Their pictures: {}", result_file(table.parent_path(), "check.html")));
  }
  write_atomically(table, rows);
}

void write_findings_page(const fs::path& file, const DeepFindings& findings,
                         const Labelling& labelling, const std::function<Image(int64_t)>& picture) {
  constexpr size_t kMaxGroups = 200;
  constexpr size_t kMaxInAGroup = 8;
  const auto describe = [&](const std::vector<FileGroup>& groups) {
    Json shown = Json::array();
    for (const FileGroup& group : groups | std::views::take(kMaxGroups)) {
      Json& files = shown.emplace_back();
      for (const FoundFile& found : group | std::views::take(kMaxInAGroup)) {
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
              {"outlier", describe(findings.outliers)},
              {"labelling", labelling.describe()}});
}

}  // namespace trainer
