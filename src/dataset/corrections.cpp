#include "dataset/corrections.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/folders.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/class_matching.h"
#include "dataset/label_rows.h"
#include "dataset/sources/label_cells.h"
#include "dataset/sources/table_text.h"
#include "dataset/split/splitting.h"

namespace trainer {
namespace {

[[noreturn]] void refuse_label(const std::string& label, const ClassNames& classes) {
  throw InputError("'{}' is not among the {} classes; the nearest is '{}'", label, classes.size(),
                   nearest(label, classes));
}

// A tag may have commas of its own, so parts are joined until they make a name.
void append_tags(const std::string& label, const ClassNames& classes, LabelRows& rows) {
  std::string name;
  for (const std::string_view part : split(label, ',')) {
    name += name.empty() ? std::string(part) : fmt::format(",{}", part);
    const auto tag = std::ranges::find(classes, trim(name));
    if (tag != classes.end()) rows.tags.push_back(static_cast<int32_t>(tag - classes.begin()));
    if (tag != classes.end() || trim(name).empty()) name.clear();
  }
  if (!name.empty()) refuse_label(std::string(trim(name)), classes);
  const auto own = rows.tags.begin() + rows.starts.back();
  std::sort(own, rows.tags.end());
  rows.tags.erase(std::unique(own, rows.tags.end()), rows.tags.end());
  rows.starts.push_back(std::ssize(rows.tags));
}

void append_numbers(const std::string& label, LabelRows& rows) {
  const std::vector<std::string_view> parts =
      rows.width == 1 ? std::vector<std::string_view>{label} : split(label, ',');
  if (std::ssize(parts) != rows.width)
    throw InputError("found '{}', expected {} numbers with commas between them", label, rows.width);
  for (const std::string_view part : parts) {
    const std::optional<double> number = number_in(trim(part), ',');
    if (!number && !is_blank_cell(trim(part))) throw InputError("'{}' is no number", trim(part));
    rows.values.push_back(number.value_or(NAN));
  }
}

// Keeps the classes in their natural order.
void add_class(LabelledSamples& data, const std::string& name) {
  const auto place = std::ranges::upper_bound(data.classes, name, natural_less);
  for (int32_t& label : data.samples.labels) label += label >= place - data.classes.begin() ? 1 : 0;
  data.classes.insert(place, name);
  spdlog::warn("data_loader.corrections adds the class '{}'", name);
}

}  // namespace

std::vector<Correction> parse_corrections(std::string_view text, const fs::path& origin) {
  TableReader reader(text);
  const std::vector<std::string> header = reader.next().value_or(TableRow{}).cells;
  const auto column = [&](const char* name) -> size_t {
    return std::ranges::find(header, name, to_lower) - header.begin();
  };
  const size_t path = column("path");
  const size_t label = column("label");
  const size_t drop = column("drop");
  if (std::max(path, label) == header.size())
    throw InputError("{} must begin with a row that has the headings path and label", origin);
  std::vector<Correction> rows;
  while (std::optional<TableRow> row = reader.next()) {
    std::vector<std::string>& cells = row->cells;
    if (cells == header) continue;  // two files have been joined
    if (cells.size() > header.size())
      throw InputError("{}:{}: found {} cells under {} headings; quote a cell that has commas",
                       origin, row->line, cells.size(), header.size());
    cells.resize(header.size() + 1);
    const int drops = cells[drop].empty() ? 0 : flag_in(cells[drop]).value_or(-1);
    if (drops < 0) throw InputError("{}:{}: drop must be true, false or blank", origin, row->line);
    if (cells[path].empty()) throw InputError("{}:{}: the path is blank", origin, row->line);
    rows.push_back({text_in(cells[path]), text_in(cells[label]), drops == 1, row->line});
  }
  return rows;
}

std::vector<Correction> read_corrections(const fs::path& file) {
  return parse_corrections(read_table_text(file), file);
}

Corrections::Corrections(fs::path file, fs::path root, bool may_add_classes)
    : file_(std::move(file)),
      root_(std::move(root)),
      may_add_classes_(may_add_classes),
      rows_(read_corrections(file_)),
      used_(rows_.size()) {
  for (size_t i = rows_.size(); i-- > 0;)
    used_[i] = !row_of_file_.emplace(key_of(root_ / rows_[i].path), i).second;
}

std::string Corrections::key_of(const fs::path& path) {
  const auto [folder, is_new] = real_folders_.try_emplace(path.parent_path());
  if (is_new) {
    const fs::path whole = fs::absolute(path).parent_path();
    std::error_code error;
    folder->second = fs::weakly_canonical(whole, error);
    if (error) folder->second = whole.lexically_normal();
  }
  return to_valid_utf8((folder->second / path.filename()).native());
}

std::vector<const Correction*> Corrections::rows_for(const SampleList& samples) {
  std::vector<const Correction*> rows(samples.paths.size());
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const auto found = row_of_file_.find(key_of(samples.name(i)));
    if (found == row_of_file_.end()) continue;
    rows[i] = &rows_[found->second];
    used_[found->second] = true;
  }
  return rows;
}

