#include <regex>

#include "core/text.h"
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

TEST(OnnxExport, GivesAllOfPredictsAnswersInOnnxRuntimeAndOpenVino) {
  const Words default_model{"model.name=vit_small_patch14_dinov2",
                            "model.model_kwargs=[depth=2,embed_dim=48,num_heads=3]",
                            "augmentation.img_size=28",
                            "finetune.probe=first",
                            "finetune.last_blocks=1",
                            "finetune.patches=true",
                            "finetune.blend=true"};
  for (const Words& model :
       {default_model, Words{"model.name=mobilenetv3_large_100", "augmentation.img_size=48",
                             "solver.lr=0.01", "BN.bn_momentum=0.5"}}) {
    SCOPED_TRACE(model[0]);
    const TinyExperiment experiment(4, 3);
    ASSERT_TRUE(ended(experiment.train(model + Words{"eval.normal_class=ring"}), 0));
    ASSERT_TRUE(ended(experiment.call({"export", "--format", "onnx", "--with-preprocessing",
                                       "--out", experiment / "out"}),
                      0));
    const Json facts = read_json(experiment / "out/export.json");
    EXPECT_EQ(facts["samples"], 18);
    EXPECT_GE(facts["agreement"], 94);
    EXPECT_NEAR(facts["predict_score"], read_json(experiment / "eval.json")["top1"], 1e-6);
    EXPECT_EQ(facts["bytes"], fs::file_size(experiment / "out/model.onnx"));

    const Words pictures{experiment / "data/train/ring/0.png", experiment / "data/train/disc/0.png",
                         experiment / "odd.png"};
    save_image(pictures[2], Image({70, 30}, {255, 0, 255}));
    const std::string printed = experiment.call({"predict"}, pictures).out;
    for (const bool in_openvino : {false, true}) {
      const Json question{{"file", experiment / "out/model.onnx"},
                          {"pictures", pictures},
                          {"in_openvino", in_openvino}};
      for (size_t i = 0;
           const Answer& answer : ask_oracle("deployment.run_pictures", question).items()) {
        const Json line = Json::parse(split(printed, '\n').at(i++));
        EXPECT_NEAR(answer["confidence"].tensor().item<double>(), line["confidence"], 5e-3);
        for (const char* flag : {"unknown", "flagged"})
          EXPECT_EQ(answer[flag].tensor().item<bool>(), line[flag]) << flag;
      }
    }
  }
}

TEST(OnnxExport, Int8IsSmallerAndAnswersNearlyAlike) {
  for (const Words& model : {Words{"model.name=resnet18"},
                             Words{"model.name=vit_tiny_patch16_224",
                                   "model.model_kwargs=[depth=2]", "finetune.probe=only"}}) {
    SCOPED_TRACE(model[0]);
    const TinyExperiment experiment(4, 2);
    ASSERT_TRUE(
        ended(experiment.train(model + Words{"augmentation.img_size=32", "solver.lr=0.01"}), 0));
    const Words command{"export", "--format",        "onnx", "--with-preprocessing",
                        "--out",  experiment / "out"};
    ASSERT_TRUE(ended(experiment.call(command + Words{"--int8"}), 0, {"layers are in int8"}));
    const Json facts = read_json(experiment / "out/export.json");
    EXPECT_GT(2 * facts["int8_layers"].get<int>(), facts["layers"]);
    size_t in_float = 0;
    for (const auto& [name, tensor] : experiment.snapshot().weights) in_float += tensor.nbytes();
    EXPECT_LT(facts["bytes"], in_float * 2 / 3);
    const std::string picture = experiment / "data/train/ring/0.png";
    const at::Tensor expected =
        numbers_in(Json::parse(experiment.call({"predict", "--logits", picture}).out)["logits"]);
    for (const bool in_openvino : {false, true}) {
      const Json question{{"file", experiment / "out/model.onnx"},
                          {"pictures", {picture}},
                          {"in_openvino", in_openvino}};
      EXPECT_TRUE(
          close(ask_oracle("deployment.run_pictures", question).items()[0]["logits"].tensor(),
                expected, 0.15));
    }
  }
}

TEST(OnnxExport, OneThatDisagreesFailsAndReplacesNothing) {
  const TinyExperiment experiment;
  const fs::path script = experiment / "net.pt";
  const Words command{"export", "--format",         "onnx",
                      "--out",  experiment / "out", "model.torchscript=" + script.string()};
  ask_oracle("weights.script_with_padded_pool", {{"file", script}, {"classes", 6}});
  ASSERT_TRUE(ended(experiment.call(command), 0));
  const std::string before = read_text(experiment / "out/model.onnx");
  ask_oracle("deployment.script_that_mixes_its_batch", {{"file", script}});
  EXPECT_TRUE(ended(experiment.call(command), 1, {"does not answer as predict does"}));
  EXPECT_EQ(read_text(experiment / "out/model.onnx"), before);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(experiment / "out")), 2);
}

TEST(OnnxExport, KeepsTheDigitsOfLargeTargets) {
  const TinyExperiment experiment(2, 1);
  const Words keys = label_for("regression", experiment / "data") + Words{"solver.lr=0.01"};
  for (const char* table : {"data/train.csv", "data/val.csv"})
    write_text(experiment / table,
               std::regex_replace(read_text(experiment / table), std::regex(",200"), ",170000000"));
  ASSERT_TRUE(ended(experiment.train(keys), 0));
  ASSERT_TRUE(
      ended(experiment.call({"export", "--format", "onnx", "--out", experiment / "out"}, keys), 0));
  EXPECT_EQ(read_json(experiment / "out/export.json")["agreement"], 100);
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
