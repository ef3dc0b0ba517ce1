#include "trainer/data/archives.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/std.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "trainer/core/error.h"
#include "trainer/core/text.h"
#include "trainer/data/image_folder.h"
#include "trainer/media/decode.h"

namespace trainer {
namespace {

constexpr int64_t kMaxLabelBytes = 1024;

bool is_compressed(const fs::path& file) {
  return file.extension() == ".tgz" ||
         (file.stem().extension() == ".tar" &&
          matches_any(file.extension(), {".gz", ".xz", ".bz2", ".zst"}));
}

// WebDataset groups files by what comes before the first dot of their name.
std::string sample_key(const std::string& path) {
  return path.substr(0, path.find('.', path.rfind('/') + 1));
}

struct ArchiveContents {
  /// Of two members with one name the later counts, as when unpacking.
  std::map<std::string, ArchiveMember, decltype(&natural_less)> images{natural_less};
  std::map<std::string, std::string> labels;
};

ArchiveContents scan_archive(const fs::path& file, uint32_t number) {
  if (is_compressed(file))
    throw InputError("{} is compressed, so it cannot be read in place; unpack it to a .tar", file);
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto check = [&](int64_t result) {
    const char* reason = archive_error_string(reader.get());
    if (result < ARCHIVE_WARN)
      throw InputError("{} is not a whole, uncompressed tar file: {}", file,
                       to_valid_utf8(reason != nullptr ? reason : ""));
    if (result == ARCHIVE_RETRY) throw InputError("{} has a damaged header", file);
    return result;
  };
  archive_read_support_format_tar(reader.get());
  check(archive_read_open_filename(reader.get(), file.c_str(), /*block_size=*/2048));
  ArchiveContents contents;
  int64_t left_out = 0;
  for (archive_entry* entry = nullptr;
       check(archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    const char* written = archive_entry_pathname(entry);
    const fs::path path =
        fs::path(written != nullptr ? written : "").lexically_normal().relative_path();
    const int64_t size = archive_entry_size(entry);
    if (std::ranges::any_of(path, [](const fs::path& part) { return is_hidden(part.native()); }))
      continue;
    if (path.extension() == ".cls") {
      std::string label(std::clamp<int64_t>(size, 0, kMaxLabelBytes), '\0');
      check(archive_read_data(reader.get(), label.data(), label.size()));
      contents.labels[sample_key(path)] = trim(label);
    } else if (has_extension_of(Media::kImages, path.native())) {
      const bool stored =
          archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr &&
          archive_entry_sparse_count(entry) == 0 && std::cmp_less_equal(size, kMaxImageFileBytes);
      left_out += stored ? 0 : 1;
      if (stored)
        contents.images[path] = {archive_filter_bytes(reader.get(), 0), static_cast<uint32_t>(size),
                                 number};
    }
  }
  if (left_out > 0)
    spdlog::warn(
        "{}: ignoring {} images that are links, sparse or too large; tar -h --hard-dereference "
        "stores links as files",
        file, left_out);
  return contents;
}

}  // namespace

std::vector<fs::path> find_archives(const fs::path& folder, std::string_view word) {
  std::vector<fs::path> found;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) {
    std::string name = file.filename();
    if (is_hidden(name) || (file.extension() != ".tar" && !is_compressed(file))) continue;
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
    if (word.empty() || std::ranges::count(split(name, ' '), word) > 0) found.push_back(file);
  }
  // A download that lies beside its unpacked form is no mistake.
  if (!std::ranges::all_of(found, is_compressed)) std::erase_if(found, is_compressed);
  std::ranges::sort(found, natural_less,
                    [](const fs::path& file) -> std::string_view { return file.native(); });
  return found;
}

LabelledSamples index_archives(std::vector<fs::path> archives, ClassNames classes) {
  SampleList list{.root = archives.at(0).parent_path(), .paths = {}, .labels = {}};
  LabelNumbers numbers;
  bool has_label_files = false;
  for (uint32_t number = 0; number < archives.size(); ++number) {
    const fs::path& file = archives[number];
    const ArchiveContents contents = scan_archive(file, number);
    has_label_files = has_label_files || !contents.labels.empty();
    for (const auto& [path, member] : contents.images) {
      std::string label = class_of(path);
      if (has_label_files) {
        const auto found = contents.labels.find(sample_key(path));
        if (found == contents.labels.end() || found->second.empty())
          throw InputError("{} has no label in {}.cls, as the other images have", file / path,
                           to_valid_utf8(sample_key(path)));
        label = found->second;
      } else if (label.empty()) {
        label = file.stem();
        if (archives.size() == 1 || matches_any(label, {"*[-_][0-9][0-9][0-9]*"}))
          throw InputError("{} has neither a class folder nor a .cls file", file / path);
      }
      list.paths.push_back(file.filename().string() + '/' + path);
      list.labels.push_back(numbers(label));
      list.members.push_back(member);
    }
  }
  if (list.paths.empty()) throw InputError("{} holds no images", archives[0]);
  list.archives = std::move(archives);
  return numbers.settle(std::move(list), std::move(classes), has_label_files);
}

}  // namespace trainer
