#include "dataset/detect/table_choice.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "dataset/names.h"
#include "dataset/sources/label_cells.h"
#include "dataset/sources/label_table.h"

namespace trainer {
namespace {

bool has_usual_name(const FoundTable& table) {
  const std::string_view stem = stem_of(table.path);
  return split_called(stem) || stem == "labels" || stem == "metadata";
}

// The tables of one data set are named alike.
int64_t shared_letters(const std::string& a, const std::string& b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::ranges::mismatch(std::views::reverse(a), std::views::reverse(b)).in1 - a.rbegin());
}

}  // namespace

bool suggests_labels(const FoundTable& table) {
  return is_label_heading(table.label_heading) || table.reading.format.kind == LabelKind::kTags ||
         has_word(stem_of(table.path), {"label", "labels", "truth", "classes"});
}

bool suggests_split_names(std::string_view path) {
  return has_word(stem_of(path), {"split", "splits", "partition", "partitions"});
}

const FoundTable* TableChoice::best(const std::vector<FoundTable>& tables, Split split,
                                    const std::set<std::string>& classes,
                                    const std::string& training_table) const {
  const auto rank = [&](const FoundTable& table) {
    const bool knows_classes = std::ranges::any_of(
        table.files_and_labels, [&](const auto& row) { return classes.contains(row.second); });
    const bool has_numbers = table.reading.format.kind == LabelKind::kNumbers;
    return std::tuple{table.has_labels,
                      table.split || !suggests_split_names(table.path),
                      knows_classes,
                      shared_letters(table.path, training_table),
                      !has_numbers || table.split.has_value(),
                      table.split.has_value(),
                      has_usual_name(table),
                      suggests_labels(table),
                      !has_word(table.path, {"trainval"}),
                      std::min<int64_t>(table.rows, std::ssize(tree_.files)),
                      table.distinct_labels};
  };
  const FoundTable* best = nullptr;
  for (const FoundTable& table : tables) {
    // Notes on a few files are no labels.
    const bool is_large = table.split || split != Split::kTrain ||
                          4 * table.rows >= std::ssize(training_folder(folders_).paths);
    if (is_for(table, split) && is_large && (best == nullptr || rank(table) > rank(*best)))
      best = &table;
  }
  return best;
}

// A table's split is the one in its name, or else the one where its files lie.
bool TableChoice::is_for(const FoundTable& table, Split split) const {
  if (!table.reading.format.split_column.empty()) return split == Split::kTrain;
  if (table.split) return table.split == split;
  return has_files_in(table, split) &&
         (split == Split::kTrain || !has_files_in(table, Split::kTrain));
}

bool TableChoice::has_files_in(const FoundTable& table, Split split) const {
  const auto holds = [&](Split which, const std::string& file) {
    const std::optional<SplitFolder>& folder = folders_.at(static_cast<size_t>(which));
    return folder && folder->holds(file);
  };
  return std::ranges::any_of(table.files_and_labels, [&](const auto& row) {
    const std::string& file = tree_.files[row.first];
    return holds(split, file) &&
           (split != Split::kTrain || !(holds(Split::kVal, file) || holds(Split::kTest, file)));
  });
}

bool TableChoice::agrees_with_paths(const FoundTable& table, ClassFrom from) const {
  if (table.reading.format.kind != LabelKind::kClass) return false;
  std::map<std::string, std::string> class_of_label;
  std::map<std::string, std::string> label_of_class;
  return std::ranges::all_of(table.files_and_labels, [&](const auto& row) {
    const std::string name = class_of_file(row.first, from);
    return class_of_label.try_emplace(row.second, name).first->second == name &&
           label_of_class.try_emplace(name, row.second).first->second == row.second;
  });
}

bool TableChoice::adds_to_paths(const FoundTable& table, ClassFrom from) const {
  const TableFormat& format = table.reading.format;
  return format.kind == LabelKind::kTags &&
         std::ranges::all_of(table.files_and_labels, [&](const auto& row) {
           return std::ranges::count(tags_in(row.second, format.separator),
                                     class_of_file(row.first, from)) > 0;
         });
}

std::string TableChoice::class_of_file(int32_t file, ClassFrom from) const {
  const std::string& top = training_folder(folders_).key;
  std::string_view path = tree_.files[file];
  if (is_within(path, top) && !top.empty()) path.remove_prefix(top.size() + 1);
  return class_in(path, from);
}

}  // namespace trainer
