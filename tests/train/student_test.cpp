#include <csignal>

#include "config/config.h"
#include "media/decode.h"
#include "support/comparison.h"
#include "support/labelled.h"
#include "support/paths.h"

// A teacher whose outputs are kept, unlabelled pictures, and init --teacher.

namespace trainer::test {
namespace {

Words taught_by(const TinyExperiment& teacher) {
  return {"distill.teacher_checkpoint=" + (teacher / "snapshot/model_best.pth.tar").string(),
          "distill.keep_outputs=true", "distill.kd_temperature=2"};
}

TEST(Student, LearnsFromKeptOutputsAsFromTheTeacherItself) {
  for (const std::string task : {"classification", "multilabel", "regression"}) {
    SCOPED_TRACE(task);
    const TinyExperiment teacher(4, 1);
    // Without augmentation, the student's view is the teacher's own.
    const Words keys = label_for(task, teacher / "data") +
                       Words{"data_loader.data_path=" + (teacher / "data").string(),
                             "augmentation.no_aug=true",
                             "augmentation.crop_pct=1",
                             "augmentation.train_interpolation=bicubic",
                             "augmentation.interpolation=bicubic",
                             "solver.lr=0.01",
                             "solver.epochs=1"};
    ASSERT_TRUE(ended(teacher.train(keys + Words{"augmentation.mean=[0.1,0.9,0.3]"}), 0));
    const TinyExperiment student(1, 1);
    ASSERT_TRUE(ended(student.train(keys + taught_by(teacher)), 0));
    const StateDict kept = student.snapshot().optimizer;
    const Json sides = read_json(student / "distill.json");
    EXPECT_NEAR(sides["teacher"]["score"],
                read_json(teacher / "eval.json")[sides["metric"].get<std::string>()], 1e-3);
    EXPECT_GT(sides["student"]["megabytes"], 0.1);
    ASSERT_TRUE(ended(
        student.train(keys + taught_by(teacher) + Words{"distill.keep_outputs=false", "--restart"}),
        0));
    EXPECT_TRUE(each_tensor_near(kept, student.snapshot().optimizer, 1e-2));
  }
}

TEST(Student, HasTheTeachersOutputForEachKeyedView) {
  const TinyExperiment teacher(4, 1);
  ASSERT_TRUE(ended(teacher.train(), 0));
  const TinyExperiment student(4, 1);
  // A copy of the teacher that does not change has a loss only if the two saw different views.
  const Words keys =
      taught_by(teacher) +
      Words{"model.initial_checkpoint=" + (teacher / "snapshot/model_best.pth.tar").string(),
            "finetune.freeze=['*','!fc']",
            "solver.lr=1e-12",
            "solver.min_lr=0",
            "solver.epochs=3",
            "distill.kd_alpha=1",
            "--restart"};
  const auto losses = [&](const Words& more, const Words& said) {
    EXPECT_TRUE(ended(student.train(keys + more), 0, said));
    std::vector<double> each;
    for (const auto& epoch : student.snapshot().state.history)
      each.push_back(epoch.train.mean_loss());
    EXPECT_THAT(each, testing::SizeIs(3));
    return each;
  };
  const auto none = testing::Each(testing::DoubleNear(0, 1e-5));
  EXPECT_THAT(losses({"distill.views=0"}, {}), testing::Each(testing::Gt(1e-3)));
  EXPECT_THAT(losses({"distill.views=2"}, {"view 2 of the training split: 24 to compute"}), none);
  EXPECT_THAT(losses({"distill.views=3", "seed=8", "--nproc=2"},
                     {"view 2 of the training split: 0 to", "view 3 of the training split: 24 to"}),
              none);
  EXPECT_THAT(losses({"augmentation.vflip=0.5"}, {"view 1 of the training split: 24 to"}), none);
  fs::rename(student / "data/train/ring/0.png", student / "data/train/ring/z.png");
  EXPECT_THAT(losses({}, {"view 1 of the training split: 24 to"}), none);
  EXPECT_TRUE(
      ended(student.train(keys + Words{"augmentation.aug_repeats=2"}), 2, {"need new views"}));
}

TEST(Student, TakesUnlabelledPicturesButNoRelativeOfAScoredOneAndResumesExactly) {
  const TinyExperiment teacher(4, 1);
  const fs::path more = teacher / "more";
  fs::create_directories(more);
  for (int i = 0; i < 9; ++i) save_image(more / fmt::format("{}.png", i), noise_image({40, 30}, i));
  fs::copy_file(*fs::directory_iterator(teacher / "data/val/ring"), more / "of-val.png");
  fs::copy_file(teacher / "data/train/ring/0.png", more / "of-train.png");
  write_text(more / "broken.png", "no picture");
  for (const std::string task : {"classification", "multilabel", "regression"}) {
    SCOPED_TRACE(task);
    const Words data =
        label_for(task, teacher / "data") +
        Words{"data_loader.data_path=" + (teacher / "data").string(), "solver.lr=0.01"};
    ASSERT_TRUE(ended(teacher.train(data + Words{"augmentation.img_size=32", "--restart"}), 0));
    const Words keys = data + taught_by(teacher) +
                       Words{"distill.unlabelled=" + more.string(), "solver.recovery_steps=1"};
    const TinyExperiment whole(1, 1);
    ASSERT_TRUE(ended(whole.train(keys + Words{task == "multilabel" ? "--nproc=2" : "seed=3"}), 0,
                      {"labels 9 more pictures; 3 are left out"}));
    EXPECT_EQ(whole.snapshot().state.history[0].train.images, 32);
    if (task != "classification") continue;
    const TinyExperiment killed(1, 1);
    Process process(killed.command(keys));
    process.await("Epoch 1/2 [3/");
    process.signal(SIGKILL);
    process.wait();
    ASSERT_TRUE(ended(killed.train(keys), 0, {"view 3 of the training split: 0 to compute"}));
    EXPECT_TRUE(same_run(whole, killed));
    EXPECT_TRUE(ended(killed.train(keys + Words{"augmentation.mixup=1"}), 2, {"mixed images"}));
  }
}

TEST(Student, InitKeepsTheTeachersSplitAndChoosesByTheLatency) {
  const TinyExperiment teacher;
  fs::remove_all(teacher / "data/val");
  std::string config = read_text(teacher / "config.yaml");
  write_text(teacher / "config.yaml",
             config.insert(config.find("  batch_size"), "  holdout: 0.25\n"));
  const Words init{kExecutable, "init", teacher / "small", "--teacher", teacher.folder()};
  EXPECT_TRUE(ended(run(init), 2, {"train it first"}));
  ASSERT_TRUE(ended(teacher.train(), 0));
  ASSERT_TRUE(ended(run(init + Words{"--latency-ms", "0.001", "solver.epochs=9"}), 0,
                    {"this is the quickest"}));
  EXPECT_THAT(load_config(teacher / "small").model.name, HasSubstr("mobilenetv3_small"));
  EXPECT_EQ(load_config(teacher / "small").distill.views, 2);
  ASSERT_TRUE(
      ended(run({kExecutable, "--folder", teacher / "small", "model.pretrained=false",
                 "model.name=resnet8", "augmentation.img_size=16", "solver.epochs=2", "amp=false"}),
            0, {"The student, resnet8"}));
  EXPECT_EQ(read_text(teacher / "small/split.csv"), read_text(teacher / "split.csv"));
  EXPECT_THAT(read_text(teacher / "small/report.html"), HasSubstr("\"student\":{"));
}

using StudentOnAGpu = OnEachDevice;
INSTANTIATE_ON_A_GPU(StudentOnAGpu);

TEST_P(StudentOnAGpu, LearnsFromKeptOutputsAsOnTheCpu) {
  const TinyExperiment teacher(3, 1);
  ASSERT_TRUE(ended(teacher.train(), 0));
  JobPair job;
  EXPECT_TRUE(job.train_alike(taught_by(teacher), 2e-2));
  EXPECT_THAT(job.log, HasSubstr(kRunsAsAGraph));
}

}  // namespace
}  // namespace trainer::test
