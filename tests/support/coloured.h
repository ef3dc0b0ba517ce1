#pragma once

#include "dataset/split/record.h"
#include "media/decode.h"
#include "support/experiment.h"
#include "support/labelled.h"
#include "support/pictures.h"

namespace trainer::test {

/// An experiment with no pictures yet, whose tiny probe tells red blotches from blue ones.
class ColouredExperiment : public TinyExperiment {
 public:
  ColouredExperiment() : TinyExperiment(0, 0) { fs::remove_all(*this / "data"); }

  void put(const std::string& path, const Image& picture) const {
    fs::create_directories((*this / "data" / path).parent_path());
    save_image(*this / "data" / path, picture);
  }
  static Image picture(const std::string& label, int seed) {
    return stretched(blotches(seed, label == "red" ? Color{170, 90, 90} : Color{90, 90, 170}),
                     {60, 80});
  }
  /// Adds this many pictures of each class to the folder, named by a running number.
  void add(const std::string& folder, int count) {
    for (const char* label : {"red", "blue"}) {
      for (int i = 0; i < count; ++i, ++drawn_)
        put(fmt::format("{}/{}/{}.png", folder, label, drawn_), picture(label, drawn_));
    }
  }

  /// split.csv's rows by the files' names.
  std::map<std::string, SplitRecord::Row> split() const {
    std::map<std::string, SplitRecord::Row> rows;
    for (const SplitRecord::Row& row : SplitRecord::parse(read_text(*this / "split.csv"), "").rows)
      rows[fs::path(row.path).filename()] = row;
    return rows;
  }

 private:
  int drawn_ = 0;
};

}  // namespace trainer::test
