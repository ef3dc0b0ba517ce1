#include "dataset/unused_files.h"

#include <spdlog/spdlog.h>

#include <set>

#include "core/archives/archive.h"
#include "core/folders.h"
#include "core/text.h"
#include "dataset/left_out.h"
#include "dataset/sources/archives.h"

namespace trainer {
namespace {

// data_path may be a whole disk, of which a table names a little.
constexpr int64_t kMaxUnusedFiles = 200'000;

// The files and folders that are accounted for, as hashes of their paths.
class UsedPaths {
 public:
  UsedPaths(const DataSpec& spec, const Sources& sources,
            std::span<const SampleList* const> lists) {
    for (const fs::path& file : {spec.class_map, spec.root / "config.yaml"}) add(file);
    for (const fs::path& file : spec.table.split_files) add(file);
    for (size_t i = 0; i < lists.size(); ++i) {
      const auto& own = sources.find(static_cast<Split>(i));
      const auto& source = i == 1 && sources.divides_training() ? sources.find(Split::kTrain) : own;
      if (lists[i] == nullptr || !source) continue;
      if (source->folders.empty()) add(source->path);
      for (const std::string& folder : source->folders) add(source->path / folder);
      for (const fs::path& file : files_of_table(source->path)) add(file);
      if (std::string word = source->path.filename(); word.ends_with('*')) {
        word.pop_back();
        for (const fs::path& shard : find_archives(source->path.parent_path(), word)) add(shard);
      }
      std::string_view folder = "/";
      for (const std::string& path : lists[i]->paths) {
        if (std::exchange(folder, folder_of(path)) != folder_of(path))
          note_archive(lists[i]->root / path);
      }
      if (!source->is_table()) continue;
      const std::string root = normal(lists[i]->root) + '/';
      for (const std::string& path : lists[i]->paths) {
        // Most paths are plain, and normalising millions would take seconds.
        const bool is_plain = !path.starts_with('/') && path.find("./") == std::string::npos;
        hashes_.push_back(
            std::hash<std::string>{}(is_plain ? root + path : normal(lists[i]->root / path)));
      }
    }
    std::ranges::sort(hashes_);
  }

  static std::string normal(const fs::path& path) {
    return (fs::absolute(path) / "").lexically_normal().parent_path();
  }

  bool has(const std::string& normal_path) const {
    return std::ranges::binary_search(hashes_, std::hash<std::string>{}(normal_path));
  }

  bool reads_from(const std::string& archive) const { return archives_.contains(archive); }

 private:
  void note_archive(const fs::path& sample) {
    fs::path outer;
    for (const fs::path& name : fs::path(normal(sample))) {
      outer /= name;
      if (is_archive_name(name.native())) archives_.insert(outer);
    }
  }

  void add(const fs::path& path) {
    if (!path.empty()) hashes_.push_back(std::hash<std::string>{}(normal(path)));
  }

  std::vector<size_t> hashes_;
  std::set<std::string> archives_;
};

}  // namespace

void log_unused_files(const DataSpec& spec, const Sources& sources,
                      std::span<const SampleList* const> lists) {
  const UsedPaths used(spec, sources, lists);
  const std::string root = UsedPaths::normal(spec.root);
  if (used.has(root)) return;
  const Ignored& ignored = spec.table.ignored;
  const char* media = spec.is_video() ? "videos" : "images";
  LeftOut left_out;
  int64_t unused = 0;
  const auto visit = [&](const std::string& path) {
    if (used.has(root + '/' + path)) return;
    ++unused;
    if (ignored.covers(spec.root / path)) {
      left_out.add("files that data_loader.ignore names", path);
    } else if (!has_extension_of(spec.table.media, path)) {
      left_out.add_other_file(path);
    } else {
      const size_t slash = path.find('/');
      left_out.add(
          fmt::format(
              "{}{} that no labelled split has", media,
              slash == std::string::npos ? "" : " in " + to_valid_utf8(path.substr(0, slash + 1))),
          path);
    }
  };
  const auto enters = [&](const std::string& path) {
    if (unused >= kMaxUnusedFiles || used.has(root + '/' + path)) return false;
    if (!is_folder(spec.root / path) && !used.reads_from(root + '/' + path)) {
      visit(path);
      return false;
    }
    if (may_list(spec.root / path)) return true;
    left_out.add("folders that we may not read", path);
    return false;
  };
  walk_files(spec.root, {.visit = visit, .enters = enters, .enters_archives = true});
  left_out.log(spec.root);
  if (unused >= kMaxUnusedFiles) spdlog::info("Counting stopped after {} unused files", unused);
}

}  // namespace trainer
