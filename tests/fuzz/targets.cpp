#include "fuzz/targets.h"

#include <caffe2/serialize/inline_container.h>
#include <spdlog/spdlog.h>

#include "data/label_rows.h"
#include "data/splitting.h"
#include "data/table_survey.h"
#include "trainer/augment/transform.h"
#include "trainer/checkpoint/snapshot.h"
#include "trainer/config/keys.h"
#include "trainer/config/timm_args.h"
#include "trainer/data/class_map.h"
#include "trainer/data/label_file.h"
#include "trainer/data/video_dataset.h"
#include "trainer/data/video_list.h"
#include "trainer/media/exif.h"
#include "trainer/models/zen_structure.h"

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
  TableFormat format = survey_table(text, "table", Media::kImages).format;
  if (!format.split_column.empty()) format.split = Split::kTrain;
  auto [classes, samples] = parse_table(text, "table", format);
  for (int64_t i = 0; i < std::ssize(samples.paths); ++i) label_text(samples, classes, i);
  hold_out_fold(samples, 2, 0);
}

}  // namespace

bool feed_parser(std::string_view input) {
  if (input.empty()) return false;
  spdlog::set_level(spdlog::level::off);
  const std::string_view data = input.substr(1);
  try {
    switch (input[0]) {
      case 'c': to_yaml(parse_config(std::string(data), "/exp")); break;
      case 'o': to_yaml(parse_config("", "/exp", {std::string(data)})); break;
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
      case 'm': parse_class_map(data, "map"); break;
      case 'y': to_yaml(convert_timm_args(data, "args").config); break;
      case 'f': return !FrameNames(data, 1)(7).empty();
      default: return false;
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace trainer::test
