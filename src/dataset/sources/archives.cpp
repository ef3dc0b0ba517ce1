#include "dataset/sources/archives.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/left_out.h"
#include "dataset/names.h"
#include "dataset/sources/label_cells.h"
#include "dataset/sources/table_columns.h"
#include "media/decode.h"

namespace trainer {
namespace {

constexpr int64_t kMaxLabelBytes = 1 << 20;

// WebDataset groups files by what comes before the first dot of their name.
std::string sample_key(const std::string& path) {
  return path.substr(0, path.find('.', path.rfind('/') + 1));
}

std::string without_extension(const std::string& path) { return path.substr(0, path.rfind('.')); }

// Empty if there is no such field, or it holds no single label.
std::string label_in_json(std::string_view text, const Cells& fields) {
  const auto record = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!record.is_object()) return "";
  Cells keys;
  for (const auto& field : record.items()) keys.push_back(field.key());
  const auto found = fields.empty() ? label_column_in(keys) : column_headed(keys, fields);
  if (!found) return "";
  const nlohmann::json& label = record[keys[*found]];
  if (label.is_string()) return label.get<std::string>();
  return label.is_number() || label.is_boolean() ? label.dump() : "";
}

// Empty if the file is no sample's label.
std::string label_in_file(const Archive& archive, const PackedFile& file,
                          const TableFormat& format) {
  const std::string extension = extension_of(file.path);
  if ((extension != ".cls" && extension != ".json") || file.packing == Packing::kUnreadable ||
      file.size > kMaxLabelBytes)
    return "";
  const std::string text = archive.read(file, 0, file.size);
  return extension == ".cls" ? std::string(trim(text)) : label_in_json(text, format.label_columns);
}

struct Shard {
  std::vector<std::string> images;
  /// The labels, keyed by their files' paths without the extension.
  std::map<std::string, std::string> labels;

  /// Picks each sample's main image; its other images are masks and the like.
  std::map<std::string, std::string> main_images() const {
    std::map<std::string, std::string> chosen;
    const auto distance = [](const std::string& path) {
      const std::string rest = path.substr(sample_key(path).size());
      return std::pair{mask_word_in(rest).has_value(), std::ranges::count(rest, '.')};
    };
    for (const std::string& path : images) {
      std::string& best = chosen.try_emplace(key_of(path), path).first->second;
      if (distance(path) < distance(best)) best = path;
    }
    return chosen;
  }

  std::string key_of(const std::string& image) const {
    std::string own = without_extension(image);
    return labels.contains(own) ? own : sample_key(image);
  }
};

Shard scan_shard(const fs::path& file, const TableFormat& format, LeftOut& left_out) {
  Shard shard;
  std::map<std::string, std::string> in_json;
  const std::shared_ptr<const Archive> archive = Archive::open(file);
  for (const PackedFile& entry : archive->files()) {
    if (entry.path.empty()) continue;
    if (format.ignored.covers(file / entry.path)) {
      left_out.add("files that data_loader.ignore names", entry.path);
    } else if (extension_of(entry.path) == ".cls") {
      shard.labels[without_extension(entry.path)] = label_in_file(*archive, entry, format);
    } else if (extension_of(entry.path) == ".json") {
      std::string label = label_in_file(*archive, entry, format);
      if (!label.empty()) in_json[without_extension(entry.path)] = std::move(label);
    } else if (!has_extension_of(Media::kImages, entry.path)) {
      left_out.add_other_file(entry.path);
    } else if (entry.packing == Packing::kUnreadable ||
               std::cmp_greater(entry.size, kMaxImageFileBytes)) {
      left_out.warn(
          "images that are links, sparse, encrypted or too large (tar -h --hard-dereference stores "
          "links as files)",
          entry.path);
    } else {
      shard.images.push_back(entry.path);
    }
  }
  // Only WebDataset's samples may share a name.
  if (shard.labels.empty() && in_json.empty()) std::erase_if(shard.images, is_hidden);
  std::ranges::sort(shard.images, natural_less);
  if (!format.label_columns.empty()) std::swap(shard.labels, in_json);
  shard.labels.merge(in_json);
  // A label's file may have a longer extension too, as 7.meta.json has.
  for (const auto& [name, label] : std::map(shard.labels))
    shard.labels.try_emplace(sample_key(name), label);
  return shard;
}

// An image's class is its folder or inner archive, else the archive's own name.
std::string class_in_archive(const std::string& path, const fs::path& file, bool is_alone,
                             ClassFrom from) {
  std::string label = class_in(path, from);

  if (!label.empty()) return label;
  label = file.stem();
  const bool is_shard = matches_any(label, {"*[-_][0-9][0-9][0-9]*"}) || split_called(label);
  if (!is_alone && !is_shard) return label;
  throw NoLabelsError(
      "{} has neither a class folder, nor a .cls file, nor a .json file with the field 'label' or "
      "the one that data_loader.label_columns names",
      file / path);
}

}  // namespace

