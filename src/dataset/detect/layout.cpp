#include "dataset/detect/layout.h"

#include <spdlog/spdlog.h>

#include <set>

#include "config/keys.h"
#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/detect/class_rule.h"
#include "dataset/detect/contents.h"
#include "dataset/detect/split_files.h"
#include "dataset/detect/split_folders.h"
#include "dataset/detect/table_choice.h"
#include "dataset/names.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/table_columns.h"
#include "dataset/split/locations.h"

namespace trainer {
namespace {

constexpr double kHoldout = 0.15;

std::string& split_key(Config::DataLoader& keys, size_t split) {
  return *std::array{&keys.train_split, &keys.val_split, &keys.test_split}.at(split);
}

class LayoutSurvey {
 public:
  LayoutSurvey(Config& config, LabelKind& labels, const DataTree& tree, bool prefers_paths)
      : config_(config),
        labels_(labels),
        keys_(config.data_loader),
        tree_(tree),
        prefers_paths_(prefers_paths),
        folders_(
            find_split_folders(tree.files, {keys_.train_split, keys_.val_split, keys_.test_split})),
        training_(training_folder(folders_)),
        choice_(tree, folders_) {}

  void run() {
    rule_ = prefers_paths_ ? ClassRule{keys_.class_from} : guess_class_rule(training_.paths);
    read_tables();
    const FoundTable* table = choose_training_table();
    if (table != nullptr && labels_come_from(*table)) {
      use_table(*table);
    } else if (rule_) {
      if (table == nullptr && !prefers_paths_) refuse_weak_guess(rule_->from);
      use_paths(table);
    } else {
      refuse();
    }
    for (const Split split : {Split::kVal, Split::kTest}) {
      if (split_key(keys_, static_cast<size_t>(split)).empty()) find_scored(split);
    }
  }

 private:
  bool has_task() const { return config_.set_on_command_line("task"); }

  void read_tables() {
    passed_over_ = other_files(tree_);
    if (tree_.tables.empty() && keys_.label_file.empty()) return;
    const FileIndex index(tree_.files, tree_.media);
    const GivenReading given{data_spec(config_, labels_).table,
                             has_task() ? std::optional(labels_) : std::nullopt};
    tables_ = find_tables(tree_, index, given, passed_over_);
    if (keys_.label_file.empty()) return;
    const std::string path = fs::absolute(keys_.label_file).lexically_relative(tree_.root);
    std::erase_if(tables_, [&](const FoundTable& table) { return table.path == path; });
    chosen_ = examine_table(tree_, index, path, given);
  }

  const FoundTable* best_table(Split split) const {
    if (split != Split::kTrain) return choice_.best(tables_, split, classes_, training_table_);
    if (chosen_) return &*chosen_;
    const auto named = std::ranges::find(tables_, keys_.train_split, &FoundTable::path);
    return named != tables_.end() ? &*named : choice_.best(tables_, split, classes_, "");
  }

  const FoundTable* choose_training_table() {
    const FoundTable* table = best_table(Split::kTrain);
    if (table == nullptr || !keys_.split_files.empty()) return table;
    std::vector<std::string> split_files = find_split_files(tree_, choice_, tables_, *table);
    // Lists that divide class folders are the main task, and the tags a second one.
    if (split_files.size() > 1 && rule_ && !chosen_ &&
        (prefers_paths_ || choice_.adds_to_paths(*table, rule_->from))) {
      mention_unused(*table);
      return &*std::ranges::find(tables_, split_files[0], &FoundTable::path);
    }
    keys_.split_files = std::move(split_files);
    return table;
  }

  void mention_unused(const FoundTable& table) const {
    spdlog::info(
        "The labels are taken from the files' paths; data_loader.label_file={} takes those in "
        "that table",
        shell_word(tree_.root / table.path));
  }

  // A data set may label the same files at several levels.
  void mention_rival(const FoundTable& table) const {
    const auto rival = std::ranges::find_if(tables_, [&](const FoundTable& other) {
      return table.split && other.split == table.split && other.has_labels &&
             other.rows == table.rows && other.distinct_labels != table.distinct_labels;
    });
    if (rival == tables_.end()) return;
    spdlog::info("The labels are taken from {}; data_loader.train_split={} takes others",
                 table.path, shell_word(rival->path));
  }

  bool labels_come_from(const FoundTable& table) const {
    if (prefers_paths_) return false;
    if (!table.has_labels) return chosen_ && !rule_;
    if (!rule_ || chosen_ || !keys_.label_columns.empty() || is_parquet_name(table.path))
      return true;
    if (has_task() && labels_ != LabelKind::kClass) return true;
    // The paths have names where such a table often has only numbers.
    if (choice_.agrees_with_paths(table, rule_->from))
      return is_label_heading(table.label_heading) && (divides(table) || groups_all_files(table));
    return split_called(stem_of(table.path)) || suggests_labels(table) ||
           (rule_->from == ClassFrom::kName && (table.has_header || table.split));
  }

