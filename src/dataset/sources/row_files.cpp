#include "dataset/sources/row_files.h"

#include <algorithm>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/names.h"

namespace trainer {
namespace {

constexpr size_t kFirstRowsTried = 50;
constexpr size_t kRowsVerified = 1000;

std::vector<fs::path> usual_starts(const fs::path& table, const fs::path& root,
                                   const TableFormat& format) {
  std::vector<fs::path> starts{root, table.parent_path()};
  if (format.split) {
    for (const std::string& name : format.split_names.at(static_cast<size_t>(*format.split)))
      starts.push_back(root / name);
  }
  starts.push_back(root / table.stem());
  starts.push_back(root / (format.media == Media::kImages ? "images" : "videos"));
  starts.push_back(root / "train");
  return starts;
}

}  // namespace

RowFiles::RowFiles(const fs::path& table, const std::vector<fs::path>& roots,
                   const TableFormat& format, const std::vector<std::string>& cells)
    : table_(table), format_(format) {
  const auto first = std::span(cells).first(std::min(cells.size(), kFirstRowsTried));
  for (const fs::path& root : roots) {
    for (const fs::path& start : usual_starts(table, root, format)) {
      if (!root_.empty() || !start_at(start, first)) continue;
      // Each split may count its files from 1.
      trusts_root_ =
          start != root / "train" || format.purpose.value_or(Split::kTrain) == Split::kTrain;
    }
  }
  bool is_plain = trusts_root_ && !format.skip_missing;
  const size_t tried = std::min(cells.size(), kRowsVerified);
  for (size_t i = 0; is_plain && i < tried; ++i)
    is_plain = is_file(root_ / expected(cells[i * cells.size() / tried]));
  if (is_plain) return;

  search(roots.at(0), cells);
  if (!root_.empty()) return;
  root_ = searched_;
  for (size_t i = 0; i < tried; ++i) {
    if (!index_->find(cells[i * cells.size() / tried], {}).files.empty()) return;
  }
  throw InputError("none of the {} in {} is anywhere in {}, such as {}",
                   format.media == Media::kImages ? "images" : "videos", table, root_,
                   root_ / cells.at(0));
}

bool RowFiles::start_at(const fs::path& folder, std::span<const std::string> cells) {
  for (const char* ending : format_.media == Media::kImages
                                ? std::vector{"", ".jpg", ".jpeg", ".JPEG", ".png", ".tif"}
                                : std::vector{"", ".mp4", ".avi", ".webm", ".mkv", ".mov"}) {
    if (std::ranges::none_of(cells, [&](const std::string& cell) {
          return is_file(folder / (cell + ending)) &&
                 !format_.ignored.covers(folder / (cell + ending));
        }))
      continue;
    root_ = folder;
    ending_ = ending;
    return true;
  }
  return false;
}

void RowFiles::search(const fs::path& folder, const std::vector<std::string>& cells) {
  searched_ = folder;
  near_ = table_.parent_path().lexically_relative(folder);
  const Ignored& ignored = format_.ignored;
  const auto is_kept = [&](const std::string& path) {
    return ignored.patterns.empty() || !ignored.names(folder / path);
  };
  for (const bool enters_archives : {false, true}) {
    if (!files_.empty() || !holds_files(folder)) break;
    walk_files(folder, {.visit =
                            [&](std::string path) {
                              if (has_extension_of(format_.media, path) && is_kept(path))
                                files_.push_back(std::move(path));
                            },
                        .enters =
                            [&](const std::string& path) {
                              return is_kept(path) && may_list(folder / path);
                            },
                        .enters_archives = enters_archives && format_.media == Media::kImages});
  }
  index_ = std::make_unique<FileIndex>(files_, format_.media);
  for (const std::string& cell : cells) index_->reserve(cell);
}

std::optional<std::string> RowFiles::find(const std::string& cell,
                                          std::span<const std::string> row) const {
  const bool is_at_root = !index_ || is_file(root_ / expected(cell));
  if (is_at_root && trusts_root_) return expected(cell);
  // A table that is divided by its files' folders has no split of its own to prefer.
  const std::optional<Split> split = format_.within.empty() ? format_.purpose : std::nullopt;
  const std::vector<int32_t> found = index_->find(cell, {near_, split, row}).files;
  if (found.size() == 1) {
    const std::string& path = files_[found[0]];
    return root_ == searched_ ? path : (searched_ / path).lexically_relative(root_).string();
  }
  if (is_at_root) return expected(cell);
  if (found.empty()) return std::nullopt;
  throw InputError(
      "'{}' in {} may be {} or {}; name the folder to look in with data_loader.data_root, or the "
      "other one in data_loader.ignore",
      to_valid_utf8(cell), table_, searched_ / files_[found[0]], searched_ / files_[found[1]]);
}

}  // namespace trainer
