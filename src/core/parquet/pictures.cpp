// Finds where the bytes of each row's picture lie, so that one can be read without its neighbours.

#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/exception.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_map>

#include "core/archives/packed_file.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/parquet/file.h"
#include "core/parquet/snappy.h"
#include "core/protobuf.h"
#include "core/text.h"

namespace trainer {
namespace {

using Codec = arrow::Compression::type;

constexpr auto kCodecs =
    std::to_array<std::pair<Packing, Codec>>({{Packing::kNone, Codec::UNCOMPRESSED},
                                              {Packing::kSnappy, Codec::SNAPPY},
                                              {Packing::kZstd, Codec::ZSTD},
                                              {Packing::kGzip, Codec::GZIP},
                                              {Packing::kBrotli, Codec::BROTLI},
                                              {Packing::kLz4, Codec::LZ4}});

Packing packing_for(Codec codec) {
  const auto* found = std::ranges::find(kCodecs, codec, &std::pair<Packing, Codec>::second);
  if (found == kCodecs.end()) throw parquet::ParquetException("its compression is obsolete");
  return found->first;
}

// The part of a page that holds its values.
struct PagePlace {
  std::string_view values{};
  Packing packing = Packing::kNone;
  int64_t offset = 0;
  std::vector<SnappyCut> cuts{};

  bool holds(std::string_view value) const {
    return std::less_equal{}(values.begin(), value.begin()) &&
           std::less_equal{}(value.end(), values.end());
  }

  PackedFile place_of(std::string_view value) const {
    const auto begin = static_cast<uint32_t>(value.begin() - values.begin());
    if (packing == Packing::kNone) return {"", std::ssize(value), offset + begin};
    const SnappyCut first =
        *std::prev(std::ranges::upper_bound(cuts, begin, {}, &SnappyCut::unpacked));
    const SnappyCut last = *std::ranges::lower_bound(
        cuts.begin(), cuts.end() - 1, begin + value.size(), {}, &SnappyCut::unpacked);
    return {"",
            std::ssize(value),
            offset + first.packed,
            packing,
            last.packed - first.packed,
            last.unpacked - first.unpacked,
            begin - first.unpacked};
  }
};

// Hands pages on to Arrow's decoder, and notes where they lay.
class PlacedPages final : public parquet::PageReader {
 public:
  PlacedPages(ParquetFile& file, int group, int column)
      : file_(file),
        pages_(file.pages(group, column)),
        packing_(packing_for(file.metadata().RowGroup(group)->ColumnChunk(column)->compression())) {
  }

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    if (!page) return page;
    std::string_view stored = file_.bytes().latest();
    place_ = {std::string_view(*page->buffer()), packing_};
    if (const auto* second = dynamic_cast<const parquet::DataPageV2*>(page.get())) {
      const auto levels = static_cast<size_t>(second->definition_levels_byte_length()) +
                          second->repetition_levels_byte_length();
      stored.remove_prefix(std::min(levels, stored.size()));
      place_.values.remove_prefix(std::min(levels, place_.values.size()));
      if (!second->is_compressed()) place_.packing = Packing::kNone;
    }
    place_.offset = file_.bytes().position() - std::ssize(stored);
    place_.cuts = place_.packing == Packing::kSnappy && !place_.values.empty()
                      ? snappy_cuts(stored)
                      : std::vector<SnappyCut>{{0, 0},
                                               {static_cast<uint32_t>(stored.size()),
                                                static_cast<uint32_t>(place_.values.size())}};
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) note_dictionary();
    return page;
  }

  void set_max_page_header_size(uint32_t size) override { pages_->set_max_page_header_size(size); }

  PackedFile place_of(std::string_view value) const {
    if (place_.holds(value)) return place_.place_of(value);
    const auto found = dictionary_.find(value);
    if (found != dictionary_.end()) return found->second;
    throw parquet::ParquetException(
        "its pictures have a delta encoding; write them with the plain one");
  }

 private:
  // The decoder copies a dictionary, so its entries are known by their content.
  void note_dictionary() {
    dictionary_.clear();
    place_.values = entries_ = place_.values;
    uint32_t size = 0;
    for (std::string_view rest = entries_; rest.size() >= sizeof size;) {
      std::memcpy(&size, rest.data(), sizeof size);
      const std::string_view entry = rest.substr(sizeof size, size);
      if (!entry.empty()) dictionary_.try_emplace(entry, place_.place_of(entry));
      rest.remove_prefix(sizeof size + entry.size());
    }
  }

