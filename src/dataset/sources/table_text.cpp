#include "dataset/sources/table_text.h"

#include <curl/curl.h>
#include <fnmatch.h>

#include <algorithm>

#include "core/archives/archive.h"
#include "core/encoding.h"
#include "core/error.h"
#include "core/placeholders.h"
#include "core/text.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/walk.h"

namespace trainer {
namespace {

constexpr size_t kMaxDocumentBytes = 256 << 20;
constexpr size_t kMaxLineBytes = 4 << 20;

}  // namespace

std::string_view with_short_lines(std::string_view text, const fs::path& origin) {
  // Each step goes to the last line end within reach.
  for (size_t start = 0; text.size() - start > kMaxLineBytes;) {
    const size_t end = text.substr(start, kMaxLineBytes + 1).rfind('\n');
    if (end == std::string_view::npos) {
      throw InputError("{}:{}: the line is longer than the limit of {} MiB", origin,
                       std::ranges::count(text.substr(0, start), '\n') + 1, kMaxLineBytes >> 20);
    }
    start += end + 1;
  }
  return text;
}

bool is_json_file(const fs::path& file) {
  return matches_any(extension_of(file.native()), {".json", ".jsonl", ".ndjson"});
}

bool has_records(const fs::path& file) {
  return is_json_file(file) || matches_any(extension_of(file.native()), {".xml", ".parquet"});
}

bool has_table_extension(std::string_view path) {
  return has_records(path) ||
         matches_any(extension_of(path), {".csv", ".tsv", ".txt", ".lst", ".xls[xm]"});
}

std::vector<fs::path> files_of_table(const fs::path& table) {
  if (is_file(table))
    return is_archive_name(table.native()) ? std::vector<fs::path>{} : std::vector{table};
  std::vector<fs::path> files;
  if (!is_parquet_name(table.native()) || !is_folder(table.parent_path())) return files;
  for (const FolderEntry& entry : list_folder(table.parent_path())) {
    if (fnmatch(table.filename().c_str(), entry.name.c_str(), FNM_PERIOD) == 0)
      files.push_back(table.parent_path() / entry.name);
  }
  std::ranges::sort(files, natural_less,
                    [](const fs::path& file) -> std::string_view { return file.native(); });
  return files;
}

std::string read_table_text(const fs::path& file) {
  const std::string extension = extension_of(file.native());
  const bool is_workbook = matches(extension, ".xls[xm]");
  if ((is_workbook || extension == ".parquet") && look_into_archive(file))
    throw InputError("{} cannot be read inside an archive; unpack that", file);
  if (extension == ".parquet") {
    const std::vector<fs::path> shards = files_of_table(file);
    return parquet_as_table(shards.empty() ? std::vector{file} : shards);
  }
  std::string text =
      is_workbook
          ? workbook_as_table(file)
          : decode_text(read_file(file, has_records(file) ? kMaxDocumentBytes : kMaxTableBytes),
                        file);
  if (const auto stand_in = describe_placeholder(text); stand_in && extension != ".xml")
    throw InputError("cannot read {}: {}", file, *stand_in);
  if (extension == ".xml") return cvat_as_table(text, file);
  if (is_json_file(file)) return json_as_table(text, file);
  std::optional<std::string> table = label_studio_csv_as_table(with_short_lines(text, file), file);
  if (!table) table = flag_list_as_table(text);
  if (!table) table = aligned_columns_as_table(text);
  return table ? std::move(*table) : std::move(text);
}

void take_path_from_url(std::string& cell) {
  constexpr std::string_view kLocalFiles = "/local-files/?d=";  // Label Studio's
  std::string_view path = cell;
  if (const size_t served = path.find(kLocalFiles); served != std::string_view::npos) {
    path.remove_prefix(served + kLocalFiles.size());
  } else if (const size_t scheme = path.find("://"); scheme != std::string_view::npos) {
    const size_t slash = std::min(path.find('/', scheme + 3), path.size() - 1);
    path.remove_prefix(slash + (cell.starts_with("file:") ? 0 : 1));
    // The key in a bucket may itself have such a mark.
    if (cell.starts_with("http") || !names_media(path))
      path = path.substr(0, path.find_first_of("?#"));
  } else {
    return;
  }
  if (!names_media(path)) return;
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, std::string(path).c_str(), 0, nullptr), curl_free);
  if (!plain) throw std::bad_alloc();
  cell = plain.get();
}

}  // namespace trainer
