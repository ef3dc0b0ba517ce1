#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <functional>
#include <optional>

#include "core/archives/parquet_columns.h"

namespace trainer {

/// A file for Arrow, whose faults keep their kind, and which tells where a page lay.
// NOLINTNEXTLINE(misc-multiple-inheritance): it is that of Arrow's class
class ParquetBytes final : public arrow::io::RandomAccessFile {
 public:
  explicit ParquetBytes(fs::path file);

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override;
  arrow::Result<int64_t> Read(int64_t size, void* out) override;
  arrow::Result<std::string_view> Peek(int64_t size) override;
  arrow::Status Seek(int64_t position) override;
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

  /// What the latest Read() gave, which ends at position().
  std::string_view latest() const { return std::string_view(*latest_); }
  int64_t position() const { return position_; }

 private:
  std::string ahead(int64_t size) const;

  fs::path file_;
  int64_t size_;
  int64_t position_ = 0;
  std::string peeked_;
  std::shared_ptr<arrow::Buffer> latest_;
};

class ParquetFile {
 public:
  /// Opens the file for `use`, and turns Arrow's errors into InputError.
  static void with(const fs::path& file, const std::function<void(ParquetFile&)>& use);

  const parquet::FileMetaData& metadata() const { return *metadata_; }
  const parquet::ColumnDescriptor& column(int index) const {
    return *metadata_->schema()->Column(index);
  }
  /// The likeliest of the columns of bytes.
  std::optional<int> picture_column() const;

  /// Only one such reader may be in use at a time.
  std::unique_ptr<parquet::PageReader> pages(int group, int column);
  std::shared_ptr<parquet::ColumnReader> values(int column,
                                                std::unique_ptr<parquet::PageReader> pages);
  const ParquetBytes& bytes() const { return *bytes_; }

  /// Nothing for a column of a type that no label has.
  std::optional<ParquetColumn> read_as_text(int index);

 private:
  explicit ParquetFile(const fs::path& file);

  arrow::CappedMemoryPool pool_;
  parquet::ReaderProperties properties_;
  std::shared_ptr<ParquetBytes> bytes_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  /// A few bytes can stand for any number of values.
  int64_t text_bytes_ = 0;
};

}  // namespace trainer
