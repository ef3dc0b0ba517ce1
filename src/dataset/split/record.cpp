#include "dataset/split/record.h"

#include <algorithm>
#include <unordered_map>

#include "core/encoding.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/table.h"
#include "core/text.h"

namespace trainer {
namespace {

constexpr size_t kMaxRecordBytes = size_t{1} << 32;
constexpr std::array<std::string_view, 3> kSplitNames{"train", "val", "test"};

}  // namespace

std::optional<SplitRecord> SplitRecord::load(const fs::path& file) {
  if (size_of_file(file) == 0) return std::nullopt;
  return parse(decode_text(read_file(file, kMaxRecordBytes), file), file);
}

SplitRecord SplitRecord::parse(std::string_view text, const fs::path& origin) {
  SplitRecord record;
  TableReader reader(text);
  reader.next();
  while (std::optional<TableRow> row = reader.next()) {
    std::vector<std::string>& cells = row->cells;
    cells.resize(5);
    const auto* split = std::ranges::find(kSplitNames, cells[1]);
    if (split == kSplitNames.end()) {
      throw InputError(
          "{}:{}: found the split '{}', expected train, val or test; mend it, or delete the file "
          "to split anew",
          origin, row->line, to_valid_utf8(cells[1].substr(0, 100)));
    }
    record.rows.push_back({text_in(cells[0]), static_cast<Split>(split - kSplitNames.begin()),
                           text_in(cells[2]), cells[3]});
    if (record.made_by.empty()) record.made_by = cells[4];
  }
  return record;
}

std::string SplitRecord::text() const {
  std::string text = "path,split,group,checksum,made_by\n";
  for (const Row& row : rows) {
    text += fmt::format("{},{},{},{},{}\n", csv_text(row.path),
                        kSplitNames.at(static_cast<size_t>(row.split)), csv_text(row.group),
                        row.checksum, made_by);
  }
  return text;
}

std::unordered_set<std::string_view> SplitRecord::training_groups() const {
  std::unordered_set<std::string_view> groups;
  for (const Row& row : rows) {
    if (row.split == Split::kTrain && !row.group.empty()) groups.insert(row.group);
  }
  return groups;
}

bool SplitRecord::leaks() const {
  return std::ranges::any_of(rows, [trained = training_groups()](const Row& row) {
    return row.split == Split::kVal && trained.contains(row.group);
  });
}

std::vector<const SplitRecord::Row*> SplitRecord::find(const std::vector<Row>& files) const {
  std::vector<const Row*> found(files.size());
  std::vector<bool> taken(rows.size());
  const auto match_by = [&](const auto& key_of) {
    std::unordered_map<std::string, std::vector<size_t>> free_rows;
    for (size_t i = rows.size(); i-- > 0;) {
      if (!taken[i] && !key_of(rows[i]).empty()) free_rows[key_of(rows[i])].push_back(i);
    }
    for (size_t i = 0; i < files.size(); ++i) {
      const auto same = found[i] == nullptr ? free_rows.find(key_of(files[i])) : free_rows.end();
      if (same == free_rows.end() || same->second.empty()) continue;
      found[i] = &rows[same->second.back()];
      taken[same->second.back()] = true;
      same->second.pop_back();
    }
  };
  match_by([](const Row& row) { return row.checksum + row.path; });
  match_by([](const Row& row) { return row.checksum; });
  match_by([](const Row& row) { return row.path; });
  return found;
}

std::vector<SplitRecord::Row> rows_of(const SampleList& samples, Split split, const fs::path& root,
                                      bool with_checksums) {
  const auto normal = [](const fs::path& path) {
    return fs::absolute(path / ".").lexically_normal();
  };
  const fs::path folder = normal(samples.root).lexically_relative(normal(root));
  std::vector<SplitRecord::Row> rows;
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) {
    const uint64_t glimpse = with_checksums ? samples.glimpse(i) : 0;
    // The x keeps a spreadsheet from taking the checksum for a number.
    rows.push_back({to_valid_utf8(trim((folder / samples.paths[i]).lexically_normal().native())),
                    split, "", glimpse == 0 ? "" : fmt::format("x{:016x}", glimpse)});
  }
  return rows;
}

}  // namespace trainer
