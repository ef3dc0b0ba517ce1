#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "core/files.h"

// Every format of labels becomes CSV with a header, which is then read as any table is.

namespace trainer {

/// Unlike Json, it finds one of a million keys quickly.
using Document = nlohmann::json;

/// Null if `record` is no object, or lacks the field.
const Document& field_of(const Document& record, const std::string& key);

/// Appends a line of quoted cells.
void add_csv_line(std::span<const std::string> cells, std::string& text);

/// Throws RegionsError.
[[noreturn]] void refuse_regions(const fs::path& origin);

class RecordTable {
 public:
  explicit RecordTable(fs::path origin) : origin_(std::move(origin)) {}

  /// Columns stand in the order in which they are first named. Throws InputError.
  size_t column(const std::string& heading);
  /// An object, or a list of a file and its label.
  void add(const Document& record);
  /// Objects with lists of labels. Those of a field stay lists only if one has several.
  void add_labelled(std::vector<Document> records);
  void skip() { body_ += '\n'; }

  /// Throws NoLabelsError unless there are two columns.
  std::string text() const;

 private:
  void add_cells(const Document& record, const std::string& prefix,
                 std::vector<std::string>& cells);

  fs::path origin_;
  std::map<std::string, size_t> columns_;
  std::string body_;
};

}  // namespace trainer