void Corrections::relabel(LabelledSamples& data, const std::vector<const Correction*>& rows) const {
  SampleList& samples = data.samples;
  const auto own = samples.rows ? std::make_shared<LabelRows>(*samples.rows) : nullptr;
  const auto label_for = [&](const std::string& text) -> int64_t {
    if (own && own->kind == LabelKind::kTags) {
      append_tags(text, data.classes, *own);
      return std::ssize(own->starts) - 2;
    }
    if (text.empty())
      throw InputError(
          "the label is blank; to leave the file out, put true in a column named drop");
    if (own) {
      append_numbers(text, *own);
      return std::ssize(own->values) / own->width - 1;
    }
    const auto find = [&] {
      return match_classes({text}, data.classes, /*numbers_may_index=*/false)[0];
    };
    if (find() < 0 && !may_add_classes_) refuse_label(text, data.classes);
    if (find() < 0) add_class(data, text);
    return find();
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    try {
      if (rows[i] != nullptr && !rows[i]->drops)
        samples.labels[i] = static_cast<int32_t>(label_for(rows[i]->label));
    } catch (const InputError& error) {
      throw InputError("{}:{}: {}", file_, rows[i]->line, error.what());
    }
  }
  samples.rows = own;
}

void Corrections::apply(LabelledSamples& data) {
  const std::vector<const Correction*> rows = rows_for(data.samples);
  relabel(data, rows);
  std::vector<bool> dropped;
  dropped.reserve(rows.size());
  for (const Correction* row : rows) dropped.push_back(row != nullptr && row->drops);
  const int64_t found = std::ssize(rows) - std::ranges::count(rows, nullptr);
  const int64_t gone = std::ssize(take_samples(data.samples, dropped).paths);
  if (data.samples.paths.empty()) throw InputError("it leaves nothing of {}", data.samples.root);
  if (found > 0)
    spdlog::info("Corrections in {}: {} set, and {} dropped", data.samples.root,
                 counted(found - gone, "label"), counted(gone, "sample"));
}

bool Corrections::has_other_files() const {
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (!used_[i] && !rows_[i].drops) return true;
  }
  return false;
}

void Corrections::pass_over(const SampleList& samples) { rows_for(samples); }

void Corrections::add_other_files(LabelledSamples& data) {
  SampleList& samples = data.samples;
  std::vector<const Correction*> rows(samples.paths.size());
  std::vector<const Correction*> missing;
  for (size_t i = 0; i < rows_.size(); ++i) {
    if (used_[i] || rows_[i].drops) continue;
    const fs::path file = fs::absolute(root_ / rows_[i].path).lexically_normal();
    const bool exists = is_file(file);
    (exists ? rows : missing).push_back(&rows_[i]);
    if (!exists) continue;
    samples.paths.push_back(file);
    samples.labels.push_back(0);
    if (!samples.groups.empty()) samples.groups.push_back(file);
    if (!samples.frame_counts.empty()) samples.frame_counts.push_back(0);
  }
  if (!missing.empty()) {
    const std::string message =
        fmt::format("{} has no file for {} of its rows, such as {}; relative paths start at {}",
                    file_, missing.size(), missing[0]->path, root_);
    if (missing.size() == row_of_file_.size()) throw InputError("{}", message);
    spdlog::warn("{}", message);
  }
  relabel(data, rows);
  if (const int64_t added = std::ssize(rows) - std::ranges::count(rows, nullptr); added > 0)
    spdlog::info("Corrections: {} from outside the data", counted(added, "more sample"));
}

}  // namespace trainer
