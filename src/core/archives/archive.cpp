#include "core/archives/archive.h"

#include <libdeflate.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <unordered_map>

#include "core/error.h"
#include "core/text.h"

namespace trainer {
namespace {

bool has_ending(std::string_view name, std::string_view ending) {
  return name.size() > ending.size() &&
         to_lower(name.substr(name.size() - ending.size())) == ending;
}

bool is_zip_name(std::string_view name) {
  return has_ending(name, ".zip") || has_ending(name, ".xlsx") || has_ending(name, ".xlsm");
}

// WebDataset groups neighbours by what comes before the first dot of their name.
std::string_view webdataset_key(const PackedFile& file) {
  return std::string_view(file.path).substr(0, file.path.find('.', file.path.rfind('/') + 1));
}

void settle_repeated_names(std::vector<PackedFile>& files) {
  // For each later name, how many files its sample has.
  std::unordered_map<std::string_view, size_t> taken;
  for (size_t end = files.size(), begin = end; end > 0; end = begin) {
    const auto joins = [&](const PackedFile& file) {
      constexpr size_t kMaxFilesOfASample = 64;
      return webdataset_key(file) == webdataset_key(files[end - 1]) &&
             end - begin < kMaxFilesOfASample &&
             std::ranges::count(std::span(files).subspan(begin, end - begin), file.path,
                                &PackedFile::path) == 0;
    };
    while (begin > 0 && joins(files[begin - 1])) --begin;
    const auto sample = std::span(files).subspan(begin, end - begin);
    const bool comes_again = std::ranges::any_of(sample, [&](const PackedFile& file) {
      const auto later = taken.find(file.path);
      return later != taken.end() && later->second > 1;
    });
    for (PackedFile& file : sample) {
      if (comes_again) file.path = fmt::format(".{}/{}", begin, file.path);
      if (!file.path.empty() && !taken.try_emplace(file.path, sample.size()).second)
        file.path.clear();
    }
  }
}

std::string inflated(std::string_view packed, size_t size) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::string bytes(size, '\0');
  size_t used = 0;
  if (libdeflate_deflate_decompress_ex(inflater.get(), packed.data(), packed.size(), bytes.data(),
                                       size, &used, nullptr) != LIBDEFLATE_SUCCESS)
    throw InputError("it is damaged in its zip file");
  return bytes;
}

std::string with_slash(const std::string& folder) { return folder.empty() ? "" : folder + '/'; }

}  // namespace

bool is_archive_name(std::string_view name) {
  return name.ends_with(".tar") || has_ending(name, ".zip");
}

bool is_parquet_name(std::string_view name) { return has_ending(name, ".parquet"); }

bool is_compressed_tar(const fs::path& file) {
  return file.extension() == ".tgz" ||
         (file.stem().extension() == ".tar" &&
          matches_any(file.extension(), {".gz", ".xz", ".bz2", ".zst"}));
}

bool holds_files(const fs::path& path) {
  return is_folder(path) || (is_archive_name(path.native()) && is_file(path));
}

std::shared_ptr<const Archive> Archive::open(const fs::path& file) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<uint64_t, std::shared_ptr<const Archive>>> opened;
  const uint64_t identity = identity_of(file);
  const std::scoped_lock lock(mutex);
  auto& [known, archive] = opened[file.native()];
  if (!archive || known != identity) {
    const auto list = is_parquet_name(file.native()) ? list_parquet
                      : is_zip_name(file.native())   ? list_zip
                                                     : list_tar;
    archive = std::make_shared<Archive>(file, list(file));
    known = identity;
  }
  return archive;
}

Archive::Archive(fs::path file, std::vector<PackedFile> files)
    : file_(std::move(file)), files_(std::move(files)) {
  settle_repeated_names(files_);
  for (const PackedFile& packed : files_) {
    if (!packed.path.empty()) by_path_.push_back(&packed);
  }
  std::ranges::sort(by_path_, {}, &PackedFile::path);
}

std::vector<const PackedFile*>::const_iterator Archive::first_from(std::string_view path) const {
  return std::ranges::lower_bound(
      by_path_, path, {}, [](const PackedFile* file) -> std::string_view { return file->path; });
}

const PackedFile* Archive::find(std::string_view path) const {
  const auto found = first_from(path);
  return found != by_path_.end() && (*found)->path == path ? *found : nullptr;
}

bool Archive::has_folder(const std::string& folder) const {
  const auto first = first_from(with_slash(folder));
  return folder.empty() || (first != by_path_.end() && (*first)->path.starts_with(folder + '/'));
}

std::vector<FolderEntry> Archive::list(const std::string& folder) const {
  if (!has_folder(folder)) throw InputError("there is no folder {}", file_ / folder);
  const std::string start = with_slash(folder);
  std::vector<FolderEntry> entries;
  for (auto file = first_from(start); file != by_path_.end() && (*file)->path.starts_with(start);) {
    const std::string& path = (*file)->path;
    const size_t slash = path.find('/', start.size());
    const bool is_deeper = slash != std::string::npos;
    entries.push_back({path.substr(start.size(), slash - start.size()),
                       is_deeper ? fs::file_type::directory : fs::file_type::regular});
    file = is_deeper ? first_from(path.substr(0, slash) + char{'/' + 1}) : file + 1;
  }
  return entries;
}

std::string Archive::read(const PackedFile& packed, int64_t offset, int64_t size) const {
  offset = std::min(offset, packed.size);
  size = std::min(size, packed.size - offset);
  if (packed.packing == Packing::kNone) return read_part(file_, packed.offset + offset, size);
  if (packed.packing == Packing::kUnreadable) {
    throw InputError(
        "cannot read {} in place: it is a link, sparse, encrypted, over 1 GiB, or compressed other "
        "than by Deflate. Unpack the archive",
        file_ / packed.path);
  }
  const std::string stored = read_part(file_, packed.offset, packed.packed_size);
  std::string bytes = packed.packing == Packing::kDeflate
                          ? inflated(stored, packed.unpacked_size)
                          : unpack_parquet(packed.packing, stored, packed.unpacked_size);
  return std::cmp_equal(size, bytes.size()) ? std::move(bytes)
                                            : bytes.substr(packed.skipped + offset, size);
}

std::optional<PathInArchive> look_into_archive(const fs::path& path) {
  const std::string_view whole = path.native();
  for (size_t slash = 0; (slash = whole.find('/', slash + 1)) != std::string_view::npos;) {
    const std::string_view outer = whole.substr(0, slash);
    if (!(is_archive_name(outer) || is_zip_name(outer) || is_parquet_name(outer)) ||
        !is_file(outer))
      continue;
    std::string inner = fs::path(whole.substr(slash)).relative_path().lexically_normal();
    if (inner.ends_with('/')) inner.pop_back();
    return PathInArchive{Archive::open(outer), inner == "." ? "" : std::move(inner)};
  }
  return std::nullopt;
}

}  // namespace trainer
