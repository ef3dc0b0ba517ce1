#include <csignal>

#include "core/text.h"
#include "media/decode.h"
#include "support/comparison.h"
#include "support/labelled.h"
#include "support/paths.h"
#include "task/task.h"
#include "tools/init/demo.h"

// Each task through the real executable, from init to export.

namespace trainer::test {
namespace {

void expect_same_scores(const std::string& task, const Json& actual, const Json& expected) {
  for (const std::string& name : find_task(task).scores) {
    const double value = expected.at(name);
    EXPECT_NEAR(actual.at(name).get<double>(), value, 1e-4 * (1 + std::abs(value))) << name;
  }
  EXPECT_EQ(actual.at("samples"), expected.at("samples"));
}

void expect_a_kill_to_change_nothing(const TinyExperiment& whole, const Words& recipe) {
  const TinyExperiment killed;
  write_text(killed / "config.yaml", read_text(whole / "config.yaml"));
  Process process(killed.command(recipe + Words{"solver.recovery_steps=1"}));
  process.await("Epoch 2/6 [2/");
  process.signal(SIGKILL);
  ASSERT_EQ(process.wait().code, -SIGKILL);
  ASSERT_TRUE(ended(killed.train(recipe), 0, {"Resuming"}));
  EXPECT_TRUE(same_run(whole, killed));
  for (const char* file : {"eval.json", "test.json", "predictions.csv"})
    EXPECT_EQ(read_text(whole / file), read_text(killed / file));
}

class TaskJobs : public OnEachDevice {
 protected:
  void go_through(const std::string& task, const Words& own_recipe) {
    label_for(task, run_ / "data");
    ASSERT_TRUE(ended(
        run({kExecutable, "init", run_ / "new", "--data", run_ / "data", "--recipe", "scratch"}),
        0));
    ASSERT_THAT(read_text(run_ / "new/config.yaml"), HasSubstr("task: " + task));
    write_text(run_ / "config.yaml", read_text(run_ / "new/config.yaml"));
    const Words recipe = everything_on() + here() + own_recipe +
                         Words{is_for_timm() ? "model.name=mobilenetv2_035" : "model.name=resnet8",
                               "augmentation.crop_pct=1",
                               "augmentation.img_size=32",
                               "augmentation.no_aug=false",
                               "data_loader.batch_size=4",
                               "solver.epochs=6",
                               "solver.warmup_epochs=0",
                               "solver.log_interval=1",
                               "deterministic=true",
                               "solver.sched_on_updates=false"};
    const Outcome checked = run_.call({"check"}, recipe);
    ASSERT_TRUE(ended(checked, 0));
    EXPECT_THAT(checked.out, HasSubstr("Test images that are also in train or val: 24"));
    ASSERT_TRUE(ended(run_.train(recipe), 0, {"Test: ", "95% interval"}));
    expect_a_kill_to_change_nothing(run_, recipe);

    expect_same_scores(task, answer({"eval"}), read_json(run_ / "eval.json"));
    const Json test = read_json(run_ / "test.json");
    expect_same_scores(task, answer({"eval", "--split", "test"}), test);
    const Answer oracle = ask_oracle("scores.of_predictions", {{"file", run_ / "predictions.csv"}});
    const std::string& headline = find_task(task).scores[0];
    const Words names =
        task == "classification" ? Words{"top1", "macro_f1"} : find_task(task).scores;
    for (const std::string& name : names)
      EXPECT_NEAR(test[name].get<double>(), oracle[name].number(), 1e-6) << name;
    EXPECT_LT(test["intervals"][headline][0], test["intervals"][headline][1]);
    expect_the_export_to_predict_alike();
  }

