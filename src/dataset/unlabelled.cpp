#include "dataset/unlabelled.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/archives/archive.h"
#include "core/error.h"
#include "dataset/sources/image_folder.h"
#include "dataset/split/copies.h"

namespace trainer {

SampleList list_unlabelled(const fs::path& folder) {
  if (!holds_files(folder)) throw InputError("there is no folder {}", folder);
  SampleList list;
  for (const std::string& name : find_files(folder))
    list.paths.push_back(fs::absolute(folder) / name);
  if (list.paths.empty()) throw InputError("{} holds no images", folder);
  list.labels.resize(list.paths.size());
  return list;
}

SampleList all_files_of(std::initializer_list<const SampleList*> lists) {
  SampleList all;
  for (const SampleList* list : lists) {
    for (int64_t i = 0; i < std::ssize(list->paths); ++i) all.paths.push_back(list->name(i));
  }
  all.labels.resize(all.paths.size());
  return all;
}

std::vector<bool> usable_unlabelled(const SampleList& all, size_t training, size_t scored,
                                    std::vector<Evidence> look_alikes) {
  const size_t first = training + scored;
  std::vector<bool> usable(all.paths.size() - first, true);
  Groups groups(all.paths, all.labels);
  for (const std::vector<int32_t>& set : find_copies(all)) {
    const int32_t original = std::ranges::min(set);
    for (const int32_t copy : set) {
      groups.join(original, copy);
      if (copy != original && std::cmp_greater_equal(copy, first)) usable[copy - first] = false;
    }
  }
  for (Evidence& evidence : look_alikes) groups.join_by(std::move(evidence));
  const std::vector<std::string> names = groups.names();
  const auto of_scored = std::span(names).subspan(training, scored);
  const std::unordered_set<std::string_view> barred(of_scored.begin(), of_scored.end());
  for (size_t i = 0; i < usable.size(); ++i)
    usable[i] = usable[i] && !barred.contains(names[first + i]);
  return usable;
}

void append_samples(SampleList& samples, const std::vector<std::string>& files,
                    std::span<const double> labels) {
  samples.paths.insert(samples.paths.end(), files.begin(), files.end());
  if (!samples.groups.empty())
    samples.groups.insert(samples.groups.end(), files.begin(), files.end());
  if (!samples.rows) {
    for (const double label : labels) samples.labels.push_back(static_cast<int32_t>(label));
    return;
  }
  const auto rows = std::make_shared<LabelRows>(*samples.rows);
  const auto width = static_cast<size_t>(rows->width);
  for (size_t i = 0; i < files.size(); ++i) {
    const auto own = labels.subspan(i * width, width);
    if (rows->kind == LabelKind::kNumbers) {
      samples.labels.push_back(static_cast<int32_t>(rows->values.size() / width));
      rows->values.insert(rows->values.end(), own.begin(), own.end());
      continue;
    }
    samples.labels.push_back(static_cast<int32_t>(rows->starts.size() - 1));
    for (int32_t tag = 0; tag < rows->width; ++tag) {
      if (own[tag] != 0) rows->tags.push_back(tag);
    }
    rows->starts.push_back(std::ssize(rows->tags));
  }
  samples.rows = rows;
}

}  // namespace trainer
