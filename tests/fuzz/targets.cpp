#include "fuzz/targets.h"

#include <caffe2/serialize/inline_container.h>
#include <spdlog/spdlog.h>

#include <unistd.h>
#include <fstream>
#include "augment/transform.h"
#include "checkpoint/snapshot.h"
#include "config/config_file.h"
#include "config/keys.h"
#include "config/timm_args.h"
#include "core/archives/archive.h"
#include "core/protobuf.h"
#include "core/text.h"
#include "dataset/class_map.h"
#include "dataset/corrections.h"
#include "dataset/detect/class_rule.h"
#include "dataset/detect/passed_over.h"
#include "dataset/detect/split_folders.h"
#include "dataset/detect/table_survey.h"
#include "dataset/label_rows.h"
#include "dataset/sources/file_index.h"
#include "dataset/sources/formats.h"
#include "dataset/sources/label_table.h"
#include "dataset/sources/row_splits.h"
#include "dataset/sources/video_list.h"
#include "dataset/split/record.h"
#include "dataset/split/splitting.h"
#include "loader/video_dataset.h"
#include "media/exif.h"
#include "models/zen_structure.h"
#include "pretrained/card.h"
#include "support/tables.h"

namespace trainer::test {
namespace {

std::string archive_around(std::string_view pickle) {
  std::string bytes;
  caffe2::serialize::PyTorchStreamWriter archive([&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    return size;
  });
  archive.writeRecord("data.pkl", pickle.data(), pickle.size());
  archive.writeRecord("data/0", std::string(64, '\1').data(), 64);
  archive.writeEndOfFile();
  return bytes;
}

void read_weights(std::string_view bytes) {
  for (const auto& [name, tensor] : parse_snapshot(bytes, "file").weights) {
    if (tensor.numel() < 100000) copy_to_host({{name, tensor}});  // touches every element
  }
}

void rewrite(const Config& config) { ConfigFile::of(config, /*with_defaults=*/true).text(); }

void augment(std::string_view policy) {
  const TrainTransform transform{.size = {8, 8}, .colors = {make_policy(policy)}};
  transform([](const ChooseArea& choose) { return Image(choose({9, 7}).size(), {1, 2, 3}); },
            Rng(0, Purpose::kSample));
}

void decode(std::string_view bytes) {
  const Rng rng(std::ssize(bytes), Purpose::kSample);
  TrainTransform{.size = {8, 8}}(
      [&](const ChooseArea& choose) {
        return decode_image(bytes, {.max_pixels = 1 << 18}, choose);
      },
      rng);
}

void read_surveyed(std::string_view text) {
  TableFormat format = survey_table(text, "table", {}).format;
  if (!format.split_column.empty()) format.split = Split::kTrain;
  auto [classes, samples] = parse_table(text, "table", format);
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) label_text(samples, classes, i);
  take_samples(samples, choose_fold(samples, 2, 0));
}

// The first line is a table's cell, and the others are files.
bool find_row(std::string_view text) {
  std::vector<std::string> files;
  for (const std::string_view line : split(text.substr(first_line(text).size()), '\n')) {
    if (has_extension_of(Media::kImages, line) &&
        fs::path(line).lexically_normal().relative_path() == line &&
        line.find("//") == std::string_view::npos)
      files.emplace_back(line);
  }
  if (!files.empty()) guess_class_rule(find_split_folders(files)[0].value_or(SplitFolder{}).paths);
  return !FileIndex(files, Media::kImages).find(first_line(text), {}).files.empty();
}

// The readers of archives take files. This one is gone when the input has been tried.
class ScratchFile {
 public:
  ScratchFile(std::string_view extension, std::string_view bytes)
      : path_(fs::temp_directory_path() / fmt::format("trainer-fuzz-{}{}", getpid(), extension)) {
    std::ofstream(path_, std::ios::binary) << bytes;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Archive::open() may not see a change of a file within one tick of the clock.
void read_archive(const ScratchFile& file, std::vector<PackedFile> (*list)(const fs::path&)) {
  const Archive archive(file.path(), list(file.path()));
  archive.list("");
  for (const PackedFile& packed : archive.files()) {
    if (packed.size < 1 << 20) archive.read(packed, 0, packed.size);
  }
}

// The parts of a workbook, each after a line with its name, in a zip file without compression.
std::string zip_of_parts(std::string_view text) {
  const auto short_number = [](size_t value) {
    return protobuf::little_endian(static_cast<uint16_t>(value));
  };
  const auto long_number = [](size_t value) {
    return protobuf::little_endian(static_cast<uint32_t>(value));
  };
  std::string files;
  std::string directory;
  const std::vector<std::string_view> lines = split(text, '\n');
  for (size_t i = 0; i + 1 < lines.size(); i += 2) {
    const std::string name(lines[i]);
    const std::string sizes = short_number(10) + std::string(8, 0) +
                              long_number(checksum(lines[i + 1])) +
                              long_number(lines[i + 1].size()) + long_number(lines[i + 1].size()) +
                              short_number(name.size()) + short_number(0);
    directory += fmt::format("PK\1\2{}{}{}{}{}", short_number(10), sizes, std::string(10, 0),
                             long_number(files.size()), name);
    files += fmt::format("PK\3\4{}{}{}", sizes, name, lines[i + 1]);
  }
  const std::string count = short_number(lines.size() / 2);
  return fmt::format("{0}{1}PK\5\6{2}{3}{3}{4}{5}{6}", files, directory, long_number(0), count,
                     long_number(directory.size()), long_number(files.size()), short_number(0));
}

void read_splits(std::string_view text) {
  ListedSplits splits;
  parse_split_file(text, "train_test_split.txt", Media::kImages, splits);
  splits.clear();
  parse_split_file(text, "val.txt", Media::kImages, splits);
}

}  // namespace

bool feed_parser(std::string_view input) {
  if (input.empty()) return false;
  spdlog::set_level(spdlog::level::off);
  const std::string_view data = input.substr(1);
  try {
    switch (input[0]) {
      case 'c': rewrite(parse_config(std::string(data), "/exp")); break;
      case 'o': rewrite(parse_config("", "/exp", {std::string(data)})); break;
      case 'a': augment(data); break;
      case 'i': decode(data); break;
      case 'e': return Orientation::from_exif(data).transpose;
      case 'p': read_weights(archive_around(data)); break;
      case 'l':  // the legacy format
      case 's':  // safetensors
      case 'z': read_weights(data); break;
      case 'n': parse_zen_structure(data); break;
      case 'v': parse_video_list(data, "list"); break;
      case 't': parse_label_file(data, "list"); break;
      case 'T':  // tags
      case 'F':  // flags
      case 'N': read_surveyed(data); break;
      case 'B':  // Label Studio
      case 'O':  // FiftyOne
      case 'j': read_surveyed(json_as_table(data, "table.json")); break;
      case 'L': read_surveyed(flag_list_as_table(data).value_or("")); break;
      case 'C': read_surveyed(label_studio_csv_as_table(data, "table").value_or("")); break;
      case 'X': read_surveyed(cvat_as_table(data, "table.xml")); break;
      case 'A':
        refuse_boxes_and_pixels(data, "table");
        read_surveyed(aligned_columns_as_table(data).value_or(""));
        break;
      case 'W':
        read_surveyed(workbook_as_table(ScratchFile(".xlsx", zip_of_parts(data)).path()));
        break;
      case 'Z': read_archive({".zip", data}, list_zip); break;
      case 'Q':
        read_archive({".parquet", data}, list_parquet);
        parquet_as_table({ScratchFile(".parquet", data).path()});
        break;
      case 'V': return Orientation::from_boxes(data).transpose;
      case 'h':
        parse_card_outputs(data, "config.json");
        parse_card(data, "config.json", /*processor=*/data);
        break;
      case 'S': read_splits(data); break;
      case 'R': {
        const SplitRecord record = SplitRecord::parse(data, "split.csv");
        SplitRecord::parse(record.text(), "split.csv").find(record.rows);
        break;
      }
      case 'r': return find_row(data);
      case '%': parse_corrections(data, "corrections.csv"); break;
      case 'H':  // HEIC
      case 'G':  // GIF
      case 'P':  // PNG
      case 'M':  // PGM
      case 'I':  // TIFF
        decode(data);
        decode_image(data, {.max_pixels = 1 << 18, .background = Color{}});
        break;
      case 'k':  // in JSON
      case 'm': parse_class_map(data, "map"); break;
      case 'y': ConfigFile::of(convert_timm_args(data, "args").config, true).text(); break;
      case 'f': return !FrameNames(data, 1)(7).empty();
      default: return false;
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace trainer::test
