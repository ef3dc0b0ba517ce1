#include "media/decode.h"
#include "support/experiment.h"
#include "support/labelled.h"

// export --format onnx, through the real executable.

namespace trainer::test {
namespace {

at::Tensor numbers_in(const Json& list) { return at::tensor(list.get<std::vector<float>>()); }

TEST(OnnxExport, TakesAnyPictureAndAnswersAsPredictForEachTask) {
  for (const std::string task : {"classification", "multilabel", "regression"}) {
    SCOPED_TRACE(task);
    const TinyExperiment experiment;
    const Words keys =
        label_for(task, experiment / "data") +
        Words{"solver.lr=0.01", task == "multilabel" ? "model.in_chans=1" : "seed=2"};
    ASSERT_TRUE(ended(experiment.train(keys), 0));
    const fs::path picture = experiment / "wide.png";
    save_image(picture, noise_image({90, 37}, 1));
    const Json line =
        Json::parse(experiment.call({"predict", "--logits"}, keys + Words{picture}).out);

    const fs::path file = experiment / "out/model.onnx";
    const Words command{"export", "--format", "onnx", "--out", experiment / "out"};
    ASSERT_TRUE(ended(experiment.call(command + Words{"--with-preprocessing"}, keys), 0));
    const Answer answer =
        ask_oracle("deployment.run_pictures", {{"file", file}, {"pictures", {picture}}}).items()[0];
    const at::Tensor logits = numbers_in(line["logits"]);
    EXPECT_TRUE(close(answer["logits"].tensor(), logits, task == "regression" ? 1e-5 : 1e-2));
    if (task == "regression") {  // its second target spans only 0.0025
      EXPECT_NEAR(answer["logits"].tensor()[1].item<double>(), logits[1].item<double>(), 5e-5);
    } else {
      const Json& top = line["top"][0];
      EXPECT_NEAR(answer["probabilities"].tensor()[top["index"].get<int>()].item<double>(),
                  top["prob"].get<double>(), 5e-3);
    }

    ASSERT_TRUE(ended(experiment.call(command, keys), 0));
    const Json facts = Json::parse(ask_oracle("deployment.describe", {{"file", file}}).text());
    const auto stored = [&](const char* key) { return Json::parse(facts.value(key, "null")); };
    const RunState state = experiment.snapshot("model_best").state;
    EXPECT_EQ(facts["outputs"], Json({"logits"}));
    EXPECT_EQ(facts["task"], task);
    EXPECT_EQ(stored("label_names"), Json(state.classes));
    EXPECT_EQ(stored("preprocessing"), state.preprocessing);
    EXPECT_EQ(stored("thresholds"), state.task.value("thresholds", Json()));
    EXPECT_EQ(stored("temperature").is_number(), task == "classification");
  }
}

TEST(OnnxExport, WritesAScriptedModelOrNamesTheOperatorThatItCannot) {
  const TinyExperiment experiment;
  const fs::path script = experiment / "net.pt";
  const Words keys{"model.torchscript=" + script.string()};
  const Words command{"export", "--format", "onnx", "--out", experiment / "out"};
  ask_oracle("deployment.script_with_running_sum", {{"file", script}});
  EXPECT_TRUE(ended(experiment.call(command, keys), 2, {"cannot be written as ONNX", "'cumsum'"}));
  EXPECT_FALSE(fs::exists(experiment / "out"));

  ask_oracle("weights.script_with_padded_pool", {{"file", script}, {"classes", 6}});
  ASSERT_TRUE(ended(experiment.call(command + Words{"--with-preprocessing"}, keys), 0));
  const fs::path picture = experiment / "data/train/ring/0.png";
  const Json question{{"file", experiment / "out/model.onnx"}, {"pictures", {picture}}};
  const Json line =
      Json::parse(experiment.call({"predict", "--logits"}, keys + Words{picture}).out);
  EXPECT_TRUE(close(ask_oracle("deployment.run_pictures", question).items()[0]["logits"].tensor(),
                    numbers_in(line["logits"]), 2e-3));
  EXPECT_TRUE(ended(experiment.call({"export", "--with-preprocessing", "--out", "x"}, keys), 2,
                    {"needs --format onnx"}));
}

}  // namespace
}  // namespace trainer::test
