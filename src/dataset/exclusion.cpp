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

constexpr size_t kPathsLookedFor = 10'000;

// Most paths are plain, and normalising millions would take long.
size_t key_of_path(const std::string& path) {
  const bool is_plain =
      path.find("./") == std::string::npos && path.find("//") == std::string::npos;
  return std::hash<std::string>{}(is_plain ? path : fs::path(path).lexically_normal().native());
}

// Empty for a header. A line that is no row of check.csv is a path, commas and all.
std::string excluded_path(std::string_view line) {
  if (line != "path" && line.find_first_of(",;|\t\"") == std::string_view::npos)
    return std::string(line);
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
    std::string path = excluded_path(trim(line));
    if (path.empty()) continue;
    keys_.push_back(key_of_path(path));
    if (first_paths_.size() < kPathsLookedFor) first_paths_.push_back(std::move(path));
  }
}

void Exclusion::apply(SampleList& samples) const {
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  const std::array starts{whole(root_), whole(samples.root / ".")};
  std::unordered_multimap<size_t, int64_t> spellings;
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) {
    const fs::path file = whole(samples.name(i));
    // Names that are no UTF-8 are spelt as in check.csv.
    for (const fs::path& name :
         {file, file.lexically_relative(starts[0]), file.lexically_relative(starts[1])})
      spellings.emplace(key_of_path(to_valid_utf8(name.native())), i);
  }
  std::vector<bool> chosen(samples.paths.size());
  for (const size_t key : keys_) {
    for (auto [sample, end] = spellings.equal_range(key); sample != end; ++sample)
      chosen[sample->second] = true;
  }
  const size_t count = take_samples(samples, chosen).paths.size();
  if (samples.paths.empty()) throw InputError("it leaves nothing of {}", samples.root);
  if (count > 0)
    spdlog::info("Left out of {}: {} that data_loader.exclude names", samples.root,
                 counted(static_cast<int64_t>(count), "sample"));
}

void Exclusion::warn_of_missing_paths(const std::vector<fs::path>& splits) const {
  const auto is_stranger = [&](const std::string& path) {
    const auto exists_in = [&](const fs::path& folder) {
      return is_file(folder / path) || is_folder(folder / path);
    };
    return !exists_in(root_) && std::ranges::none_of(splits, exists_in);
  };
  const auto first = std::ranges::find_if(first_paths_, is_stranger);
  if (first == first_paths_.end()) return;
  spdlog::warn("{}{} of the paths in {} name no file, such as {}; relative ones start at {}",
               keys_.size() > first_paths_.size() ? "at least " : "",
               std::ranges::count_if(first_paths_, is_stranger), file_, *first, root_);
}

}  // namespace trainer
