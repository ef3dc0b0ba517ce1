// Excel's .xlsx: a zip file with an XML file for each sheet, and one for the texts that they share.

#include <algorithm>
#include <pugixml.hpp>

#include "core/folders.h"
#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/label_table.h"

namespace trainer {
namespace {

constexpr size_t kMaxWorkbookPartBytes = 512 << 20;
constexpr size_t kMaxSheetRows = 1 << 20;
constexpr size_t kMaxSheetColumns = 1 << 14;

using SheetRows = std::vector<std::vector<std::string>>;

// Some programs put a namespace's prefix before each name.
bool is_called(std::string_view name, std::string_view wanted) {
  return name.substr(name.find(':') + 1) == wanted;
}

std::vector<pugi::xml_node> elements(pugi::xml_node parent,
                                     std::initializer_list<std::string_view> path) {
  std::vector found{parent};
  for (const std::string_view name : path) {
    for (const pugi::xml_node above : std::exchange(found, {})) {
      std::ranges::copy_if(above.children(), std::back_inserter(found),
                           [&](pugi::xml_node node) { return is_called(node.name(), name); });
    }
  }
  return found;
}

// Plain, or in runs of several styles.
std::string text_within(pugi::xml_node item) {
  std::string text;
  for (const auto& pieces : {elements(item, {"t"}), elements(item, {"r", "t"})}) {
    for (const pugi::xml_node piece : pieces) text += piece.text().get();
  }
  return text;
}

class Workbook {
 public:
  explicit Workbook(const fs::path& file) : file_(file) {
    const pugi::xml_document links = part("xl/_rels/workbook.xml.rels");
    std::map<std::string_view, fs::path> targets;
    for (const pugi::xml_node link : elements(links, {"Relationships", "Relationship"})) {
      const fs::path target =
          (fs::path("/xl") / link.attribute("Target").value()).lexically_normal().relative_path();
      targets[link.attribute("Id").value()] = target;
      if (!std::string_view(link.attribute("Type").value()).ends_with("/sharedStrings") ||
          !texts_.empty())
        continue;
      const pugi::xml_document shared = part(target);
      std::ranges::transform(elements(shared, {"sst", "si"}), std::back_inserter(texts_),
                             text_within);
    }
    const pugi::xml_document book = part("xl/workbook.xml");
    for (const pugi::xml_node sheet : elements(book, {"workbook", "sheets", "sheet"})) {
      for (const pugi::xml_attribute attribute : sheet.attributes()) {
        if (is_called(attribute.name(), "id") &&
            std::string_view(sheet.attribute("state").as_string("visible")) == "visible")
          sheets_.emplace_back(sheet.attribute("name").value(), targets[attribute.value()]);
      }
    }
  }

  /// The names and parts of those that are not hidden.
  const std::vector<std::pair<std::string, fs::path>>& sheets() const { return sheets_; }

  SheetRows rows_of(const fs::path& sheet) {
    const pugi::xml_document document = part(sheet);
    SheetRows rows;
    for (const pugi::xml_node row : elements(document, {"worksheet", "sheetData", "row"})) {
      const size_t number = row.attribute("r").as_ullong(rows.size() + 1);
      if (number <= rows.size() || number > kMaxSheetRows) refuse("its rows are out of order");
      rows.resize(number);
      size_t column = 0;
      for (const pugi::xml_node cell : elements(row, {"c"})) {
        if (!cell.attribute("r").empty()) column = place_of(cell.attribute("r").value()).second;
        put(rows.back(), column++, value_of(cell));
      }
    }
    // A label in merged cells is that of each of their rows.
    for (const pugi::xml_node merged :
         elements(document, {"worksheet", "mergeCells", "mergeCell"})) {
      const std::vector<std::string_view> corners = split(merged.attribute("ref").value(), ':');
      if (corners.size() != 2) continue;
      const auto [top, column] = place_of(corners[0]);
      if (top >= rows.size() || column >= rows[top].size()) continue;
      for (size_t row = top + 1; row < std::min(place_of(corners[1]).first + 1, rows.size()); ++row)
        put(rows[row], column, rows[top][column]);
    }
    return rows;
  }

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    throw InputError("cannot read the workbook {}: {}", file_, reason);
  }

  void count_bytes(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ > kMaxTableBytes) refuse("it unpacks to over 1 GiB");
  }

