#include <csignal>

#include "core/text.h"
#include "dataset/sources/image_folder.h"
#include "support/comparison.h"
#include "support/labelled.h"
#include "support/paths.h"
#include "support/tables.h"
#include "tools/init/demo.h"

namespace trainer::test {
namespace {

Outcome trainer_in(const fs::path& folder, const Words& command, const Words& arguments = {}) {
  return run(Words{kExecutable} + command + Words{"--folder", folder} + arguments);
}

// Turns class folders into lists, and re-encodes a tenth of the videos with each of three codecs.
void list_in_several_codecs(const fs::path& data) {
  const std::array<std::pair<const char*, const char*>, 3> codecs{
      {{"libopenh264", " h264.mkv"}, {"libvpx-vp9", ".webm"}, {"mjpeg", ".avi"}}};
  Words inputs{kFfmpeg, "-v", "error"};
  Words outputs;
  int converted = 0;
  for (const std::string split : {"train", "val"}) {
    const std::vector<std::string> files = find_files(data / split, Media::kVideos);
    const SampleList videos = label_by_folder(data / split, files).samples;
    std::string list;
    for (size_t i = 0; i < files.size(); ++i) {
      std::string path = split + '/' + files[i];
      if (i % 10 < codecs.size()) {
        inputs = inputs + Words{"-threads", "1", "-i", data / path};
        path += codecs.at(i % 10).second;
        outputs = outputs + Words{"-map", std::to_string(converted++), "-threads", "1",
                                  "-c:v", codecs.at(i % 10).first,     data / path};
      }
      list += fmt::format("{} {}\n", path, videos.labels[i]);
    }
    write_text(data / (split + ".csv"), list);
  }
  ASSERT_TRUE(ended(run(inputs + outputs), 0));
}

TEST(VideoTraining, LearnsTheOrderOfFramesAloneAndOnTwoRanks) {
  const TempDir folder;
  ASSERT_TRUE(ended(run({kExecutable, "init", folder / "one", "--demo", "--recipe", "video"}), 0));
  list_in_several_codecs(folder / "one/data");
  write_text(folder / "two/config.yaml", read_text(folder / "one/config.yaml"));
  ASSERT_TRUE(ended(trainer_in(folder / "one", {}), 0));
  const Words shared{"data_loader.data_path=" + (folder / "one/data").string(),
                     "video.test_num_segment=2", "video.test_num_crop=3"};
  ASSERT_TRUE(ended(
      trainer_in(folder / "two", {}, shared + Words{"--nproc=2", "data_loader.batch_size=8"}), 0));
  for (const char* name : {"one/test.json", "two/test.json"})
    EXPECT_GE(Json::parse(read_text(folder / name))["top1"], 95) << name;

  // One process scores and predicts what the two did.
  const Json scores = Json::parse(trainer_in(folder / "two", {"eval"}, shared).out);
  EXPECT_NEAR(scores["loss"].get<double>(),
              Json::parse(read_text(folder / "two/test.json"))["loss"].get<double>(), 1e-6);
  const std::string table = read_text(folder / "two/predictions.csv");
  EXPECT_EQ(table, read_text(folder / "two/eval-predictions.csv"));
  const Json best =
      Json::parse(trainer_in(folder / "two", {"predict"},
                             shared + Words{folder / "one/data/val/left-and-back/103.mp4"})
                      .out)["top"][0];
  const std::vector<std::string_view> row = split(split(table, '\n').at(4), ',');
  EXPECT_THAT(row, ElementsAre("\"val/left-and-back/103.mp4\"", "1", best["index"].dump(),
                               testing::_, "\"1\"", best["label"].dump()));
  EXPECT_NEAR(std::stod(std::string(row.at(3))), best["prob"].get<double>(), 1e-5);
}

class TinyVideos : public testing::Test {
 protected:
  TinyVideos() { draw_demo_videos(data_.path(), 4, 1); }

  Words recipe() const {
    return {"data_loader.data_path=" + data_.path().string(),
            "model.name=videomae_micro_patch8_32",
            "video.num_frames=4",
            "video.sampling_rate=1",
            "video.test_num_segment=2",
            "augmentation.img_size=16",
            "data_loader.batch_size=2"};
  }

