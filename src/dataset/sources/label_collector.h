#pragma once

#include "dataset/label_rows.h"
#include "dataset/sources/table_columns.h"

namespace trainer {

/// Turns the label cells of a table's rows into labels of the format's kind.
class LabelCollector {
 public:
  /// The constructor and the methods throw InputError.
  LabelCollector(const FileTable& table, const TableFormat& format, ClassNames classes);

  /// Whether any of the row's label cells is filled in.
  bool has_label(const TableRow& row) const;
  /// Whether the row marks its class as unknown, and the format leaves such rows out.
  bool is_unlabelled(const TableRow& row) const;
  /// Whether the row's cells suit the table. Only tags may spill over the last column.
  bool fits(const TableRow& row) const;
  /// Returns the row's entry for SampleList::labels.
  int32_t add(const TableRow& row);
  /// Takes the samples of all the rows that were added.
  LabelledSamples finish(SampleList samples);

 private:
  enum class Form : uint8_t { kClass, kOneHot, kTagCell, kFlags, kNumbers };

  int32_t number_of(const std::string& label, const TableRow& row);
  int32_t add_class(const TableRow& row);
  int32_t add_one_hot(const TableRow& row);
  void add_flag(const TableRow& row, int32_t index);
  void add_number(const TableRow& row, int32_t index);
  [[noreturn]] void refuse(const TableRow& row, int32_t index, std::string_view expected) const;
  void name_columns();

  const FileTable& table_;
  const TableFormat& format_;
  ClassNames classes_;
  std::vector<size_t> columns_;
  Form form_;
  LabelEncoder numbers_;
  /// Where each label of `numbers_` first appeared, for error messages.
  std::vector<std::string> first_places_;
  LabelRows rows_;
  int32_t added_ = 0;
};

}  // namespace trainer
