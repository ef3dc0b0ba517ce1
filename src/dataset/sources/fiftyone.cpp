#include <algorithm>

#include "dataset/names.h"
#include "dataset/sources/formats.h"

namespace trainer {
namespace {

// labels.json: {"classes": [...], "labels": {name without extension: target}}. A target is an
// index, a name or an object with a label, or a list of those.
std::string labels_by_name(const Document& document, const fs::path& origin) {
  const Document& classes = document["classes"];
  const auto label_of = [&](const Document& target) {
    if (target.contains("bounding_box")) refuse_regions(origin);
    const Document& label = target.is_object() ? field_of(target, "label") : target;
    const bool is_index =
        classes.is_array() && label.is_number_unsigned() && label < classes.size();
    return is_index ? classes[label.get<size_t>()] : label;
  };
  std::vector<Document> records;
  for (const auto& [name, targets] : document["labels"].items()) {
    if (targets.is_null()) continue;
    Document labels = Document::array();
    for (const Document& target : targets.is_array() ? targets : Document::array({targets}))
      labels.push_back(label_of(target));
    records.push_back({{"path", name}, {"label", std::move(labels)}});
  }
  RecordTable table(origin);
  table.add_labelled(std::move(records));
  return table.text();
}

// samples.json: each sample has its filepath, its tags, and fields that say their type in _cls.
std::string labels_in_samples(const Document& samples, const fs::path& origin) {
  std::vector<Document> records;
  bool has_regions = false;
  for (const Document& sample : samples) {
    if (!sample.is_object()) continue;
    Document record = Document::object();
    for (const auto& [key, value] : sample.items()) {
      const Document& type = field_of(value, "_cls");
      has_regions = has_regions || type == "Detections" || type == "Polylines";
      // A confidence marks a model's prediction.
      if (key.starts_with("pred") && field_of(value, "confidence").is_number()) continue;
      if (type == "Classification") record[key] = field_of(value, "label");
      if (type == "Regression") record[key] = field_of(value, "value");
      if (type == "Classifications") record[key] = Document::array();
      for (const Document& one :
           type == "Classifications" ? field_of(value, "classifications") : Document())
        record[key].push_back(field_of(one, "label"));
    }
    if (record.empty()) continue;
    record["filepath"] = field_of(sample, "filepath");
    for (const auto& [key, value] : sample.items()) {
      if (key.ends_with("_id") && !key.starts_with('_') && value.is_primitive())
        record[key] = value;
    }
    for (const Document& tag : field_of(sample, "tags")) {
      if (tag.is_string() && split_called(tag.get<std::string>())) record["split"] = tag;
    }
    records.push_back(std::move(record));
  }
  if (records.empty() && has_regions) refuse_regions(origin);
  RecordTable table(origin);
  table.add_labelled(std::move(records));
  return table.text();
}

}  // namespace

std::optional<std::string> fiftyone_as_table(const Document& document, const fs::path& origin) {
  if (document.contains("classes") && field_of(document, "labels").is_object())
    return labels_by_name(document, origin);
  const Document& samples = field_of(document, "samples");
  const auto is_sample = [](const Document& one) { return one.contains("_media_type"); };
  if (samples.is_array() && std::ranges::any_of(samples, is_sample))
    return labels_in_samples(samples, origin);
  return std::nullopt;
}

}  // namespace trainer
