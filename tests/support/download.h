#pragma once

#include "dataset/index.h"
#include "dataset/label_rows.h"
#include "dataset/split/division.h"
#include "media/decode.h"
#include "resolve/translate.h"
#include "support/process.h"
#include "tools/init/init.h"

namespace trainer::test {

/// A data set that a test lays out, file by file.
class Download {
 public:
  struct File {
    std::string path;
    std::string label;
    int number;

    std::string name() const { return fs::path(path).filename(); }
    std::string stem() const { return fs::path(path).stem(); }
  };

  /// `count` distinct pictures for each label. In `pattern`, {0} is the label and {1} a running
  /// number.
  std::vector<File> pictures(const std::string& pattern, const Words& labels = {"cat", "dog"},
                             int count = 8) {
    std::vector<File> files;
    for (const std::string& label : labels) {
      for (int i = 0; i < count; ++i) {
        const int number = static_cast<int>(files.size());
        files.push_back({fmt::format(fmt::runtime(pattern), label, number), label, number});
        put(files.back().path, noise_image({16, 12}, ++drawn_));
      }
    }
    return files;
  }

  void put(const std::string& path, const Image& image) const {
    fs::create_directories((data() / path).parent_path());
    save_image(data() / path, image);
  }

  /// In `row`, {0} is a file's label, {1} its number, {2} its name, {3} its stem and {4} its path.
  void table(const std::string& path, const std::string& header, const std::string& row,
             const std::vector<File>& files) const {
    std::string text = header.empty() ? "" : header + '\n';
    for (const File& file : files)
      text += fmt::format(fmt::runtime(row), file.label, file.number, file.name(), file.stem(),
                          file.path) +
              '\n';
    write_text(data() / path, text);
  }

  fs::path data() const { return root_ / "data"; }
  fs::path experiment() const { return root_ / "exp"; }

  /// What init writes.
  Config config(const Words& overrides = {}) const {
    fs::remove_all(experiment());
    init_experiment(experiment(),
                    {.data = data(), .timm_args = {}, .recipe = "scratch", .overrides = overrides});
    return load_config(experiment());
  }

  /// "task: classes; train+val+test" as training then finds them. What is held out counts as
  /// training.
  std::string reading(const Words& overrides = {}) const {
    const Config written = config(overrides);
    const DataSpec spec = data_spec(written);
    const auto [classes, train, val, test] =
        index_all(spec, Sources(spec), /*accounts_for_files=*/false);
    return fmt::format("{}: {}; {}+{}+{}", written.task, fmt::join(classes, ","),
                       train.paths.size(), val.paths.size(), test ? test->paths.size() : 0);
  }

  /// The label that training gives each file, by its name.
  std::map<std::string, std::string> labels(const Words& overrides = {}) const {
    const DataSpec spec = data_spec(config(overrides));
    const auto [classes, list] = index_source(spec, Sources(spec).require(Split::kTrain));
    std::map<std::string, std::string> found;
    for (int64_t i = 0; i < std::ssize(list.paths); ++i)
      found[fs::path(list.paths[i]).filename()] = label_text(list, classes, i);
    return found;
  }

  static std::map<std::string, std::string> labels_of(const std::vector<File>& files) {
    std::map<std::string, std::string> given;
    for (const File& file : files) given[file.name()] = file.label;
    return given;
  }

  std::string refused(const Words& overrides = {}) const {
    return refusal([&] { config(overrides); });
  }

 private:
  TempDir root_;
  int drawn_ = 0;
};

/// The splits of a new run, short of comparing any pictures.
inline Splits divided(const DataSpec& spec) {
  Splits splits = index_all(spec, Sources(spec), /*accounts_for_files=*/false);
  const Division division = Divider(spec, splits, {}).divide({});
  division.apply(splits);
  return splits;
}

inline std::vector<Download::File> operator+(std::vector<Download::File> files,
                                             const std::vector<Download::File>& more) {
  files.insert(files.end(), more.begin(), more.end());
  return files;
}

}  // namespace trainer::test
