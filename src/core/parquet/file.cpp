#include "core/parquet/file.h"

#include <arrow/buffer.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/exception.h>

#include <algorithm>

#include "core/archives/packed_file.h"
#include "core/faults.h"
#include "core/folders.h"
#include "core/text.h"

namespace trainer {
namespace {

constexpr int64_t kMaxRowsInAFile = 10'000'000;
constexpr int64_t kMaxTextBytes = 1 << 30;

bool holds_text(const parquet::ColumnDescriptor& column) {
  return column.logical_type()->is_string() || column.logical_type()->is_enum();
}

// The levels that only spell a list are no part of a heading.
std::string heading_of(const parquet::ColumnDescriptor& column) {
  std::vector<std::string> parts = column.path()->ToDotVector();
  if (column.max_repetition_level() > 0) {
    std::erase_if(parts, [](const std::string& part) {
      return part == "list" || part == "element" || part == "item";
    });
  }
  return fmt::to_string(fmt::join(parts, "."));
}

template <class Type>
void read_values(parquet::ColumnReader& untyped, ParquetColumn& column, int64_t& text_bytes) {
  auto& reader = dynamic_cast<parquet::TypedColumnReader<Type>&>(untyped);
  while (reader.HasNext()) {
    typename Type::c_type value{};
    int16_t definition = 0;
    int16_t repetition = 0;
    int64_t values = 0;
    if (reader.ReadBatch(1, &definition, &repetition, &value, &values) != 1) break;
    if (repetition == 0 || column.rows.empty()) column.rows.emplace_back();
    std::string text;
    if constexpr (std::is_same_v<Type, parquet::ByteArrayType>) {
      if (values > 0) text = std::string_view(value);
    } else {
      text = fmt::to_string(value);
    }
    text_bytes += std::ssize(text) + 32;
    if (text_bytes > kMaxTextBytes)
      throw parquet::ParquetException("besides pictures, it holds over 1 GiB");
    if (values > 0) column.rows.back().push_back(std::move(text));
  }
}

}  // namespace

ParquetBytes::ParquetBytes(fs::path file) : file_(std::move(file)), size_(size_of_file(file_)) {}

std::string ParquetBytes::ahead(int64_t size) const {
  size = std::clamp<int64_t>(size, 0, size_ - position_);
  if (size > kMaxUnpackedBytes) throw parquet::ParquetException("it has a page of over 1 GiB");
  return read_part(file_, position_, size);
}

arrow::Result<std::shared_ptr<arrow::Buffer>> ParquetBytes::Read(int64_t size) {
  latest_ = arrow::Buffer::FromString(ahead(size));
  position_ += latest_->size();
  return latest_;
}

arrow::Result<int64_t> ParquetBytes::Read(int64_t size, void* out) {
  ARROW_RETURN_NOT_OK(Read(size));
  return latest().copy(static_cast<char*>(out), size);
}

arrow::Result<std::string_view> ParquetBytes::Peek(int64_t size) { return peeked_ = ahead(size); }

arrow::Status ParquetBytes::Seek(int64_t position) {
  position_ = std::clamp<int64_t>(position, 0, size_);
  return {};
}

ParquetFile::ParquetFile(const fs::path& file)
    : pool_(arrow::system_memory_pool(), 2 * kMaxUnpackedBytes),
      properties_(&pool_),
      bytes_(std::make_shared<ParquetBytes>(file)) {
  properties_.set_page_checksum_verification(true);
  metadata_ = parquet::ParquetFileReader::Open(bytes_, properties_)->metadata();
  if (metadata_->num_rows() > kMaxRowsInAFile)
    throw parquet::ParquetException("it has over 10 million rows");
}

void ParquetFile::with(const fs::path& file, const std::function<void(ParquetFile&)>& use) {
  rethrowing_bad_alloc([&] {
    try {
      ParquetFile opened(file);
      use(opened);
    } catch (const parquet::ParquetException& error) {
      throw InputError("cannot read the Parquet file {}: {}", file,
                       to_valid_utf8(first_line(error.what())));
    }
  });
}

std::optional<int> ParquetFile::picture_column() const {
  std::optional<int> first;
  for (int i = 0; i < metadata_->num_columns(); ++i) {
    if (column(i).physical_type() != parquet::Type::BYTE_ARRAY ||
        !column(i).logical_type()->is_none() || column(i).max_repetition_level() > 0)
      continue;
    if (matches_any(to_lower(heading_of(column(i))), {"image", "img", "jpg", "photo", "picture"}))
      return i;
    if (!first) first = i;
  }
  return first;
}

std::unique_ptr<parquet::PageReader> ParquetFile::pages(int group, int column) {
  const auto rows = metadata_->RowGroup(group);
  const auto chunk = rows->ColumnChunk(column);
  const int64_t dictionary = chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : 0;
  PARQUET_THROW_NOT_OK(bytes_->Seek(dictionary > 0 ? dictionary : chunk->data_page_offset()));
  return parquet::PageReader::Open(bytes_, chunk->num_values(), chunk->compression(), properties_);
}

std::shared_ptr<parquet::ColumnReader> ParquetFile::values(
    int column, std::unique_ptr<parquet::PageReader> pages) {
  return parquet::ColumnReader::Make(&this->column(column), std::move(pages), &pool_);
}

std::optional<ParquetColumn> ParquetFile::read_as_text(int index) {
  const parquet::ColumnDescriptor& described = column(index);
  ParquetColumn text{heading_of(described), described.max_repetition_level() > 0};
  decltype(&read_values<parquet::Int32Type>) read = nullptr;
  switch (described.physical_type()) {
    case parquet::Type::BOOLEAN: read = read_values<parquet::BooleanType>; break;
    case parquet::Type::INT32: read = read_values<parquet::Int32Type>; break;
    case parquet::Type::INT64: read = read_values<parquet::Int64Type>; break;
    case parquet::Type::FLOAT: read = read_values<parquet::FloatType>; break;
    case parquet::Type::DOUBLE: read = read_values<parquet::DoubleType>; break;
    default: read = holds_text(described) ? read_values<parquet::ByteArrayType> : nullptr;
  }
  const bool has_fractions = described.physical_type() == parquet::Type::FLOAT ||
                             described.physical_type() == parquet::Type::DOUBLE;
  if (read == nullptr || described.max_repetition_level() > (has_fractions ? 0 : 1) ||
      described.logical_type()->is_decimal())
    return std::nullopt;
  for (int group = 0; group < metadata_->num_row_groups(); ++group)
    read(*values(index, pages(group, index)), text, text_bytes_);
  if (std::ssize(text.rows) != metadata_->num_rows())
    throw parquet::ParquetException("its columns differ in length");
  return text;
}

ParquetColumns read_parquet_columns(const fs::path& file) {
  ParquetColumns table;
  ParquetFile::with(file, [&](ParquetFile& parquet) {
    for (int i = 0; i < parquet.metadata().num_columns(); ++i) {
      if (auto column = parquet.read_as_text(i)) table.columns.push_back(std::move(*column));
    }
    if (const std::optional<int> pictures = parquet.picture_column())
      table.pictures = parquet.column(*pictures).path()->ToDotVector().at(0);
    if (const auto& notes = parquet.metadata().key_value_metadata())
      table.features = notes->Get("huggingface").ValueOr("");
  });
  return table;
}

}  // namespace trainer
