#include "dataset/left_out.h"

#include <spdlog/spdlog.h>

#include "core/archives/archive.h"
#include "core/text.h"
#include "dataset/sources/foreign_files.h"
#include "dataset/sources/walk.h"

namespace trainer {

void LeftOut::add(const std::string& what, std::string_view example) {
  if (Count& entry = counts_[what]; entry.count++ == 0) entry.example = example.substr(0, 200);
}

void LeftOut::warn(const std::string& what, std::string_view example) {
  add(what, example);
  counts_[what].is_alarming = true;
}

void LeftOut::add_other_file(std::string_view path) {
  if (const std::optional<ForeignKind> kind = foreign_kind_of(path)) {
    const std::string what = fmt::format("{}, which {}", kind->name, kind->advice);
    return is_foreign_photo(path) ? warn(what, path) : add(what, path);
  }
  if (is_archive_name(path)) {
    add("archives", path);
  } else if (has_extension_of(Media::kImages, path)) {
    add("images, as this run is on videos", path);
  } else if (has_extension_of(Media::kVideos, path)) {
    add("videos, as this run is on images", path);
  } else {
    add("files that are neither images nor videos", path);
  }
}

void LeftOut::log(const fs::path& place) const {
  for (const auto& [what, entry] : counts_) {
    spdlog::log(entry.is_alarming ? spdlog::level::warn : spdlog::level::info,
                fmt::runtime(entry.count == 1 ? "Left out of {0}: {3}, one of the {2}"
                                              : "Left out of {0}: {1} {2}, such as {3}"),
                place, entry.count, what, to_valid_utf8(entry.example));
  }
}

}  // namespace trainer