  // With no config, in trainer and in timm.
  void expect_the_export_to_predict_alike() {
    // Of the input's size, so that both see the very same pixels.
    save_image(photo(),
               decode_image(read_text(run_ / "data/train/ring/0.png")).crop({4, 4, 32, 32}));
    ASSERT_TRUE(ended(run_.call({"export", "--out", run_ / "model"}), 0));
    prediction_ = answer({"predict", "--logits", photo()});
    const Outcome alone =
        run(Words{kExecutable, "predict", "--logits", "--checkpoint", run_ / "model", photo()} +
            here());
    ASSERT_TRUE(ended(alone, 0));
    const Json exported = Json::parse(alone.out);
    EXPECT_EQ(exported.value("labels", Json()), prediction_.value("labels", Json()));
    const auto outputs = [](const Json& line) {
      return at::tensor(line["logits"].get<std::vector<double>>());
    };
    const at::Tensor ours = outputs(prediction_);
    EXPECT_TRUE(at::allclose(outputs(exported), ours, 1e-6, 2e-5)) << outputs(exported) << ours;
    if (!is_for_timm()) return;
    const Answer answer =
        ask_oracle("files.open_exports", {{"folders", Words{run_ / "model"}}, {"image", photo()}});
    const at::Tensor timm = answer.items()[0]["logits"].tensor().to(at::kDouble);
    EXPECT_TRUE(at::allclose(timm, ours, 1e-6, 2e-5)) << timm << ours;
  }

  // The simulator is slow on the many layers of timm's smallest models.
  static bool is_for_timm() { return GetParam() == "cpu"; }
  static Words here() { return {"device=" + GetParam(), "amp=false", "tf32=false"}; }
  std::string photo() const { return run_ / "photo.png"; }
  std::string table() const { return run_.call({"predict", "--csv", photo()}, here()).out; }

  Json answer(const Words& command) const {
    const Outcome outcome = run_.call(command, here());
    EXPECT_TRUE(ended(outcome, 0));
    return Json::parse(outcome.out);
  }

