#include "trainer/engine/data_index.h"

#include <spdlog/spdlog.h>

#include "trainer/core/text.h"
#include "trainer/data/archives.h"
#include "trainer/data/class_map.h"
#include "trainer/data/label_file.h"
#include "trainer/data/video_list.h"
#include "trainer/engine/options.h"

namespace trainer {
namespace {

constexpr std::string_view kDataKey = "data_loader.data_path";

// Beside car/ and plane/, a folder train/ that holds only images is a class.
bool is_class_folder(const Config& config, const fs::path& folder) {
  if (config.data_loader.holdout == 0 || folder.filename() != "train" ||
      !find_archives(folder).empty())
    return false;
  std::error_code absent;
  return std::ranges::none_of(
      fs::directory_iterator(folder, absent), [&](const fs::directory_entry& entry) {
        return entry.is_directory(absent) && !is_hidden(entry.path().filename().native());
      });
}

std::optional<fs::path> find_named(const Config& config, const std::string& name) {
  const fs::path& root = config.data_loader.data_path;
  std::error_code absent;
  for (const char* ending : {".csv", ".tsv", "", ".txt"}) {
    fs::path path = root / (name + ending);
    if (*ending == '\0' ? fs::is_directory(path, absent) && !is_class_folder(config, path)
                        : fs::is_regular_file(path, absent))
      return path;
  }
  if (!config.is_video() && !find_archives(root, name).empty()) return root / (name + '*');
  return std::nullopt;
}

bool holds_out(const Config& config) {
  return config.data_loader.holdout > 0 && !find_split(config, Split::kVal);
}

LabelledSamples index_video_list(const Config& config, const fs::path& file, ClassNames classes) {
  const fs::path& root = config.video.data_root;
  SampleList list = read_video_list(file, root.empty() ? config.data_loader.data_path : root);
  const auto highest = std::ranges::max_element(list.labels);
  if (classes.empty()) {
    for (int label = 0; label < std::max(*highest + 1, config.model.num_classes); ++label)
      classes.push_back(std::to_string(label));
  }
  if (*highest >= std::ssize(classes)) {
    throw InputError("{} gives {} the label {}, but there are {} classes, counted from 0", file,
                     to_valid_utf8(list.paths[highest - list.labels.begin()]), *highest,
                     classes.size());
  }
  return {std::move(classes), std::move(list)};
}

LabelledSamples index_folder(const Config& config, const fs::path& folder, ClassNames classes) {
  std::vector<std::string> paths = find_files(folder, media_of(config));
  if (const auto archives = find_archives(folder); !archives.empty() && !config.is_video()) {
    if (paths.empty()) return index_archives(archives, std::move(classes));
    spdlog::warn("{} holds images, so its {} archives are ignored", folder, archives.size());
  }
  return label_by_folder(folder, std::move(paths), std::move(classes), media_of(config));
}

fs::path required_split(const Config& config, Split split) {
  const fs::path& root = config.data_loader.data_path;
  if (root.empty())
    config.refuse(kDataKey, "required; set it to the folder that holds train/ and val/");
  if (std::error_code error; !fs::is_directory(root, error))
    config.refuse(kDataKey, "there is no folder {}", root);
  if (std::optional<fs::path> found = find_split(config, split)) return *found;
  const bool train = split == Split::kTrain;
  const std::string layout =
      config.is_video()
          ? fmt::format("neither {0}.csv nor {0}/<class>/<video>", train ? "train" : "val")
          : fmt::format("no {}; the layout is train/<class>/<image> and val/<class>/<image>",
                        train ? "train/" : "val/, valid/ or validation/");
  config.refuse(kDataKey,
                "{} has {}. To split data that is in one piece, set data_loader.holdout=0.15", root,
                layout);
}

}  // namespace

Media media_of(const Config& config) { return config.is_video() ? Media::kVideos : Media::kImages; }

std::optional<fs::path> find_split(const Config& config, Split split) {
  const Config::DataLoader& data = config.data_loader;
  if (data.data_path.empty()) return std::nullopt;
  if (split == Split::kTrain && !data.label_file.empty()) return data.label_file;
  const std::array<std::vector<std::string>, 3> names{
      {{"train"}, {"val", "valid", "validation"}, {"test"}}};
  for (const std::string& name : names.at(static_cast<size_t>(split))) {
    if (auto found = find_named(config, name)) return found;
  }
  return split == Split::kTrain && holds_out(config) ? std::optional(data.data_path) : std::nullopt;
}

void require_split(const Config& config, Split split) {
  required_split(config, holds_out(config) ? Split::kTrain : split);
}

LabelledSamples index_samples(const Config& config, const fs::path& source, ClassNames classes) {
  if (classes.empty()) classes = mapped_classes(config);
  std::error_code absent;
  if (fs::is_directory(source, absent)) return index_folder(config, source, std::move(classes));
  if (std::string word = source.filename();
      word.ends_with('*') && source != config.data_loader.label_file) {
    word.pop_back();
    return index_archives(find_archives(source.parent_path(), word), std::move(classes));
  }
  if (config.is_video()) return index_video_list(config, source, std::move(classes));
  return read_label_file(source, config.data_loader.data_path, std::move(classes));
}

Splits index_splits(const Config& config, ClassNames classes) {
  Splits splits{index_samples(config, required_split(config, Split::kTrain), std::move(classes)),
                {}};
  if (holds_out(config)) {
    splits.val = hold_out(splits.train.samples, config.data_loader.holdout);
    if (splits.val.paths.empty())
      config.refuse("data_loader.holdout", "no class has a second sample to hold out");
    return splits;
  }
  const fs::path val = required_split(config, Split::kVal);
  if (config.data_loader.holdout > 0)
    spdlog::warn("{} has no effect, as there is {}", config.locate("data_loader.holdout"), val);
  splits.val = index_samples(config, val, splits.train.classes).samples;
  return splits;
}

LabelledSamples index_split(const Config& config, Split split, ClassNames classes) {
  if (split == Split::kTest && !find_split(config, split)) split = Split::kVal;
  if (split == Split::kTest || !holds_out(config))
    return index_samples(config, required_split(config, split), std::move(classes));
  Splits splits = index_splits(config, std::move(classes));
  if (split == Split::kVal) splits.train.samples = std::move(splits.val);
  return std::move(splits.train);
}

ClassNames mapped_classes(const Config& config) {
  if (config.data_loader.class_map.empty()) return {};
  return blaming(config, "data_loader.class_map",
                 [&] { return read_class_map(config.data_loader.class_map); });
}

}  // namespace trainer