  const TempDir data_;
};

TEST_F(TinyVideos, AKilledRunResumesToTheSameBits) {
  const Words all = recipe() + everything_on() +
                    Words{"video.num_sample=2", "video.attn_drop_rate=0.1",
                          "solver.recovery_steps=1", "solver.epochs=12"};
  const TinyExperiment whole;
  const TinyExperiment killed;
  ASSERT_TRUE(ended(whole.train(all), 0));
  Process process(killed.command(all));
  process.await("Epoch 3/12 [2/4]");
  process.signal(SIGKILL);
  ASSERT_EQ(process.wait().code, -SIGKILL);
  ASSERT_TRUE(ended(killed.train(all + Words{"data_loader.workers=3"}), 0, {"Resuming"}));
  EXPECT_TRUE(same_run(whole, killed));
  EXPECT_EQ(read_text(whole / "test.json"), read_text(killed / "test.json"));
  EXPECT_EQ(read_json(whole / "test.json")["split"], "val");
}

at::Tensor numbers_in(std::string_view cell) {
  std::vector<double> numbers;
  for (const std::string_view word : split(cell, ' '))
    numbers.push_back(parse_number<double>(word).value_or(NAN));
  return at::tensor(numbers);
}

// The cells of each row below the header. No cell of these tests holds a comma.
std::vector<Words> rows_in(const fs::path& table) {
  const std::string text = read_text(table);
  std::vector<Words> rows;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::vector<std::string_view> cells = split(line, ',');
    rows.emplace_back(cells.begin(), cells.end());
  }
  return {rows.begin() + 1, rows.end()};
}

TEST_F(TinyVideos, TheTestKeepsEachViewsLogits) {
  const TinyExperiment experiment;
  write_text(data_ / "empty.mp4", "");
  write_text(data_ / "test.csv", "val/left/4.mp4 0\nempty.mp4 1\nval/left-and-back/4.mp4 1\n");
  const Words all = recipe() + Words{"video.test_num_segment=3", "video.test_num_crop=2",
                                     "model.head_init_scale=1", "solver.epochs=1"};
  ASSERT_TRUE(ended(experiment.train(all + Words{"--nproc=2"}), 0));
  const std::vector<Words> views = rows_in(experiment / "views.csv");
  const std::vector<Words> videos = rows_in(experiment / "predictions.csv");
  ASSERT_EQ(views.size(), 12);
  for (const int video : {0, 1}) {
    const Words& merged = videos.at(video == 0 ? 0 : 2);
    std::vector<at::Tensor> logits;
    for (int view = 0; view < 6; ++view) {
      const Words& row = views[6 * video + view];
      ASSERT_THAT(row, ElementsAre(merged[0], std::to_string(video), std::to_string(view / 2),
                                   std::to_string(view % 2), testing::_));
      logits.push_back(numbers_in(row[4]));
    }
    EXPECT_NEAR(at::stack(logits).softmax(1).mean(0).max().item<double>(), std::stod(merged[3]),
                1e-5);
    // The frames are square, so only the segments differ.
    EXPECT_TRUE(close(logits[0], logits[1], 1e-5));
    EXPECT_FALSE(close(logits[0], logits[2], 1e-5));
  }
  const Outcome middle = experiment.call(
      {"predict", "--logits"},
      all + Words{"video.test_num_segment=1", "video.test_num_crop=1", data_ / "val/left/4.mp4"});
  EXPECT_TRUE(close(numbers_in(views[2][4]),
                    at::tensor(Json::parse(middle.out)["logits"].get<std::vector<double>>()),
                    1e-5));

  write_text(experiment / "eval-views.csv", "mine");
  ASSERT_TRUE(ended(experiment.call({"eval"}, all), 0));
  EXPECT_EQ(read_text(experiment / "eval-views.csv"), "mine");
  EXPECT_EQ(rows_in(experiment / "trainer-eval-views.csv"), views);
  ASSERT_TRUE(ended(experiment.call({"eval", "--predictions", experiment / "again.csv"}, all), 0));
  EXPECT_EQ(rows_in(experiment / "again-views.csv"), views);
}

TEST_F(TinyVideos, TakeTagsAndNumbers) {
  for (const auto& [task, score, field] :
       {std::tuple{"multilabel", "map", "labels"}, {"regression", "mae", "values"}}) {
    const TinyExperiment experiment;
    const Words all = recipe() + everything_on() + label_for(task, data_.path(), Media::kVideos) +
                      Words{"video.num_sample=2", "--nproc=2"};
    ASSERT_TRUE(ended(experiment.train(all), 0, {"Testing 8 videos"}));
    const Answer oracle =
        ask_oracle("scores.of_predictions", {{"file", experiment / "predictions.csv"}});
    EXPECT_NEAR(read_json(experiment / "test.json")[score].get<double>(), oracle[score].number(),
                1e-6);
    const std::vector<Words> views = rows_in(experiment / "views.csv");
    ASSERT_EQ(views.size(), 8 * 6);
    EXPECT_EQ(numbers_in(views[0][1]).numel(), numbers_in(views[0][4]).numel());
    if (std::string_view(task) == "regression") {
      const Words merged = rows_in(experiment / "predictions.csv")[0];
      double mean = 0;
      for (int view = 0; view < 6; ++view) mean += numbers_in(views[view][4])[0].item<double>() / 6;
      EXPECT_NEAR(numbers_in(views[0][1])[0].item<double>(), std::stod(merged[1]), 1e-4);
      EXPECT_NEAR(mean, std::stod(merged[2]), 1e-4 * std::abs(mean));
    }
    ASSERT_TRUE(ended(experiment.call({"export", "--out", experiment / "model"}, recipe()), 0));
    const Outcome predicted = experiment.call(
        {"predict", "--checkpoint", experiment / "model", data_ / "val/left/4.mp4"}, recipe());
    ASSERT_TRUE(ended(predicted, 0));
    EXPECT_TRUE(Json::parse(predicted.out).contains(field));
  }
}

using GpuVideos = OnEachDevice;

TEST_P(GpuVideos, TrainAndTestAsOnTheCpu) {
  const TempDir data;
  draw_demo_videos(data.path(), 4, 1);
  JobPair pair;
  ASSERT_TRUE(pair.train_alike(
      {"data_loader.data_path=" + data.path().string(), "model.name=videomae_micro_patch8_32",
       "video.num_frames=4", "video.sampling_rate=1", "video.num_sample=2",
       "model.head_init_scale=1", "augmentation.img_size=16", "augmentation.mixup=1"},
      1e-3));
  EXPECT_THAT(pair.log, HasSubstr(kRunsAsAGraph));
  const auto loss = [](const TinyExperiment& run) {
    return Json::parse(read_text(run / "test.json"))["loss"].get<double>();
  };
  EXPECT_NEAR(loss(pair.on_gpu), loss(pair.on_cpu), 1e-4);
}

INSTANTIATE_ON_A_GPU(GpuVideos);

TEST_F(TinyVideos, BadClipsAreReportedAndAWrongRootFailsAtOnce) {
  const TinyExperiment experiment;
  write_text(data_ / "=empty.mp4", "");
  write_text(data_ / "test.csv", "val/left/4.mp4 0\n=empty.mp4 1\n");
  EXPECT_TRUE(ended(experiment.train(recipe() + Words{"video.data_root=/absent"}), 2,
                    {"/absent/val/left/4.mp4", "video.data_root"}));
  EXPECT_TRUE(
      ended(experiment.train(recipe() + Words{"model.name=resnet8"}), 2, {"is a model of images"}));
  ASSERT_TRUE(ended(experiment.train(recipe() + Words{"eval.during_training=false"}), 0,
                    {"=empty.mp4: it is empty", "not evaluated"}));
  EXPECT_THAT(read_text(experiment / "predictions.csv"),
              testing::EndsWith("\"'=empty.mp4\",1,,,\"left-and-back\",\n"));
  EXPECT_TRUE(std::isnan(experiment.summary().at(0).at("eval_top1")));
  EXPECT_EQ(Json::parse(read_text(experiment / "eval.json"))["epoch"], 1);
}

}  // namespace
}  // namespace trainer::test
