// Its CSV and JSON-MIN have a record for each annotation, to which its full JSON is reduced too.

#include <algorithm>

#include "core/table.h"
#include "core/text.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/label_table.h"

namespace trainer {
namespace {

bool is_empty_text(const Document& value) {
  return value.is_string() && value.get_ref<const std::string&>().empty();
}

bool is_region(const Document& value) {
  return std::ranges::any_of(std::array{"x", "points", "rle"},
                             [&](const char* key) { return value.contains(key); });
}

class Annotations {
 public:
  explicit Annotations(const fs::path& origin) : origin_(origin), table_(origin) {}

  void begin_with(const std::string& heading) { table_.column(heading); }

  void add(const Document& fields) {
    Document record = Document::object();
    for (const auto& [key, value] : fields.items()) {
      if (matches_any(key, {"annotation_id", "annotator", "created_at", "updated_at", "lead_time",
                            "agreement", "review*"}))
        continue;
      if (Document answer = answer_in(value); !answer.is_null()) record[key] = std::move(answer);
    }
    const auto [task, is_new] = places_.try_emplace(field_of(fields, "id").dump(), tasks_.size());
    const bool stands_alone = is_new || !fields.contains("id");
    ++(stands_alone ? tasks_.emplace_back() : tasks_[task->second])[std::move(record)];
  }

  /// A task takes its commonest annotation, and is left out where there is a tie.
  std::string as_table() {
    std::vector<Document> records;
    for (const Votes& task : tasks_) {
      const auto& [record, votes] = *std::ranges::max_element(task, {}, &Votes::value_type::second);
      if (std::ranges::count(task, votes, &Votes::value_type::second) == 1)
        records.push_back(record);
    }
    const auto has_a_label = [](const Document& record) {
      return record.size() > 1 + record.count("id");
    };
    if (std::ranges::none_of(records, has_a_label)) {
      if (has_regions_) refuse_regions(origin_);
      throw NoLabelsError("{} has Label Studio's tasks, but no answers", origin_);
    }
    table_.add_labelled(std::move(records));
    return table_.text();
  }

 private:
  using Votes = std::map<Document, int>;

  Document answer_in(const Document& given) {
    const Document& value =
        given.is_array() && !given.empty() && given[0].is_object() ? given[0] : given;
    if (!value.is_object()) return is_empty_text(value) ? Document() : value;
    has_regions_ = has_regions_ || is_region(value);
    if (is_region(value)) return {};
    if (!value.contains("choices") && !value.contains("taxonomy"))
      return field_of(value, value.contains("number") ? "number" : "rating");
    std::vector<Document> labels;
    for (const Document& choice :
         field_of(value, value.contains("choices") ? "choices" : "taxonomy"))
      labels.push_back(choice.is_array() && !choice.empty() ? choice.back() : choice);
    std::ranges::sort(labels);
    return labels;
  }

  const fs::path& origin_;
  RecordTable table_;
  std::map<std::string, size_t> places_;
  std::vector<Votes> tasks_;
  bool has_regions_ = false;
};

void add_task(const Document& task, Annotations& annotations) {
  const Document& all =
      field_of(task, task.contains("completions") ? "completions" : "annotations");
  const auto is_truth = [](const Document& one) { return field_of(one, "ground_truth") == true; };
  const bool has_truth = std::ranges::any_of(all, is_truth);
  for (const Document& annotation : all) {
    if (field_of(annotation, "was_cancelled") == true || (has_truth && !is_truth(annotation)) ||
        !field_of(task, "data").is_object())
      continue;
    Document fields = task["data"];
    if (task.contains("id")) fields["id"] = task["id"];
    for (const Document& result : field_of(annotation, "result")) {
      const Document& name = field_of(result, "from_name");
      if (!name.is_string()) continue;
      if (!is_region(field_of(result, "value"))) annotations.begin_with(name);
      fields[name.get<std::string>()] = field_of(result, "value");
    }
    annotations.add(fields);
  }
}

}  // namespace

std::optional<std::string> label_studio_json_as_table(const Document& tasks,
                                                      const fs::path& origin) {
  const auto is_whole = [](const Document& task) {
    return field_of(task, "data").is_object() &&
           (task.contains("annotations") || task.contains("completions"));
  };
  const auto is_flat = [](const Document& task) {
    return task.contains("annotation_id") && task.contains("annotator");
  };
  if (!tasks.is_array() ||
      (std::ranges::none_of(tasks, is_whole) && std::ranges::none_of(tasks, is_flat)))
    return std::nullopt;
  Annotations annotations(origin);
  for (const Document& task : tasks) {
    if (is_whole(task)) {
      add_task(task, annotations);
    } else if (is_flat(task) && !task["annotation_id"].is_null() &&
               !is_empty_text(task["annotation_id"])) {
      annotations.add(task);
    }
  }
  return annotations.as_table();
}

std::optional<std::string> label_studio_csv_as_table(std::string_view text,
                                                     const fs::path& origin) {
  TableReader reader(text);
  const std::vector<std::string> header = reader.next().value_or(TableRow{}).cells;
  if (std::ranges::count(header, "annotation_id") == 0 ||
      std::ranges::count(header, "annotator") == 0)
    return std::nullopt;
  Annotations annotations(origin);
  while (const std::optional<TableRow> row = reader.next()) {
    Document fields = Document::object();
    for (size_t i = 0; i < std::min(header.size(), row->cells.size()); ++i) {
      const std::string& cell = row->cells[i];
      const bool is_json = (cell.starts_with('{') || cell.starts_with("[{")) &&
                           !nests_too_deep(cell) && Document::accept(cell);
      fields[header[i]] = is_json ? Document::parse(cell) : Document(to_valid_utf8(cell));
    }
    if (!is_empty_text(field_of(fields, "annotation_id"))) annotations.add(fields);
  }
  return annotations.as_table();
}

}  // namespace trainer
