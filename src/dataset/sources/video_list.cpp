#include "dataset/sources/video_list.h"

#include <spdlog/spdlog.h>

#include "core/encoding.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/table.h"
#include "core/text.h"
#include "dataset/sources/table_text.h"
#include "dataset/split/splitting.h"

namespace trainer {
namespace {

constexpr size_t kMaxListBytes = size_t{1} << 30;
constexpr int32_t kMaxLabel = 999'999;
constexpr std::string_view kSeparators = " \t,;";

// Takes a whole number off the end of the line, if there is one with something before it.
std::optional<int32_t> pop_number(std::string_view& line) {
  const size_t separator = line.find_last_of(kSeparators);
  const size_t before = line.find_last_not_of(kSeparators, separator);
  if (separator == std::string_view::npos || before == std::string_view::npos) return std::nullopt;
  const std::optional<int> number = whole_number(unquoted(line.substr(separator + 1)));
  if (number) line = line.substr(0, before + 1);
  return number;
}

// "Clips 2024" reads as a video with a label, but is the only one without an extension or frames.
void drop_title(SampleList& list, const fs::path& origin) {
  const auto is_bare = [&](size_t i) {
    return list.frame_counts[i] == 0 && list.paths[i].find_first_of("./") == std::string::npos;
  };
  if (list.paths.size() < 2 || !is_bare(0) || is_bare(1) || is_bare(list.paths.size() - 1)) return;
  spdlog::info("Left out of {}: its title, '{} {}'", origin, to_valid_utf8(list.paths[0]),
               list.labels[0]);
  std::vector<bool> is_title(list.paths.size());
  is_title[0] = true;
  take_samples(list, is_title);
}

}  // namespace

SampleList parse_video_list(std::string_view text, const fs::path& origin) {
  SampleList list;
  int number = 0;
  const std::string decoded = decode_text(text, origin);
  for (const std::string_view written : split(with_short_lines(decoded, origin), '\n')) {
    std::string_view line = trim(written);
    line = line.substr(0, line.find_last_not_of(kSeparators) + 1);
    ++number;
    if (line.empty()) continue;
    const std::optional<int32_t> label = pop_number(line);
    // Column names have neither a folder nor an extension.
    if (!label && number == 1 && line.find_first_of("./") == std::string_view::npos) continue;
    if (!label || *label < 0 || *label > kMaxLabel) {
      throw InputError(
          "{}:{}: found '{}', expected 'path label' or 'folder frame_count label', with a label "
          "from 0 to {}",
          origin, number, to_valid_utf8(trim(written).substr(0, 200)), kMaxLabel);
    }
    const std::optional<int32_t> frames = pop_number(line);
    if (frames && *frames < 1)
      throw InputError("{}:{}: the frame count is {}", origin, number, *frames);
    std::ranges::replace(list.paths.emplace_back(unquoted(line)), '\\', '/');
    list.labels.push_back(*label);
    list.frame_counts.push_back(frames.value_or(0));
  }
  if (list.paths.empty()) throw InputError("{} lists no videos", origin);
  drop_title(list, origin);
  return list;
}

SampleList read_video_list(const fs::path& file, const fs::path& root) {
  SampleList list = parse_video_list(read_file(file, kMaxListBytes), file);
  list.root = root;
  const auto first = std::span(list.paths).first(std::min<size_t>(list.paths.size(), 100));
  if (std::ranges::none_of(first, [&](const std::string& path) {
        return is_file(root / path) || is_folder(root / path);
      })) {
    throw InputError(
        "none of the first {} videos in {} exists, such as {}; video.data_root says where their "
        "paths start",
        first.size(), file, root / first[0]);
  }
  return list;
}

}  // namespace trainer