std::vector<fs::path> find_archives(const fs::path& folder, std::string_view word) {
  std::vector<fs::path> found;
  if (!is_folder(folder) || look_into_archive(folder / "")) return found;
  for (FolderEntry& entry : list_folder(folder)) {
    const fs::path file = folder / entry.name;
    if (is_hidden(entry.name) || entry.type == fs::file_type::directory ||
        (!is_archive_name(entry.name) && !is_compressed_tar(file)))
      continue;
    std::ranges::replace_if(entry.name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
    if (word.empty() || std::ranges::count(split(entry.name, ' '), word) > 0) found.push_back(file);
  }
  // A download that lies beside its unpacked form is no mistake.
  const auto is_tar = [](const fs::path& file) { return file.extension() == ".tar"; };
  if (std::ranges::any_of(found, is_tar)) std::erase_if(found, std::not_fn(is_tar));
  if (!std::ranges::all_of(found, is_compressed_tar)) std::erase_if(found, is_compressed_tar);
  std::ranges::sort(found, natural_less,
                    [](const fs::path& file) -> std::string_view { return file.native(); });
  return found;
}

bool is_webdataset(const fs::path& file, const TableFormat& format) {
  const std::shared_ptr<const Archive> archive = Archive::open(file);
  const auto first =
      std::span(archive->files()).first(std::min<size_t>(archive->files().size(), 64));
  return std::ranges::any_of(
      first, [&](const PackedFile& one) { return !label_in_file(*archive, one, format).empty(); });
}

LabelledSamples index_archives(const std::vector<fs::path>& archives, const TableFormat& format,
                               ClassNames classes) {
  SampleList list{.root = archives.at(0).parent_path(), .paths = {}, .labels = {}};
  LabelEncoder numbers;
  LeftOut left_out;
  bool has_label_files = false;
  bool has_images = false;
  for (const fs::path& file : archives) {
    const Shard shard = scan_shard(file, format, left_out);
    has_label_files = has_label_files || !shard.labels.empty();
    has_images = has_images || !shard.images.empty();
    const auto main_images = has_label_files ? shard.main_images() : decltype(shard.labels){};
    for (const std::string& path : shard.images) {
      std::string name = file.filename().string() + '/' + path;
      const auto given = shard.labels.find(shard.key_of(path));
      if (has_label_files && main_images.at(shard.key_of(path)) != path) {
        left_out.add("further images of a sample", name);
      } else if (has_label_files &&
                 (given == shard.labels.end() || given->second.empty() ||
                  (given->second == "-1" && format.uncertain == CellMeaning::kIgnore))) {
        left_out.warn("samples without a label", name);
      } else {
        list.labels.push_back(
            numbers(has_label_files
                        ? given->second
                        : class_in_archive(path, file, archives.size() == 1, format.class_from)));
        list.paths.push_back(std::move(name));
      }
    }
  }
  left_out.log(list.root);
  if (!has_images) throw InputError("{} holds no images", archives[0]);
  if (list.paths.empty()) throw NoLabelsError("no image in {} has a label", archives[0]);

  return numbers.assign_classes(std::move(list), std::move(classes), has_label_files);
}

}  // namespace trainer
