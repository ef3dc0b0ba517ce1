#include "setup/data_sources.h"

#include "trainer/data/archives.h"

namespace trainer {
namespace {

constexpr std::string_view kDataKey = "data_loader.data_path";
constexpr std::array kSplitKeys{"data_loader.train_split", "data_loader.val_split",
                                "data_loader.test_split"};

// Beside car/ and plane/, a folder train/ that holds only images is a class.
bool is_class_folder(const DataSpec& spec, const fs::path& folder) {
  if ((spec.holdout == 0 && spec.folds == 0) || folder.filename() != "train" ||
      !find_archives(folder).empty())
    return false;
  std::error_code absent;
  return std::ranges::none_of(
      fs::directory_iterator(folder, absent), [&](const fs::directory_entry& entry) {
        return entry.is_directory(absent) && !is_hidden(entry.path().filename().native());
      });
}

std::optional<Source> find_named(const DataSpec& spec, const std::string& name) {
  std::error_code absent;
  for (const char* ending : {".csv", ".tsv", "", ".txt"}) {
    fs::path path = spec.root / (name + ending);
    const bool is_folder = *ending == '\0' && fs::is_directory(path, absent);
    const bool is_table = path.has_extension() && fs::is_regular_file(path, absent);
    if (is_folder ? !is_class_folder(spec, path) : is_table) return Source{std::move(path)};
  }
  if (!spec.is_video() && !find_archives(spec.root, name).empty())
    return Source{spec.root / (name + '*')};
  return std::nullopt;
}

}  // namespace

Sources::Sources(const DataSpec& spec) : spec_(spec) {
  if (spec.root.empty()) return;
  for (size_t i = 0; i < found_.size(); ++i) {
    for (const std::string& name : spec.table.split_names.at(i)) {
      if (!found_.at(i)) found_.at(i) = find_named(spec, name);
    }
  }
  auto& [train, val, test] = found_;
  if (!spec.label_file.empty()) train = Source{spec.label_file};
  if (train && !spec.table.split_column.empty()) find_in_table();
  // A split that steers the run is no test, whatever its name.
  for (const std::optional<Source>& other : {train, val}) {
    if (!spec.named[2] && other == test) test.reset();
  }
  if (!train && !spec.named[0] && !val && divides_training()) {
    train = Source{spec.root};
    if (test && test->path.parent_path() == (spec.root / "test").parent_path() && !spec.named[2])
      test.reset();  // it is a part of the training data
  }
}

void Sources::find_in_table() {
  const fs::path table = require(Split::kTrain).path;
  if (!fs::is_regular_file(table)) {
    spec_.origins.refuse("data_loader.split_column",
                         "{} is no table; name one in data_loader.label_file", table);
  }
  const std::array<bool, 3> has = splits_in_table(read_table_text(table), table, spec_.table);
  for (size_t i = 0; i < found_.size(); ++i) {
    if (has.at(i)) found_.at(i) = Source{table, static_cast<Split>(i)};
  }
  if (!has[0])
    spec_.origins.refuse("data_loader.split_column", "no row of {} is for training", table);
}

bool Sources::divides_training() const {
  return spec_.folds > 0 || (spec_.holdout > 0 && !find(Split::kVal) && !spec_.named[1]);
}

const Source& Sources::require(Split split) const {
  const fs::path& root = spec_.root;
  if (root.empty())
    spec_.origins.refuse(kDataKey, "required; set it to the folder that holds train/ and val/");
  if (std::error_code error; !fs::is_directory(root, error))
    spec_.origins.refuse(kDataKey, "there is no folder {}", root);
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
  spec_.origins.refuse(
      kDataKey, "{} has {}. To split data that is in one piece, set data_loader.holdout=0.15", root,
      layout);
}

}  // namespace trainer