  // Whether the table defines splits that the folders do not.
  bool divides(const FoundTable& table) const {
    if (has_all_splits(table)) return true;
    const auto is_only_listed = [&](Split split) {
      return !folders_.at(static_cast<size_t>(split)) && best_table(split) != nullptr;
    };
    return table.split && (is_only_listed(Split::kVal) || is_only_listed(Split::kTest));
  }

  bool groups_all_files(const FoundTable& table) const {
    return !table.reading.format.group_column.empty() && table.rows >= std::ssize(training_.paths);
  }

  bool has_all_splits(const FoundTable& table) const {
    return !table.reading.format.split_column.empty() || !keys_.split_files.empty();
  }

  void use_table(const FoundTable& table) {
    take_rows_of(table);
    take_columns_of(table);
    if (!has_task()) labels_ = table.reading.format.kind;
    for (const auto& [file, label] : table.files_and_labels) classes_.insert(label);
    if (!table.reading.reason.empty() && !has_task())
      spdlog::info("Task: {}, since {} in {}", default_task(labels_), table.reading.reason,
                   tree_.root / table.path);
    if (!table.reading.other_columns.empty()) {
      spdlog::info(
          "The labels are taken from the column '{}'; data_loader.label_columns takes another, "
          "such as '{}'",
          table.label_heading, to_valid_utf8(table.reading.other_columns[0]));
    }
    if (rule_ && !choice_.agrees_with_paths(table, rule_->from) &&
        rule_->from != ClassFrom::kName && !is_parquet_name(table.path))
      spdlog::info(
          "The labels are taken from {}; data_loader.class_from={} takes the folders' names",
          table.path, name_of(rule_->from));
    mention_rival(table);
    if (tree_.media == Media::kVideos) count_video_labels(table);
  }

  // A plain list has indices. Naming its column makes any other a table.
  void count_video_labels(const FoundTable& table) {
    const auto is_index = [](const std::string& label) { return whole_number(label) >= 0; };
    const bool is_plain =
        !table.has_header && !table.has_missing_files && table.reading.format.path_column.empty() &&
        std::ranges::all_of(classes_, is_index) && is_file(tree_.root / first_path_in(table));
    if (!is_plain && keys_.label_columns.empty()) keys_.label_columns = {table.label_heading};
    if (is_plain && !classes_.contains("0") && classes_.contains("1")) keys_.first_label = 1;
  }

  std::string first_path_in(const FoundTable& table) const {
    const std::string text = read_table_text(tree_.root / table.path);
    FileTable rows(text, table.path, table.reading.format);
    return rows.next().value_or(TableRow{0, Cells(rows.width())}).cells[rows.path_column()];
  }

  void take_rows_of(const FoundTable& table) {
    const TableFormat& format = table.reading.format;
    training_table_ = table.path;
    keys_.group_column = format.group_column;
    if (!table.reading.repeating_columns.empty()) {
      spdlog::info(
          "Rows share their '{0}'. If such pictures are of one thing or scene, "
          "data_loader.group_column={1} keeps them in one split",
          to_valid_utf8(fmt::to_string(fmt::join(table.reading.repeating_columns, "' or '"))),
          shell_word(table.reading.repeating_columns[0]));
    }
    keys_.split_column = format.split_column;
    take_files_of(table);
    const bool spans_folders =
        !has_all_splits(table) && !table.split && training_.folders.size() == 1 &&
        (choice_.has_files_in(table, Split::kVal) || choice_.has_files_in(table, Split::kTest));
    if (!has_all_splits(table) && !spans_folders && !chosen_) {
      keys_.train_split = table.path;
      return;
    }
    keys_.label_file = tree_.root / table.path;
    for (size_t i = 0; i < folders_.size(); ++i) {
      const std::optional<SplitFolder>& folder = folders_.at(i);
      if (!spans_folders) {
        split_key(keys_, i) = table.reading.split_values.at(i);
      } else if (folder && choice_.has_files_in(table, static_cast<Split>(i))) {
        split_key(keys_, i) = folder->key + '/';
      }
    }
  }