  const ParquetFile& file_;
  std::unique_ptr<parquet::PageReader> pages_;
  Packing packing_;
  PagePlace place_;
  std::string entries_;
  std::unordered_map<std::string_view, PackedFile> dictionary_;
};

// Names each picture by its row.
void list_group(ParquetFile& file, int group, int column, std::vector<PackedFile>& pictures) {
  auto owned = std::make_unique<PlacedPages>(file, group, column);
  const PlacedPages& pages = *owned;
  const auto reader =
      std::dynamic_pointer_cast<parquet::ByteArrayReader>(file.values(column, std::move(owned)));
  while (std::ssize(pictures) < file.metadata().num_rows() && reader->HasNext()) {
    parquet::ByteArray value;
    int16_t definition = 0;
    int64_t values = 0;
    if (reader->ReadBatch(1, &definition, nullptr, &value, &values) != 1) break;
    const auto bytes = values > 0 ? std::string_view(value) : "";
    const size_t row = pictures.size();
    PackedFile& picture =
        pictures.emplace_back(bytes.empty() ? PackedFile{} : pages.place_of(bytes));
    if (!bytes.empty())
      picture.path = fmt::format("{}.{}", row, bytes.starts_with("\xff\xd8") ? "jpg" : "png");
  }
}

// The names that the files had say which are versions of one photo, and mean something to people.
void take_former_names(const ParquetColumn& paths, std::vector<PackedFile>& pictures) {
  std::vector<std::string> names;
  for (const std::vector<std::string>& row : paths.rows) {
    if (row.size() != 1 || !matches_any(to_lower(row[0]), {"*.jpg", "*.jpeg", "*.png"})) return;
    names.push_back(row[0].substr(row[0].find_last_of("/\\") + 1));
    if (is_hidden(names.back()) || names.back().find_first_of({"\0\n\r", 3}) != std::string::npos ||
        trim(names.back()) != names.back())
      return;
  }
  if (std::set(names.begin(), names.end()).size() < names.size()) return;
  for (size_t row = 0; row < pictures.size(); ++row) {
    if (!pictures[row].path.empty()) pictures[row].path = std::move(names[row]);
  }
}

void warn_of_whole_pages(const fs::path& file, const std::vector<PackedFile>& pictures) {
  static bool has_warned = false;
  const auto is_slow = [](const PackedFile& picture) {
    return picture.unpacked_size > 8 * picture.size + (1 << 20);
  };
  if (has_warned || std::ranges::none_of(pictures, is_slow)) return;
  has_warned = true;
  spdlog::warn(
      "each picture of {} can only be unpacked with many others, which is slow; set "
      "data_loader.cache, or write the file with Snappy or without compression",
      file);
}

}  // namespace

std::vector<PackedFile> list_parquet(const fs::path& file) {
  std::vector<PackedFile> pictures;
  ParquetFile::with(file, [&](ParquetFile& parquet) {
    const std::optional<int> column = parquet.picture_column();
    if (!column) return;
    const parquet::FileMetaData& metadata = parquet.metadata();
    for (int group = 0; group < metadata.num_row_groups(); ++group)
      list_group(parquet, group, *column, pictures);
    if (std::ssize(pictures) != metadata.num_rows())
      throw parquet::ParquetException("its columns differ in length");
    const int named = metadata.schema()->ColumnIndex(
        parquet.column(*column).path()->ToDotVector().at(0) + ".path");
    if (const auto paths = named < 0 ? std::nullopt : parquet.read_as_text(named))
      take_former_names(*paths, pictures);
  });
  warn_of_whole_pages(file, pictures);
  return pictures;
}

std::string unpack_parquet(Packing packing, std::string_view packed, size_t size) {
  // A piece of a Snappy stream lacks only the length that begins one.
  const std::string stream =
      (packing == Packing::kSnappy ? protobuf::varint(size) : "").append(packed);
  std::string bytes(size, '\0');
  const auto codec = arrow::util::Codec::Create(
      std::ranges::find(kCodecs, packing, &std::pair<Packing, Codec>::first)->second);
  if (!codec.ok() ||
      !(*codec)
           ->Decompress(std::ssize(stream), reinterpret_cast<const uint8_t*>(stream.data()),
                        std::ssize(bytes), reinterpret_cast<uint8_t*>(bytes.data()))
           .ok())
    throw InputError("it is damaged in its Parquet file");
  return bytes;
}

}  // namespace trainer
