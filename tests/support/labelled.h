#pragma once

#include "dataset/sources/image_folder.h"
#include "support/process.h"
#include "support/tables.h"

namespace trainer::test {

/// Writes train.csv, val.csv and test.csv with the task's labels, beside the drawn class folders in
/// `data`. The test has a copy of every other training file, with a further byte so that both are
/// used. Returns the override that sets the task.
inline Words label_for(const std::string& task, const fs::path& data,
                       Media media = Media::kImages) {
  for (const std::string split : {"train", "val", "test"}) {
    const std::string folder = split == "test" ? "train" : split;
    const auto [classes, list] = label_by_folder(data / folder, find_files(data / folder, media));
    std::string table = task == "regression" ? "path,year,weight\n" : "path,label\n";
    for (size_t i = 0; i < list.paths.size(); i += split == "test" ? 2 : 1) {
      const int kind = list.labels[i];
      std::string label = classes[kind];
      if (task == "multilabel")
        label = std::array{"even", "odd|small", "even|small", "", "even|odd", "odd"}.at(kind);
      if (task == "regression") label = fmt::format("{},{}", 2000.5 + kind, 1e-4 * kind * kind);
      if (split == "test")
        write_text(data / split / list.paths[i], read_text(data / folder / list.paths[i]) + ' ');
      table += fmt::format("{}/{},{}\n", split, list.paths[i], label);
    }
    write_text(data / (split + ".csv"), table);
  }
  return {"task=" + task};
}

inline Json read_json(const fs::path& file) { return Json::parse(read_text(file)); }

}  // namespace trainer::test
