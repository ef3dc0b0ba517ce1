#include "dataset/detect/passed_over.h"

#include <algorithm>
#include <map>

#include "core/archives/archive.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/sources/foreign_files.h"
#include "dataset/sources/label_cells.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/record_table.h"

namespace trainer {
namespace {

constexpr size_t kMaxReasonsListed = 12;
// A row of 16 by 16 pixels.
constexpr int64_t kFewestPixels = 256;

// Scanners seldom give their files an extension.
bool is_dicom(const fs::path& file) {
  try {
    return read_part(file, 128, 4) == "DICM";
  } catch (const InputError&) {
    return false;
  }
}

bool is_box(std::string_view line) {
  const std::vector<std::string_view> words = tags_in(line, " ");
  const auto is_share = [](std::string_view word) {
    return word.find('.') != std::string_view::npos &&
           std::abs(number_in(word, ',').value_or(9) - 0.5) < 0.6;
  };
  return words.size() >= 5 && whole_number(words[0]) &&
         std::ranges::count_if(words, is_share) >= 2 &&
         std::ranges::all_of(words, [](auto word) { return number_in(word, ',').has_value(); });
}

}  // namespace

std::vector<PassedOver> other_files(const DataTree& tree) {
  std::vector<PassedOver> files;
  files.reserve(tree.others.size() + tree.archives.size());
  std::optional<bool> are_dicom;
  for (const std::string& path : tree.others) {
    std::optional<ForeignKind> kind = foreign_kind_of(path);
    const bool has_extension =
        !whole_number(extension_of(path).erase(0, 1)) && !extension_of(path).empty();
    if (!has_extension && !are_dicom &&
        file_name_of(path).find_first_of("0123456789") != std::string::npos)
      are_dicom = is_dicom(tree.root / path);
    if (!has_extension && are_dicom == true) kind = foreign_kind_of("a.dcm");
    files.push_back(
        {path,
         kind ? fmt::format("{} {}", kind->name, kind->advice)
              : fmt::format("trainer reads no {}", has_extension ? extension_of(path) + " files"
                                                                 : "files without an extension"),
         kind && kind->content == ForeignKind::Content::kLabels});
  }
  for (const std::string& path : tree.archives)
    files.push_back({path, "it must be unpacked first"});
  return files;
}

std::string listed(const std::vector<PassedOver>& files) {
  std::map<std::string_view, std::vector<const PassedOver*>> by_reason;
  for (const PassedOver& file : files) by_reason[file.reason].push_back(&file);
  std::vector<std::vector<const PassedOver*>> kinds;
  kinds.reserve(by_reason.size());
  for (auto& [reason, alike] : by_reason) kinds.push_back(std::move(alike));
  std::ranges::stable_sort(kinds, std::greater{}, [](const auto& alike) {
    return std::pair{alike[0]->suggests_labels, alike.size()};
  });
  std::string text = kinds.empty() ? "" : ". Passed over:";
  for (const auto& alike : std::span(kinds).first(std::min(kinds.size(), kMaxReasonsListed))) {
    text += "\n  " + alike[0]->path;
    if (alike.size() > 1) text += (alike.size() > 2 ? ", " : " and ") + alike[1]->path;
    if (alike.size() > 2) text += fmt::format(" and {} more", alike.size() - 2);
    text += ": " + alike[0]->reason;
  }
  if (kinds.size() > kMaxReasonsListed) text += "\n  and files of further kinds";
  return to_valid_utf8(text);
}

void refuse_boxes_and_pixels(std::string_view text, const fs::path& origin) {
  if (is_box(first_line(text).substr(0, 1 << 16))) refuse_regions(origin);
  TableReader reader(text);
  reader.next();
  int64_t numbers = 0;
  for (const std::string& cell : reader.next().value_or(TableRow{}).cells) {
    if (names_media(cell)) return;
    numbers += std::ranges::count_if(tags_in(cell, cell.starts_with('[') ? "," : " "),
                                     [](auto word) { return number_in(word, ',').has_value(); });
  }
  if (numbers < kFewestPixels) return;
  throw NoLabelsError(
      "{} holds pixels, and not the names of files. Save each row as a PNG file, in a folder for "
      "its "
      "class",
      origin);
}

}  // namespace trainer
