#include <pugixml.hpp>

#include "core/text.h"
#include "dataset/names.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/label_table.h"

namespace trainer {

std::string cvat_as_table(std::string_view text, const fs::path& origin) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
  if (!parsed) throw InputError("{} is not valid XML: {}", origin, parsed.description());

  const pugi::xml_node all = document.child("annotations");
  // Pascal VOC's objects, and the tracks of CVAT's format for videos.
  bool has_regions =
      !document.child("annotation").child("object").empty() || !all.child("track").empty();
  bool has_tags = false;
  std::vector<Document> records;
  for (const pugi::xml_node image : all.children("image")) {
    Document record{{"path", image.attribute("name").value()}, {"label", Document::array()}};
    if (const char* subset = image.attribute("subset").value(); split_called(subset))
      record["split"] = subset;
    for (const pugi::xml_node note : image.children()) {
      const bool is_tag = std::string_view(note.name()) == "tag";
      (is_tag ? has_tags : has_regions) = true;
      if (!is_tag) continue;
      record["label"].push_back(note.attribute("label").value());
      for (const pugi::xml_node attribute : note.children("attribute"))
        record.emplace(attribute.attribute("name").value(), attribute.text().get());
    }
    records.push_back(std::move(record));
  }
  if (!has_tags && has_regions) refuse_regions(origin);
  if (!has_tags) throw NoLabelsError("{} is XML without CVAT's tags of images", origin);
  RecordTable table(origin);
  table.add_labelled(std::move(records));
  return table.text();
}

}  // namespace trainer