  void take_files_of(const FoundTable& table) {
    if (keys_.path_column.empty()) keys_.path_column = table.reading.format.path_column;
    keys_.skip_missing = keys_.skip_missing || table.has_missing_files;
    if (table.tie.empty() || !keys_.data_root.empty() || tree_.media == Media::kVideos) return;
    // Of a photo and its thumbnail, the photo is meant.
    std::string_view kept = tree_.files[table.tie[0]];
    std::string_view other = tree_.files[table.tie[1]];
    if (size_of_file(tree_.root / kept) < size_of_file(tree_.root / other)) std::swap(kept, other);
    const size_t fork = std::ranges::mismatch(kept, other).in1 - kept.begin();
    if (kept.find('/', fork) == std::string_view::npos) return;
    const std::string_view folder = kept.substr(0, kept.find('/', fork));
    const auto is_in_neither = [&](const auto& row) {
      const std::string& file = tree_.files[row.first];
      return !is_within(file, folder) && !is_within(file, other.substr(0, other.find('/', fork)));
    };
    if (std::ranges::any_of(table.files_and_labels, is_in_neither)) return;
    keys_.data_root = folder;
    spdlog::info(
        "The rows of {} fit files such as {} and {}. The first are taken; data_loader.data_root "
        "gives the others",
        table.path, kept, other);
  }

  void take_columns_of(const FoundTable& table) {
    const TableFormat& format = table.reading.format;
    keys_.label_columns = format.label_columns;
    keys_.label_separator = format.separator;
    keys_.blank_label = format.blank;
    keys_.uncertain_label = format.uncertain;
  }

  void use_paths(const FoundTable* table) {
    if (!rule_) return;
    keys_.class_from = rule_->from;
    classes_ = classes_in_paths(rule_->from);
    if (rule_->other) {
      const std::string& example = training_.paths.back();
      spdlog::info("{} is taken to be of the class '{}'; data_loader.class_from={} makes that '{}'",
                   to_valid_utf8(example), to_valid_utf8(class_in(example, rule_->from)),
                   name_of(*rule_->other), to_valid_utf8(class_in(example, *rule_->other)));
    }
    if (table != nullptr && (divides(*table) || groups_all_files(*table) || chosen_) &&
        !is_label_heading(table->label_heading)) {
      lists_files_ = true;
      return take_rows_of(*table);
    }
    if (table != nullptr && table->has_labels && !choice_.agrees_with_paths(*table, rule_->from))
      mention_unused(*table);
    keys_.train_split = folder_key(training_);
    for (const std::string& path : rule_->left_out) ignore(path, training_);
    for (const std::optional<SplitFolder>& folder : std::span(folders_).subspan(1)) {
      if (folder) ignore_strays(*folder);
    }
  }

  void ignore_strays(const SplitFolder& scored) {
    for (const std::string& path : guess_class_rule(scored.paths).value_or(ClassRule{}).left_out) {
      if (!classes_.contains(class_in(path, keys_.class_from))) ignore(path, scored);
    }
  }

  std::set<std::string> classes_in_paths(ClassFrom from) const {
    std::set<std::string> classes;
    for (const std::string& path : training_.paths) classes.insert(class_in(path, from));
    classes.erase("");
    return classes;
  }

  void ignore(const std::string& path, const SplitFolder& folder) {
    const std::string pattern = folder.folders.size() > 1
                                    ? literal_pattern(file_name_of(path))
                                    : literal_pattern(("/" / fs::path(folder.key) / path).native());
    spdlog::info("{} is of no class, and is left out; see data_loader.ignore", to_valid_utf8(path));
    if (std::ranges::count(keys_.ignore, pattern) == 0) keys_.ignore.push_back(pattern);
  }

  // The slash keeps a table of the folder's name from being taken for it.
  std::string folder_key(const SplitFolder& folder) const {
    const bool is_shadowed =
        is_file(tree_.root / (folder.key + ".csv")) || is_file(tree_.root / (folder.key + ".tsv"));
    if (folder.key.empty() && is_file(tree_.root / "train.csv")) return "./";
    return folder.key + (is_shadowed && !folder.key.empty() ? "/" : "");
  }

  bool has_class_folders(const SplitFolder& folder) const {
    std::set<std::string> names;
    const Ignored ignored{tree_.root, keys_.ignore};
    for (const size_t i : spread_over(folder.paths.size(), 1000)) {
      if (!ignored.covers(tree_.root / folder.key / folder.paths[i]))
        names.insert(class_in(folder.paths[i], keys_.class_from));
    }
    const auto is_known = [&](const std::string& name) { return classes_.contains(name); };
    return config_.task != "regression" && !names.contains("") &&
           std::ranges::any_of(names, is_known);
  }

  // A test split's table may have only the other columns, such as the patient's age.
  bool has_training_labels(const FoundTable& table) const {
    if (!table.has_labels) return false;
    return keys_.label_columns.empty() || !table.has_header ||
           table_has_column(tree_.root / table.path, table.reading.format, keys_.label_columns[0]);
  }

