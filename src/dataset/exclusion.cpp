#include "dataset/exclusion.h"

#include <spdlog/spdlog.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/sources/table_text.h"
#include "dataset/split/splitting.h"

namespace trainer {
namespace {

constexpr size_t kMaxExclusionBytes = 1 << 28;
// The path's column in check.csv, after finding, group, split and label.
constexpr size_t kPathColumn = 4;

// Names that are no UTF-8 are spelt as in check.csv.
std::string normal_name(const fs::path& path) {
  return to_valid_utf8(fs::absolute(path).lexically_normal().string());
}

// Empty for a header. A line that is no row of check.csv is a path, commas and all.
std::string excluded_path(std::string_view line) {
  const std::vector<std::string> cells = TableReader(line).next().value_or(TableRow{}).cells;
  if (cells.size() > kPathColumn && cells[kPathColumn] == "path") return "";
  if (cells.size() > kPathColumn && whole_number(cells[1])) return cells[kPathColumn];
  if (line == "path") return "";
  return cells.size() == 1 ? cells[0] : std::string(line);
}

}  // namespace

Exclusion::Exclusion(const fs::path& file, fs::path root) : file_(file), root_(std::move(root)) {
  const std::string text = decode_text(read_file(file, kMaxExclusionBytes), file);
  for (const std::string_view line : split(with_short_lines(text, file), '\n')) {
    if (std::string path = excluded_path(trim(line)); !path.empty())
      written_.push_back(std::move(path));
  }
}

void Exclusion::apply(SampleList& samples) const {
  std::unordered_set<std::string> names;
  for (const std::string& path : written_)
    names.insert({normal_name(root_ / path), normal_name(samples.root / path)});
  std::vector<bool> chosen(samples.paths.size());
  for (int64_t i = 0; i < std::ssize(chosen); ++i)
    chosen[i] = names.contains(normal_name(samples.name(i)));
  const size_t count = take_samples(samples, chosen).paths.size();
  if (samples.paths.empty()) throw InputError("it leaves nothing of {}", samples.root);
  if (count > 0)
    spdlog::info("Left out of {}: {} samples that data_loader.exclude names", samples.root, count);
}

void Exclusion::warn_of_missing_paths(const std::vector<fs::path>& splits) const {
  const auto is_stranger = [&](const std::string& path) {
    const auto exists_in = [&](const fs::path& folder) {
      return is_file(folder / path) || is_folder(folder / path);
    };
    return path.find(".tar/") == std::string::npos && !exists_in(root_) &&
           std::ranges::none_of(splits, exists_in);
  };
  const auto first = std::ranges::find_if(written_, is_stranger);
  if (first == written_.end()) return;
  spdlog::warn("{} of the paths in {} name no file, such as {}; relative ones start at {}",
               std::ranges::count_if(written_, is_stranger), file_, *first, root_);
}

}  // namespace trainer
