#include "dataset/sources/image_folder.h"
#include "support/download.h"
#include "support/paths.h"
#include "tools/init/demo.h"

namespace trainer::test {
namespace {

// NOLINTNEXTLINE(misc-multiple-inheritance)
class VideoDownloads : public testing::Test, public Download {
 protected:
  // Four videos, by turns of each label.
  std::vector<File> videos(const std::string& pattern, const Words& labels) const {
    const TempDir drawn;
    draw_demo_videos(drawn.path(), 1, 0);
    std::vector<File> files;
    for (const std::string& source : find_files(drawn.path(), Media::kVideos)) {
      const int number = static_cast<int>(files.size());
      files.push_back({fmt::format(fmt::runtime(pattern), "", number), labels[number % 2], number});
      write_text(data() / files.back().path, read_text(drawn / source));
    }
    return files;
  }
};

TEST_F(VideoDownloads, AListThatCountsFromOneHasNoEmptyClass) {
  for (const std::string split : {"train", "val"})
    table(split + ".csv", "", "{4} {0}", videos(split + "/v{1}.avi", {"1", "2"}));
  EXPECT_EQ(reading(), "classification: 1,2; 4+4+0");
  const Words train{kExecutable,
                    "--folder",
                    experiment(),
                    "solver.epochs=1",
                    "model.name=videomae_micro_patch8_32",
                    "augmentation.img_size=32"};
  EXPECT_TRUE(ended(run(Words{kExecutable, "check"} + Words(train.begin() + 1, train.end()) +
                        Words{"data_loader.first_label=0"}),
                    0, {"begin at 1", "data_loader.first_label=1"}));
  EXPECT_TRUE(ended(run(train), 0, {"videos of 2 classes"}));
}

TEST_F(VideoDownloads, ARowFindsTheClipWithItsIdAndTimes) {
  for (const std::string split : {"train", "val"}) {
    table(split + ".csv", "label,youtube_id,time_start,time_end,split",
          fmt::format("{{0}},{0}-Ab,{{1}},99,{0}", split),
          videos(fmt::format("{0}/{0}-Ab_{{1:06}}_000099.mp4", split), {"air drumming", "yoga"}));
  }
  EXPECT_EQ(reading(), "classification: air drumming,yoga; 4+4+0");
  const DataSpec spec = data_spec(config());
  EXPECT_THAT(index_split(spec, Sources(spec), Split::kVal).samples.name(3),
              testing::EndsWith("val-Ab_000003_000099.mp4"));
}

}  // namespace
}  // namespace trainer::test