  const TinyExperiment run_;
  Json prediction_;
};

TEST_P(TaskJobs, Classification) {
  go_through("classification", {"eval.eval_metric=balanced_accuracy"});
  EXPECT_EQ(prediction_["top"].size(), 5);
  EXPECT_THAT(table(), testing::StartsWith("path,rank,index,label,prob,confidence,unknown\n"));
}

TEST_P(TaskJobs, MultiLabel) {
  go_through("multilabel", {"loss.asymmetric=true", "loss.balanced_weights=true"});
  const Json classes = read_json(run_ / "eval.json")["per_class"];
  Json above = Json::array();
  for (const Json& tag : prediction_["top"]) {
    const size_t index = tag["index"];
    EXPECT_NEAR(tag["prob"].get<double>(),
                1 / (1 + std::exp(-prediction_["logits"][index].get<double>())), 1e-9);
    if (tag["prob"] > classes[index]["threshold"]) above.push_back(tag["label"]);
  }
  EXPECT_EQ(prediction_["labels"], above);
  EXPECT_THAT(table(), testing::StartsWith("path,rank,index,label,prob,above_threshold,unknown\n"));
}

TEST_P(TaskJobs, Regression) {
  go_through("regression", {"loss.regression=huber"});
  EXPECT_NEAR(prediction_["values"]["year"].get<double>(), 2003, 5);
  EXPECT_NEAR(prediction_["values"]["weight"].get<double>(), 1e-3, 3e-3);
  EXPECT_THAT(table(), testing::StartsWith("path,\"year\",\"weight\",unknown\n"));
}

INSTANTIATE_ON_EACH_DEVICE(TaskJobs);

using GpuTasks = OnEachDevice;

TEST_P(GpuTasks, MixAndDistilInAGraphAsOnTheCpu) {
  for (const char* task : {"multilabel", "regression"}) {
    const TinyExperiment teacher(3, 1);
    const Words data = label_for(task, teacher / "data") +
                       Words{"data_loader.data_path=" + (teacher / "data").string()};
    ASSERT_TRUE(ended(teacher.train(data + Words{"solver.epochs=1", "solver.lr=0.01"}), 0));
    JobPair pair;
    EXPECT_TRUE(pair.train_alike(
        data + Words{"augmentation.mixup=1", "augmentation.cutmix=1", "model.model_ema=true",
                     "distill.teacher_checkpoint=" + (teacher / "snapshot/last.pth.tar").string()},
        0.01))
        << task;
    EXPECT_THAT(pair.log, HasSubstr(kRunsAsAGraph));
  }
}

INSTANTIATE_ON_A_GPU(GpuTasks);

TEST(Tasks, ThreeRanksGiveTheScoresOfOne) {
  for (const char* task : {"classification", "multilabel", "regression"}) {
    const TinyExperiment experiment(8, 3);
    const Words keys = label_for(task, experiment / "data");
    ASSERT_TRUE(ended(experiment.train(keys + Words{"--nproc=3", "data_loader.batch_size=4",
                                                    "solver.lr=0.01", "data_loader.vbatch_size=5"}),
                      0));
    for (const auto& [split, file] : {std::pair{"val", "eval.json"}, {"test", "test.json"}})
      expect_same_scores(task, Json::parse(experiment.call({"eval", "--split", split}).out),
                         read_json(experiment / file));
  }
}

TEST(Tasks, AStudentLearnsItsTeachersNumbersThoughTheirScalesDiffer) {
  const TinyExperiment teacher;
  const Words task = label_for("regression", teacher / "data") + Words{"solver.lr=0.01"};
  ASSERT_TRUE(ended(teacher.train(task), 0));
  const Words teacher_outputs{
      "distill.kd_alpha=1",
      "distill.teacher_checkpoint=" + (teacher / "snapshot/last.pth.tar").string()};
  const TinyExperiment student;
  EXPECT_TRUE(ended(student.train(teacher_outputs + Words{"model.num_classes=6"}), 2,
                    {"the teacher is unusable"}));

  // Its own labels are ten years earlier.
  label_for("regression", student / "data");
  std::string table = read_text(student / "data/train.csv");
  for (size_t at = 0; (at = table.find(",200", at)) != std::string::npos;)
    table.replace(at, 4, ",199");
  write_text(student / "data/train.csv", table);
  ASSERT_TRUE(ended(student.train(task + teacher_outputs + Words{"solver.epochs=6"}), 0));
  const Json line = Json::parse(student.call({"predict", student / "data/train/ring/0.png"}).out);
  EXPECT_NEAR(line["values"]["year"].get<double>(), 2003, 3);
}

TEST(Tasks, AResumedRegressionKeepsItsScaleWhenTheDataChanges) {
  const TinyExperiment experiment;
  const Words task = label_for("regression", experiment / "data") + Words{"solver.lr=0.01"};
  ASSERT_TRUE(ended(experiment.train(task), 0));
  const Json before = experiment.snapshot().state.task;
  write_text(experiment / "data/train.csv",
             read_text(experiment / "data/train.csv") + "val/ring/8.png,5000,1\n");
  ASSERT_TRUE(ended(experiment.train(task + Words{"solver.epochs=3", "solver.lr=0"}), 0,
                    {"files have changed"}));
  EXPECT_EQ(experiment.snapshot().state.task, before);
  EXPECT_LT(experiment.summary().back().at("eval_mae"), 50);
  EXPECT_TRUE(ended(experiment.train(task + Words{"eval.eval_metric=top1"}), 2,
                    {"mae, rmse, r2 and loss"}));
}

TEST(Tasks, TakeAsManyClassesAsImageNet21k) {
  const TinyExperiment experiment;
  std::string classes = "even\nodd\nsmall\n";
  for (int i = 3; i < 21841; ++i) classes += fmt::format("n{:08}\n", i);
  write_text(experiment / "classes.txt", classes);
  ASSERT_TRUE(ended(
      experiment.train(label_for("multilabel", experiment / "data") +
                       Words{"solver.epochs=1",
                             "data_loader.class_map=" + (experiment / "classes.txt").string()}),
      0, {"21838 of the 21841 classes"}));
  EXPECT_EQ(read_json(experiment / "eval.json")["per_class"].size(), 21841);
}

}  // namespace
}  // namespace trainer::test