  void find_scored(Split split) {
    const std::optional<SplitFolder>& folder = folders_.at(static_cast<size_t>(split));
    std::string& key = split_key(keys_, static_cast<size_t>(split));
    const FoundTable* table = best_table(split);
    const bool is_labelled = folder && has_class_folders(*folder);
    const bool prefers_table = !training_table_.empty() || !is_labelled;
    if (table != nullptr && std::ranges::count(keys_.split_files, table->path) > 0) return;
    if (table != nullptr && table->path != training_table_ && prefers_table &&
        (has_training_labels(*table) || lists_files_)) {
      key = table->path;
      take_files_of(*table);
      if (!training_table_.empty()) return;
      training_table_ = table->path;
      take_columns_of(*table);
      if (keys_.label_columns.empty() || table->reading.format.kind != LabelKind::kClass)
        keys_.label_columns = {table->label_heading};
    } else if (is_labelled) {
      key = folder_key(*folder);
    } else if (folder && (split == Split::kVal || training_.holds(folder->folders[0] + "/x"))) {
      spdlog::info("{} has no labels, and is left alone", tree_.root / folder->key);
      keys_.ignore.push_back(
          '/' + (folder->folders.size() > 1 ? folder->key : literal_pattern(folder->key)));
    }
  }

  // The paths may seem to have classes only because the real labels could not be read.
  void refuse_weak_guess(ClassFrom from) const {
    const std::set<std::string> classes = classes_in_paths(from);
    const auto is_stronger = [&](const PassedOver& file) {
      if (from == ClassFrom::kName) return file.suggests_labels;
      return !file.words.empty() && std::ranges::none_of(file.words, [&](const auto& word) {
        return classes.contains(word);
      });
    };
    if (std::ranges::none_of(passed_over_, is_stronger)) return;
    throw InputError(
        "the labels of {} seem to be in a file that cannot be used. If the paths' '{}' and '{}' "
        "are "
        "classes, add data_loader.class_from={}{}",
        tree_.root, to_valid_utf8(*classes.begin()), to_valid_utf8(*classes.rbegin()),
        name_of(from), listed(passed_over_));
  }

  [[noreturn]] void refuse() const {
    std::vector<PassedOver> files = passed_over_;
    for (const FoundTable& table : tables_) {
      files.push_back({table.path,
                       table.has_labels ? "it labels too few of the training files"
                                        : "it names files, but gives them no labels that differ",
                       true});
    }
    const std::string example =
        to_valid_utf8((fs::path(training_.key) / training_.paths.at(0)).native());
    throw InputError(
        "there are no labels in {}: {} is in no class folder, or in the only one; the files' names "
        "do not begin with classes; and no table gives them labels. Sort the files into a folder "
        "for each class, or add a table with the headings 'path' and 'label'. If each name has a "
        "number to predict, add task=regression data_loader.class_from=name{}",
        tree_.root, example, listed(files));
  }

  Config& config_;
  LabelKind& labels_;
  Config::DataLoader& keys_;
  const DataTree& tree_;
  bool prefers_paths_;
  SplitFolders folders_;
  const SplitFolder& training_;
  TableChoice choice_;
  std::optional<ClassRule> rule_;
  std::vector<FoundTable> tables_;
  std::vector<PassedOver> passed_over_;
  /// The table that the user named.
  std::optional<FoundTable> chosen_;
  /// The table whose columns the keys describe.
  std::string training_table_;
  /// Whether tables only say which files a split has.
  bool lists_files_ = false;
  /// The training classes seen so far, which may not be all of them.
  std::set<std::string> classes_;
};

}  // namespace

void survey_layout(Config& config, LabelKind labels, const fs::path& data, bool may_choose_medium) {
  if (std::error_code error; !fs::exists(data, error)) throw InputError("there is no {}", data);
  Config::DataLoader& keys = config.data_loader;
  // A link's own name says what kind of file it is.
  keys.data_path = is_folder(data)
                       ? fs::canonical(data)
                       : fs::canonical(fs::absolute(data).parent_path()) / data.filename();
  if (data.extension() == ".tar" || is_compressed_tar(data))
    throw InputError("give the folder that holds {}; all its archives are read", data);
  if (!holds_files(data))
    keys.label_file = std::exchange(keys.data_path, keys.data_path.parent_path());
  const Config given = config;
  LabelKind found = labels;
  if (const std::optional<DataTree> tree = survey_contents(config, labels, may_choose_medium))
    LayoutSurvey(config, found, *tree, /*prefers_paths=*/keys.class_from != ClassFrom::kUnset)
        .run();
  if (found != labels) config.task = default_task(found);
  for (const Key& key : all_keys()) {
    if (given.set_on_command_line(key.name) && key.name != "data_loader.ignore")
      key.set(config, key.get(given), ".");
  }
  const DataSpec spec = data_spec(config, given.set_on_command_line("task") ? labels : found);
  if (!Sources(spec).find(Split::kVal) && keys.folds == 0 &&
      !given.was_given("data_loader.holdout"))
    keys.holdout = kHoldout;
}

}  // namespace trainer