  pugi::xml_document part(const fs::path& name) {
    const std::string text = read_file(file_ / name, kMaxWorkbookPartBytes);
    count_bytes(text.size());
    pugi::xml_document document;
    const auto parsed = document.load_buffer(text.data(), text.size(),
                                             pugi::parse_default | pugi::parse_ws_pcdata_single);
    if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
    if (!parsed) refuse(parsed.description());
    return document;
  }

  // The row and the column of "AB12", from 0.
  std::pair<size_t, size_t> place_of(std::string_view name) const {
    size_t column = 0;
    for (; !name.empty() && name[0] >= 'A' && name[0] <= 'Z' && column <= kMaxSheetColumns;
         name.remove_prefix(1))
      column = 26 * column + name[0] - 'A' + 1;
    const size_t row = parse_number<uint32_t>(name).value_or(0);
    if (row == 0 || column == 0 || column > kMaxSheetColumns) refuse("a cell has no valid place");
    return {row - 1, column - 1};
  }

  std::string value_of(pugi::xml_node cell) const {
    for (const pugi::xml_node own : elements(cell, {"is"})) return text_within(own);
    const std::vector<pugi::xml_node> values = elements(cell, {"v"});
    if (values.empty() && !elements(cell, {"f"}).empty())
      refuse("a formula has no result; open the file in a spreadsheet program and save it");
    if (values.empty()) return "";
    if (std::string_view(cell.attribute("t").value()) != "s") return values[0].text().get();
    const size_t index = values[0].text().as_ullong();
    if (index >= texts_.size()) refuse("a cell's text is missing");
    return texts_[index];
  }

  void put(std::vector<std::string>& row, size_t column, std::string value) {
    if (value.empty()) return;
    const size_t added = column + 1 - std::min(column + 1, row.size());
    count_bytes(value.size() + 1 + added * sizeof(std::string));
    row.resize(row.size() + added);
    row[column] = std::move(value);
  }

  const fs::path& file_;
  std::vector<std::string> texts_;
  std::vector<std::pair<std::string, fs::path>> sheets_;
  size_t bytes_ = 0;
};

bool has_file_names(const SheetRows& rows) {
  return std::ranges::any_of(rows,
                             [](const auto& row) { return std::ranges::any_of(row, names_media); });
}

// A table need not begin in column A.
void drop_margin(SheetRows& rows) {
  ptrdiff_t margin = PTRDIFF_MAX;
  for (const std::vector<std::string>& row : rows) {
    if (!row.empty())
      margin = std::min(margin, std::ranges::find_if_not(row, &std::string::empty) - row.begin());
  }
  for (std::vector<std::string>& row : rows) {
    if (!row.empty()) row.erase(row.begin(), row.begin() + margin);
  }
}

}  // namespace

std::string workbook_as_table(const fs::path& file) {
  Workbook book(file);
  std::vector<std::pair<std::string, SheetRows>> sheets;
  for (const auto& [name, part] : book.sheets()) sheets.emplace_back(name, book.rows_of(part));
  // Without extensions nothing tells a sheet of files, so the longest is taken.
  const auto lacks_files = [](const auto& sheet) { return !has_file_names(sheet.second); };
  if (std::ranges::all_of(sheets, lacks_files)) {
    const auto is_split = [](const auto& sheet) { return split_called(sheet.first).has_value(); };
    std::ranges::stable_sort(sheets, std::greater{},
                             [](const auto& one) { return one.second.size(); });
    if (std::ranges::any_of(sheets, is_split)) {
      std::erase_if(sheets, std::not_fn(is_split));
    } else if (!sheets.empty()) {
      sheets.resize(1);
    }
  } else {
    std::erase_if(sheets, lacks_files);
  }

  std::string text;
  std::vector<std::string> header;
  for (auto& [name, rows] : sheets) {
    drop_margin(rows);
    if (sheets.size() > 1) std::erase_if(rows, [](const auto& row) { return row.empty(); });
    if (sheets.size() > 1 && !rows.empty()) {
      if (!split_named_by(name) || (!header.empty() && rows[0] != header)) {
        throw InputError(
            "the sheets '{}' and '{}' of {} both list files. Hide all but one, or name them train, "
            "val and test and give them one header",
            sheets[0].first, sheets[1].first, file);
      }
      const bool is_first = std::exchange(header, rows[0]).empty();
      for (auto& row : rows) row.insert(row.begin(), &row == rows.data() ? "split" : name);
      if (!is_first) rows.erase(rows.begin());
    }
    for (const std::vector<std::string>& row : rows) add_csv_line(row, text);
  }
  return text;
}

}  // namespace trainer
