#include "dataset/split/locations.h"

#include <fnmatch.h>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/sources/archives.h"

namespace trainer {
namespace {

constexpr std::string_view kDataKey = "data_loader.data_path";
constexpr std::array kSplitKeys{"data_loader.train_split", "data_loader.val_split",
                                "data_loader.test_split"};

// Beside car/ and plane/, a folder train/ that holds only images is a class.
bool is_class_folder(const DataSpec& spec, const fs::path& folder) {
  if ((spec.holdout == 0 && spec.folds == 0) || spec.named[0] || folder.filename() != "train" ||
      !find_archives(folder).empty())
    return false;
  return std::ranges::none_of(list_folder(folder), [](const FolderEntry& entry) {
    return entry.type == fs::file_type::directory && !is_hidden(entry.name);
  });
}

std::vector<std::string> folders_matching(const fs::path& root, const std::string& pattern) {
  std::vector<std::string> found{""};
  for (const std::string_view part : split(pattern, '/')) {
    if (part.empty()) continue;
    for (const std::string& above : std::exchange(found, {})) {
      for (const FolderEntry& entry : list_folder(root / above)) {
        if ((entry.type == fs::file_type::directory || is_archive_name(entry.name)) &&
            !is_hidden(entry.name) &&
            fnmatch(std::string(part).c_str(), entry.name.c_str(), 0) == 0)
          found.push_back(fs::path(above) / entry.name);
      }
    }
  }
  // An archive that lies beside its unpacked form is not read again.
  const auto is_unpacked = [&](const std::string& path) { return is_folder(root / path); };
  if (std::ranges::any_of(found, is_unpacked)) std::erase_if(found, std::not_fn(is_unpacked));
  std::ranges::sort(found, natural_less);
  return found;
}

std::optional<Source> find_named(const DataSpec& spec, const std::string& name) {
  for (const char* ending :
       {".csv", ".tsv", "", ".txt", ".zip", ".xlsx", ".parquet", "-[0-9]*.parquet"}) {
    fs::path path = spec.root / (name + ending);
    // A list that is named in full may lie among masks.
    if (spec.table.ignored.covers(path) && (*ending != '\0' || !is_file(path))) continue;
    const bool names_folder =
        (*ending == '\0' || is_archive_name(path.native())) && holds_files(path);
    if (names_folder && !path.has_filename()) path = path.parent_path();
    if (names_folder ? !is_class_folder(spec, path)
                     : path.has_extension() && !files_of_table(path).empty())
      return Source{std::move(path)};
  }
  const fs::path shards = spec.root / name;
  if (name.find('*') != std::string::npos && holds_files(spec.root)) {
    std::vector<std::string> folders = folders_matching(spec.root, name);
    if (!folders.empty()) return Source{.path = spec.root, .folders = std::move(folders)};
  } else if (!spec.is_video() && shards.has_filename() &&
             !find_archives(shards.parent_path(), shards.filename().native()).empty()) {
    return Source{shards.native() + '*'};
  }
  return std::nullopt;
}

}  // namespace

bool Source::is_table() const { return !files_of_table(path).empty(); }

Sources::Sources(const DataSpec& spec) : spec_(spec) {
  if (spec.root.empty()) return;
  for (size_t i = 0; i < found_.size(); ++i) {
    for (const std::string& name : spec.table.split_names.at(i)) {
      if (!found_.at(i)) found_.at(i) = find_named(spec, name);
    }
  }
  auto& [train, val, test] = found_;
  if (!spec.label_file.empty() && spec.named[0] && !spec.table.divides_rows() && train &&
      holds_files(train->path)) {
    divide_table_by_folder();
  } else if (!spec.label_file.empty()) {
    train = Source{spec.label_file};
  }
  if (train && spec.table.divides_rows()) find_in_table();
  // A split that steers the run is no test, whatever its name.
  for (const std::optional<Source>& other : {train, val}) {
    if (!spec.named[2] && other == test) test.reset();
  }
  if (!train && !spec.named[0] &&
      (val ? spec.named[1] && holds_files(val->path) : divides_training())) {
    train = Source{spec.root};
    if (test && test->path.parent_path() == (spec.root / "test").parent_path() && !spec.named[2])
      test.reset();  // it is a part of the training data
  }
  for (size_t i = 0; i < found_.size(); ++i) {
    std::optional<Source>& source = found_.at(i);
    if (!source) continue;
    source->split = static_cast<Split>(i);
    if (i == 0 || !train || !spec.named.at(i) || source->is_table() || source->path == train->path)
      continue;
    train->without.push_back(source->path);
  }
}

void Sources::divide_table_by_folder() {
  for (size_t i = 0; i < found_.size(); ++i) {
    std::optional<Source>& source = found_.at(i);
    if (spec_.named.at(i) && source && holds_files(source->path))
      source = Source{.path = spec_.label_file, .within = source->path};
  }
}

void Sources::find_in_table() {
  const fs::path table = require(Split::kTrain).path;
  const char* key =
      spec_.table.split_files.empty() ? "data_loader.split_column" : "data_loader.split_files";
  if (files_of_table(table).empty())
    spec_.origins.refuse(key, "{} is no table; name one in data_loader.label_file", table);
  const std::array<bool, 3> has = splits_in_table(read_table_text(table), table, spec_.table);
  for (size_t i = 0; i < found_.size(); ++i) {
    if (has.at(i)) found_.at(i) = Source{table, static_cast<Split>(i)};
  }
  if (!has[0]) spec_.origins.refuse(key, "no row of {} is for training", table);
}

bool Sources::divides_training() const {
  return spec_.folds > 0 || (spec_.holdout > 0 && !find(Split::kVal) && !spec_.named[1]);
}

const Source& Sources::require(Split split) const {
  const fs::path& root = spec_.root;
  if (root.empty())
    spec_.origins.refuse(kDataKey, "required; set it to the folder that holds train/ and val/");
  if (!holds_files(root)) spec_.origins.refuse(kDataKey, "there is no folder {}", root);
  if (const std::optional<Source>& source = find(split)) return *source;
  const auto index = static_cast<size_t>(split);
  const std::string& name = spec_.table.split_names.at(index)[0];
  if (spec_.named.at(index) || split == Split::kTest)
    spec_.origins.refuse(kSplitKeys.at(index), "{} has no folder or table '{}'", root, name);
  const std::string layout =
      spec_.is_video()
          ? fmt::format("neither {0}.csv nor {0}/<class>/<video>", name)
          : fmt::format("no {}; the layout is train/<class>/<image> and val/<class>/<image>",
                        split == Split::kTrain ? "train/" : "val/, valid/ or validation/");
  spec_.origins.refuse(kDataKey,
                       "{} has {}. To split data that is in one piece, set "
                       "data_loader.holdout=0.15; `trainer init` finds the keys for other layouts",
                       root, layout);
}

}  // namespace trainer
